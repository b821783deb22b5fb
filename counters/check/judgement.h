/* Compares what was sampled of a workload with its known answer. */
#pragma once

#include "counters/check/workload.h"

struct pt_measured {
    double amounts[PT_WORKLOAD_PARTS];
    uint64_t samples; /* of both */
    double coverage;  /* what all samples stand for, over the counter's own value */
};

struct pt_judgement {
    bool is_known; /* if not, the workload says nothing of this event, and the rest is unset */

    double ratio; /* to the known amount; of cycles, the clock rate in GHz */
    double least_ratio;
    double most_ratio;
    bool is_clock_rate;
    bool total_is_right;

    double share; /* that the first part has; NAN without samples */
    double known_share;
    bool share_is_right;
};

/* @event is the name of a member of the default or of a set. */
struct pt_judgement pt_judge(const char *event, const struct pt_measured *measured,
                             const struct pt_workload_answer *answer);
