/* Notices when much goes unsampled because threads end within a period, and names a rate that would
 * see them. */
#pragma once

#include "src/target/target.h"

/* Starts zeroed. All are sums over the run. */
struct pt_short_threads {
    uint64_t ended;      /* threads that were born and ended */
    uint64_t unfinished; /* the most CPU time that those can have used after their last sample */
    uint64_t cpu_time;
    uint64_t seen_time;
    uint64_t samples;
    uint64_t lost;
    struct {
        uint64_t counted;
        uint64_t sampled;
        bool throttled;
        bool told;
    } metrics[PT_MAX_METRICS];
    bool told_of_time;
    bool is_remedied; /* the sampler has changed to events on every CPU */
    uint64_t checked_at;
};

/* Takes each event of the first source, before it is applied. */
void pt_short_threads_observe(struct pt_short_threads *threads, const struct pt_target *target,
                              const struct pt_event *event);

/* Warns if there is cause, now and then and when @time is PT_TIME_END. Takes the profile's lock. */
void pt_short_threads_check(struct pt_short_threads *threads, struct pt_profile *profile,
                            uint64_t time);
