/* Decides which row a symbol, or a function's entry in DWARF, belongs to. Every copy of one
 * function gets the same name, signature and twin, and no other function gets all three. */
#pragma once

#include "src/process/debug_info.h"
#include "src/process/symbol_table.h"

/* Serves one thread at a time, and owns the texts of the frames that it gives. */
struct pt_identifier;

struct pt_identifier *pt_identifier_create(void);
void pt_identifier_destroy(struct pt_identifier *identifier);

/* What is known of one module. */
struct pt_evidence {
    struct pt_identifier *identifier;
    const struct pt_symbol_table *functions;
    struct pt_debug_info *info; /* or NULL */
    bool has_labels;            /* that look like functions, as the kernel's list does */
};

struct pt_source_frame pt_identify_symbol(const struct pt_evidence *evidence,
                                          const struct pt_symbol *symbol);

/* For code that is inlined, or has no symbol. */
struct pt_source_frame pt_identify_function(const struct pt_evidence *evidence,
                                            struct pt_debug_function *function);
