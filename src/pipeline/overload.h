/* Notices when prof-top cannot keep up with a live target, and says what would help. */
#pragma once

#include "src/profile/profile.h"

struct pt_overload_counts {
    uint64_t samples;
    uint64_t lost;
};

/* Starts zeroed. The pipeline adds to the interval's counts. */
struct pt_overload {
    struct pt_overload_counts interval;
    struct pt_overload_counts run;
    uint64_t since;
    uint32_t bad_intervals; /* in a row */
    bool has_advised;
    double advised_share;
};

/* Checks the interval once it is long enough or @time is PT_TIME_END, and begins the next. Takes
 * the profile's lock. */
void pt_overload_check(struct pt_overload *overload, struct pt_profile *profile, uint64_t time,
                       bool starved);
