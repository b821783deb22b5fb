/* Where the interval began that a sample's readings cover: at the previous sample, if that was of
 * the same thread on the same CPU. */
#pragma once

#include "src/base/event.h"

#define PT_INTERVAL_CPUS 1024 /* further ones share these places, and lose some intervals */

/* Zeroed, it knows of no earlier sample. */
struct pt_intervals {
    struct pt_interval_start {
        uint32_t tid;
        uint32_t cpu;
        uint32_t context;
    } by_cpu[PT_INTERVAL_CPUS];
};

/* Returns the context in which the interval up to the sample @event began, or else the root. The
 * next one begins in @context. */
uint32_t pt_intervals_advance(struct pt_intervals *intervals, const struct pt_event *event,
                              uint32_t context);
