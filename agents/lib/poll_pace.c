#include "agents/lib/poll_pace.h"

#include <glib.h>

#include "src/base/clock.h"

#define LONGEST_PAUSE (500 * PT_MILLISECOND) /* a deadlock must be seen every second */
#define LONGEST_SLEEP (40 * PT_MILLISECOND)
#define PAUSE_PER_COST 100

bool pt_poll_pace_begin(struct pt_poll_pace *pace)
{
    uint64_t wait = pace->next_poll - MIN(pace->next_poll, pt_now());

    g_usleep(MIN(wait, LONGEST_SLEEP) / PT_MICROSECOND);
    pace->cpu_time = pt_clock_read(CLOCK_THREAD_CPUTIME_ID);
    return wait <= LONGEST_SLEEP;
}

void pt_poll_pace_end(struct pt_poll_pace *pace)
{
    /* One costly poll, such as the first, is no reason to slow down. */
    uint64_t cost = pt_clock_read(CLOCK_THREAD_CPUTIME_ID) - pace->cpu_time;
    uint64_t pause = MIN(cost, pace->previous_cost) * PAUSE_PER_COST;

    pause = CLAMP(pause, pace->shortest_pause, LONGEST_PAUSE);
    pace->previous_cost = cost;
    pace->next_poll = pt_now() + (uint64_t)((double)pause * g_random_double_range(0.5, 1.5));
}
