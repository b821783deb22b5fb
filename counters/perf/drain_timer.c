#include "counters/perf/drain_timer.h"

#include <glib.h>

#include "src/base/clock.h"

#define DELAY_EIGHTHS 3     /* of a ring, which a busy CPU fills during a delay */
#define FLOOD_EIGHTHS 5     /* more than this, and the pace was not what it seemed */
#define LEAST_FILLING_MS 60 /* a ring that fills sooner has no time to spare */
#define LONGEST_CAUTION (3600 * PT_SECOND)

struct pt_drain_timer pt_drain_timer_begin(uint64_t ring_size, uint64_t expected_pace, uint64_t now)
{
    return (struct pt_drain_timer){ring_size, expected_pace, now, now + PT_SECOND, PT_SECOND};
}

int pt_drain_timer_delay(struct pt_drain_timer *timer, uint64_t fullest, uint64_t now)
{
    /* Deep stacks' pages and context switches come on top of the samples. */
    uint64_t pace = MAX(timer->expected_pace, fullest * PT_SECOND / MAX(now - timer->asked_at, 1));

    timer->asked_at = now;
    if (fullest > timer->ring_size / 8 * FLOOD_EIGHTHS) {
        if (now >= timer->cautious_until)
            timer->caution = MIN(4 * timer->caution, LONGEST_CAUTION);
        timer->cautious_until = now + timer->caution;
    }
    if (!timer->expected_pace || fullest < timer->ring_size / 8 || now < timer->cautious_until)
        return 0;

    uint64_t filling_ms = timer->ring_size * 1000 / pace;
    return filling_ms < LEAST_FILLING_MS ? 0 : (int)(filling_ms * DELAY_EIGHTHS / 8);
}
