/* Finds the type of a variable that has a symbol. DWARF has no index of those, so units are read
 * until it turns up. One thread at a time. */
#pragma once

#include "src/process/debug_info.h"
#include "src/process/symbol_table.h"

struct pt_global {
    bool found;
    Dwarf_Die type;
    uint64_t offset; /* of the symbol in it, where the compiler has split the variable */
};

struct pt_globals;

/* Borrows both. Once *@stopping is set, searches give up. */
struct pt_globals *pt_globals_create(struct pt_debug_info *info, const atomic_bool *stopping);
void pt_globals_destroy(struct pt_globals *globals);

/* The result of an earlier search, or NULL. Results last as long as @globals. */
const struct pt_global *pt_globals_recall(const struct pt_globals *globals,
                                          const struct pt_symbol *symbol);

/* Starts with the unit of the code at @user, which has used the variable; that may be 0. */
const struct pt_global *pt_globals_search(struct pt_globals *globals,
                                          const struct pt_symbol *symbol, uint64_t user);
