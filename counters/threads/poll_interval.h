/* How often both engines do the work that no record asks for, such as reading /proc. */
#pragma once

#include <glib.h>

#include "src/base/clock.h"

#define PT_FIRST_POLL (60 * PT_MILLISECOND)
#define PT_POLL_INTERVAL (250 * PT_MILLISECOND)
#define PT_LONGEST_POLL_PAUSE (2 * PT_SECOND)
#define PT_POLL_COST_DIVISOR 200 /* a poll may take half a percent of a core */

/* When a poll that began at @cpu_before on our thread's clock is next due. */
static inline uint64_t pt_poll_next_turn(uint64_t cpu_before, uint64_t pause)
{
    uint64_t cost = pt_clock_read(CLOCK_THREAD_CPUTIME_ID) - cpu_before;

    return pt_now() + CLAMP(cost * PT_POLL_COST_DIVISOR, pause, PT_LONGEST_POLL_PAUSE);
}
