/* The kernel's functions, from the lists that it publishes. */
#pragma once

#include "src/process/symbol_table.h"

struct pt_kallsyms {
    const char *symbols_path; /* /proc/kallsyms */
    GArray *loaded_code;      /* see kernel_code.h */
    /* For addresses that were recorded earlier, a symbol and where it lay then; else NULL. */
    const char *anchor_name;
    uint64_t anchor_address;
};

/* Adds them to two empty tables, in order: those of modules and BPF programs to @loaded, and the
 * others to @built_in, which may be NULL. Or else sets the problem of @built_in. */
void pt_kallsyms_read(const struct pt_kallsyms *source, struct pt_symbol_table *built_in,
                      struct pt_symbol_table *loaded);
