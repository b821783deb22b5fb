/* From the symbols that compilers emit to the names that people wrote. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

struct pt_symbol_parts {
    size_t stem;   /* the length without version and compiler's suffixes */
    bool is_clone; /* a part or a specialised copy of the function that the stem names */
};

struct pt_symbol_parts pt_symbol_split(const char *symbol);

/* The name without parameters, return type, hash, version or suffixes. The caller frees it. */
char *pt_demangle_name(const char *symbol);

/* A C++ function's name with its parameters; "" for other languages. The caller frees it. */
char *pt_demangle_signature(const char *symbol);

bool pt_symbol_is_rust(const char *symbol);
