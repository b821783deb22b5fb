/* How far a metric's figure for a row can be trusted. */
#pragma once

#include "src/profile/query.h"

struct pt_estimate {
    double value; /* as from pt_metric_value */
    double error; /* 19 times in 20 the truth is within this; NAN but for a ratio of samples */
};

struct pt_estimate pt_metric_estimate(const struct pt_profile *profile, uint32_t metric,
                                      const struct pt_cell *cells);

/* Whether it, or an operand, was read at another event's samples. */
bool pt_metric_is_blurred(const struct pt_profile *profile, uint32_t metric);

/* An operand that never counted, so that @derived has no value; or PT_NONE. */
uint32_t pt_metric_silent_operand(const struct pt_profile *profile, uint32_t derived);

/* A few words on why @derived has no value in @cells. The caller frees them. */
char *pt_metric_why_blank(const struct pt_profile *profile, uint32_t derived,
                          const struct pt_cell *cells);
