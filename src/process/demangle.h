/* From the symbols that compilers emit to the names that people wrote. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct pt_symbol_parts {
    size_t stem;    /* the length without version and compiler's suffixes */
    bool is_clone;  /* a part or a specialised copy of the function that the stem names */
    bool is_region; /* the body of an OpenMP construct, which the compiler has made a function */
};

struct pt_symbol_parts pt_symbol_split(const char *symbol);

/* The name without parameters, return type, hash, version or suffixes. The caller frees it. */
char *pt_demangle_name(const char *symbol);

/* The same for a variable, without the number that GCC gives a function's static one. */
char *pt_demangle_variable(const char *symbol);

/* A C++ function's name with its parameters; "" for other languages. The caller frees it. */
char *pt_demangle_signature(const char *symbol);

/* How the C++ function @symbol is spelt before what is local to it; or NULL. The caller frees it.
 */
char *pt_demangle_scope(const char *symbol);

bool pt_symbol_is_mangled(const char *symbol); /* as by C++ or Rust */

/* A region whose symbol does not say which function it was written in, as from older clangs. */
bool pt_symbol_is_nameless_region(const char *symbol);

/* Whether another source file may define another function with this symbol. */
bool pt_symbol_may_be_private(const char *symbol);

/* What tells a Rust function from the closures and instances that share its name. It is the same
 * for all copies of one. 0 for other languages. */
uint64_t pt_symbol_rust_instance(const char *symbol);
