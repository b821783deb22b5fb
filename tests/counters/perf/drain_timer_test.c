/* How long the rings go unwatched, by a make-believe clock. */
#include "counters/perf/drain_timer.h"
#include "src/base/clock.h"
#include "tests/support/check.h"

#define RING 8000000
#define PACE 64000000

struct reader {
    struct pt_drain_timer timer;
    uint64_t now;
    int length;
};

/* Gives how often the ring overflowed. Without a delay, a quarter of it wakes the reader. */
static unsigned read_for(struct reader *reader, uint64_t seconds, uint64_t pace)
{
    unsigned overflows = 0;

    for (uint64_t end = reader->now + seconds * PT_SECOND; reader->now < end;) {
        uint64_t bytes = reader->length ? reader->length * pace / 1000 : RING / 4;

        reader->now += bytes * PT_SECOND / pace;
        reader->length = pt_drain_timer_delay(&reader->timer, MIN(bytes, RING), reader->now);
        overflows += bytes > RING;
    }
    return overflows;
}

TEST(only_a_steady_pace_allows_a_delay)
{
    struct reader steady = {.timer = pt_drain_timer_begin(RING, PACE, 0)};
    struct reader bursty = {.timer = pt_drain_timer_begin(RING, 0, 0)};

    CHECK_EQUAL(read_for(&steady, 10, PACE) + read_for(&bursty, 10, PACE), 0);
    CHECK(steady.length > 40 && !bursty.length);
}

TEST(a_ring_that_carries_more_than_samples_does_not_overflow)
{
    struct reader reader = {.timer = pt_drain_timer_begin(RING, PACE, 0)};

    CHECK_EQUAL(read_for(&reader, 60, UINT64_C(4) * PACE), 0);
}

TEST(floods_that_recur_become_rare)
{
    struct reader reader = {.timer = pt_drain_timer_begin(RING, PACE, 0)};
    unsigned overflows = 0;

    for (int round = 0; round < 100; round++)
        overflows += read_for(&reader, 5, PACE) + read_for(&reader, 1, UINT64_C(4) * PACE);
    CHECK_THAT(overflows >= 1 && overflows <= 5, "%u", overflows);
}
