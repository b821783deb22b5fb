/* What pt_metric_value goes by, for the HTML page, which computes derived metrics by itself. */
#pragma once

#include "src/profile/formula.h"

struct pt_derived_rule {
    const struct pt_formula *formula; /* the profile's */
    bool is_silent;                   /* an operand never counted, so it is always blank */
    /* It is blank where the samples of one metric are too few for those of the other. Both are
     * PT_NONE unless it is a formula over intervals. */
    uint32_t covered;
    uint32_t reader;
    double least_coverage;
    /* It is also blank where its standard deviation exceeds both of these. */
    double most_relative;
    double most_absolute;
    uint64_t sampled;                   /* a bit for each operand that adds to that deviation */
    double sample_size[PT_MAX_METRICS]; /* the deviation of each in a row without its samples */
};

struct pt_derived_rule pt_derived_rule_of(const struct pt_profile *profile, uint32_t derived);
