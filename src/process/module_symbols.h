/* A module's tables, each built on first use and kept until the module goes. Thread-safe. */
#pragma once

#include "src/process/debug_file.h"
#include "src/process/ranges.h"
#include "src/process/symbol_table.h"

/* Never NULL. It becomes another table when a debug file turns up. Only the kernel has more than
 * one at a time, so that @elf_addr matters. */
const struct pt_symbol_table *pt_module_functions(struct pt_module_state *state,
                                                  enum pt_effort effort, uint64_t elf_addr);

/* The symbol of the code at @elf_addr, or NULL. *@range becomes that symbol's extent, else that of
 * the unwind entry there, else an empty one at @elf_addr. */
const struct pt_symbol *pt_module_function_at(struct pt_module_state *state,
                                              const struct pt_symbol_table *functions,
                                              uint64_t elf_addr, struct pt_address_range *range);

/* The code of the function around @elf_addr, as an array of struct pt_address_range in address
 * order: its symbol with its .cold parts and clones, or else its unwind entry. Empty if neither
 * covers the address. The caller unrefs it. */
GArray *pt_module_function_ranges(struct pt_module *module, uint64_t elf_addr);

/* The one piece of that which holds @elf_addr, from the tables that are quick to have. */
struct pt_address_range pt_module_function_extent(struct pt_module *module, uint64_t elf_addr);
/* The symbol of the variable that covers @elf_addr, or NULL. The module owns it. */
const struct pt_symbol *pt_module_variable_symbol(struct pt_module *module, uint64_t elf_addr);

/* False once the module's file or debug file has changed under us. */
bool pt_module_intact(struct pt_module_state *state);

/* Takes what has been read of both out of our resident set. */
void pt_module_release_pages(struct pt_module_state *state);
