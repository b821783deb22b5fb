/* The metric that two profiles are compared by, and its amounts in each. */
#pragma once

#include "src/report/matching.h"
#include "src/report/names.h"
#include "src/report/noise.h"

/* Finds each side's id of the metric @name, or of the earlier side's first event. */
struct pt_error *pt_diff_find_metrics(const struct pt_diff_side *const sides[PT_SIDES],
                                      const char *name, uint32_t ids[PT_SIDES]);

bool pt_metric_is_exact(const struct pt_metric *metric);

/* One side of a row, for the test of noise. @wholes has the sums of all samples. */
struct pt_sampled_amount pt_diff_estimate(const struct pt_cell cells[PT_SIDES],
                                          const double squares[PT_SIDES],
                                          const struct pt_cell wholes[PT_SIDES], int side);

/* Where both sides have their counters' own values, gives those, the @gaps that no sample covers,
 * and true. Otherwise the totals are the @wholes. */
bool pt_diff_totals(const struct pt_diff_side *const sides[PT_SIDES], const uint32_t ids[PT_SIDES],
                    const struct pt_cell wholes[PT_SIDES], struct pt_cell totals[PT_SIDES],
                    uint64_t gaps[PT_SIDES]);

/* The same in a line or two. The caller frees the text. */
char *pt_diff_totals_text(const struct pt_diff_side *const sides[PT_SIDES],
                          const uint32_t ids[PT_SIDES], const struct pt_cell wholes[PT_SIDES]);
