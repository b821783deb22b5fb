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

/* Adds them to the empty @table, or else sets its problem. */
void pt_kallsyms_read(const struct pt_kallsyms *source, struct pt_symbol_table *table);
