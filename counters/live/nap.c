#include "counters/live/nap.h"

#include <glib.h>

#include "src/base/clock.h"

#define NAP_EIGHTHS 3       /* of a ring, which a busy CPU fills during a nap */
#define FLOOD_EIGHTHS 5     /* more than this, and the pace was not what it seemed */
#define LEAST_FILLING_MS 60 /* a ring that fills sooner has no time to spare */
#define LONGEST_WARINESS (3600 * PT_SECOND)

struct pt_nap pt_nap_begin(uint64_t ring_size, uint64_t expected_pace, uint64_t now)
{
    return (struct pt_nap){ring_size, expected_pace, now, now + PT_SECOND, PT_SECOND};
}

int pt_nap_length(struct pt_nap *nap, uint64_t fullest, uint64_t now)
{
    /* Deep stacks' pages and context switches come on top of the samples. */
    uint64_t pace = MAX(nap->expected_pace, fullest * PT_SECOND / MAX(now - nap->asked_at, 1));

    nap->asked_at = now;
    if (fullest > nap->ring_size / 8 * FLOOD_EIGHTHS) {
        if (now >= nap->wary_until)
            nap->wariness = MIN(4 * nap->wariness, LONGEST_WARINESS);
        nap->wary_until = now + nap->wariness;
    }
    if (!nap->expected_pace || fullest < nap->ring_size / 8 || now < nap->wary_until)
        return 0;

    uint64_t filling_ms = nap->ring_size * 1000 / pace;
    return filling_ms < LEAST_FILLING_MS ? 0 : (int)(filling_ms * NAP_EIGHTHS / 8);
}
