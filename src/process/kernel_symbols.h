/* The kernel's functions, in two tables. Those that are built in stay the same until the machine
 * stops, and are cached. Those of modules and BPF programs are read once in a run. */
#pragma once

#include "src/process/kallsyms.h"

/* Serves one thread at a time. */
struct pt_kernel_symbols;

/* Reads the built-in functions. What @source points to must outlast the result. */
struct pt_kernel_symbols *pt_kernel_symbols_create(struct pt_kallsyms source);
void pt_kernel_symbols_destroy(struct pt_kernel_symbols *symbols); /* NULL is fine */

/* The finished table in which to look for @address. It lasts as long as @symbols. */
const struct pt_symbol_table *pt_kernel_symbols_for(struct pt_kernel_symbols *symbols,
                                                    uint64_t address);
