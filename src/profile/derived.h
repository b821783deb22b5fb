/* How far a metric's figure for a row can be trusted. */
#pragma once

#include "src/profile/query.h"

struct pt_estimate {
    double value; /* as from pt_metric_value */
    double error; /* 19 times in 20 the truth is within this; NAN but for a ratio of samples */
};

struct pt_estimate pt_metric_estimate(const struct pt_profile *profile, uint32_t metric,
                                      const struct pt_cell *cells);

/* Whether it, or an operand, was read at another event's samples and goes to wherever those fell.
 */
bool pt_metric_is_blurred(const struct pt_profile *profile, uint32_t metric);

/* Whether it is read at another event's samples, and goes only to the frames that were on the stack
 * at the previous one too. Its rows have that stack as their other context. */
bool pt_metric_is_of_intervals(const struct pt_profile *profile, uint32_t metric);

/* For a formula over such metrics, the share of the row's samples that they cover; else NAN. */
double pt_metric_coverage(const struct pt_profile *profile, uint32_t derived,
                          const struct pt_cell *cells);

/* An operand that never counted, so that @derived has no value; or PT_NONE. */
uint32_t pt_metric_silent_operand(const struct pt_profile *profile, uint32_t derived);

/* A few words on why @derived has no value in @cells. The caller frees them. */
char *pt_metric_why_blank(const struct pt_profile *profile, uint32_t derived,
                          const struct pt_cell *cells);
