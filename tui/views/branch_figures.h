/* The figures of branch records, as the views of branches and of instructions draw them. Each
 * leaves its field blank where there is nothing to tell. */
#pragma once

#include "src/profile/branches.h"
#include "tui/pen.h"

void pt_branch_draw_count(struct pt_pen *pen, uint64_t count);
void pt_branch_draw_missed(struct pt_pen *pen, const struct pt_branch_counts *counts);
void pt_branch_draw_cycles(struct pt_pen *pen, const struct pt_branch_counts *counts);
