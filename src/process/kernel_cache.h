/* Keeps the kernel's built-in functions in one file for later runs, since the kernel takes a
 * twentieth of a second to list them. The file is private to its user, and is used only if it is
 * whole, and the same prof-top wrote it since the machine started. */
#pragma once

#include "src/process/symbol_table.h"

/* Fills and finishes the empty @table with what was kept of the list at @symbols_path. False if
 * nothing was, or if the list now shows this user other addresses. */
bool pt_kernel_cache_load(const char *symbols_path, struct pt_symbol_table *table);

/* Keeps the finished @table, if there is a place for it. */
void pt_kernel_cache_store(const char *symbols_path, const struct pt_symbol_table *table);
