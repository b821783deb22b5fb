/* libdw allocates whatever debug information asks for, and a small file can ask for gigabytes. So
 * the cost of each part is worked out before libdw reads it, and held against the file's size. */
#pragma once

#include <elfutils/libdw.h>
#include <glib.h>
#include <stdbool.h>

struct pt_dwarf_budget {
    uint64_t left;
    bool exceeded;           /* something has been refused */
    GHashTable *line_tables; /* verdicts, by the unit's entry */
};

void pt_dwarf_budget_init(struct pt_dwarf_budget *budget, uint64_t file_size);
void pt_dwarf_budget_deinit(struct pt_dwarf_budget *budget);

/* Each of these says whether that much can be afforded, and if so deducts it. */
bool pt_dwarf_budget_take(struct pt_dwarf_budget *budget, uint64_t bytes);
bool pt_dwarf_budget_take_units(struct pt_dwarf_budget *budget, Dwarf *dwarf);    /* all of them */
bool pt_dwarf_budget_take_lines(struct pt_dwarf_budget *budget, Dwarf_Die *unit); /* only once */
