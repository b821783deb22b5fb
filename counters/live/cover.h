/* Decides which threads get a tap: all where the limits allow it, or else the busy ones. */
#pragma once

#include "counters/live/census.h"
#include "counters/live/taps.h"

struct pt_cover {
    struct pt_census *census;
    struct pt_taps *taps;
    size_t capacity;        /* taps */
    uint32_t last_original; /* the threads of taps up to this serial have inherited nothing */
    bool told_of_subset;
    bool told_of_refusal;
};

/* Covers the target from scratch, with taps that have just been started. Returns 0, or the errno
 * with which thread *refused_tid was refused. */
int pt_cover_attach(struct pt_cover *cover, int *refused_tid);

/* Closes the taps of threads that have exited, and gives uncovered threads the room there is. With
 * @rebalance, idle threads also give way to busy ones. */
void pt_cover_update(struct pt_cover *cover, bool rebalance);
