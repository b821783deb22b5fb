/* Each ring would wake its reader by itself, and a wake-up costs as much as a hundred samples.
 * While the rings fill at a known pace, one timer serves them all. */
#pragma once

#include <stdint.h>

struct pt_drain_timer {
    uint64_t ring_size;
    uint64_t expected_pace; /* bytes a second from a busy CPU; 0 if they may come in bursts */
    uint64_t asked_at;
    uint64_t cautious_until; /* no delays before this */
    uint64_t caution;        /* for how long after the next flood */
};

struct pt_drain_timer pt_drain_timer_begin(uint64_t ring_size, uint64_t expected_pace,
                                           uint64_t now);

/* For how many milliseconds the rings may go unwatched, if the @fullest one has taken that many
 * bytes since the last call. */
int pt_drain_timer_delay(struct pt_drain_timer *timer, uint64_t fullest, uint64_t now);
