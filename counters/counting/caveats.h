/* Notes on what a count does not mean, or lacks. */
#pragma once

#include "counters/counting/layouts.h"

/* Those that are known before anything is counted. */
void pt_caveats_of_plan(const struct pt_plan *plan, const struct pt_count_layouts *layouts,
                        bool whole_machine, struct pt_sink *sink);

/* Those on @whole, the counts of a run. */
void pt_caveats_of_counts(const struct pt_count_layouts *layouts, const struct pt_counts *whole,
                          struct pt_sink *sink);

/* Why @count has no estimate; NULL if it has one. */
const char *pt_count_why_missing(const struct pt_counter *counter, const struct pt_count *count);
