/* Paces the polls of an agent's listen(). They come at random moments, since a steady beat could
 * keep step with the program's own, and more seldom where they would take over a hundredth of a
 * core. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Set the first, and leave the rest zero. */
struct pt_poll_pace {
    uint64_t shortest_pause; /* on average */
    uint64_t next_poll;
    uint64_t cpu_time; /* when the poll began */
    uint64_t previous_cost;
};

/* Sleeps no longer than listen() may. If it returns true, poll, and then call the other. */
bool pt_poll_pace_begin(struct pt_poll_pace *pace);
void pt_poll_pace_end(struct pt_poll_pace *pace);
