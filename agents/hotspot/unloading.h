/* Samples are read a little after they were taken. If methods were freed meanwhile, what is at an
 * address now may not be what ran there. The JVM's counter of unloaded classes tells. Without that,
 * or where an agent can redefine classes, any collection of the whole heap may have freed some. */
#pragma once

#include "agents/hotspot/layout.h"

/* Set the first two, and leave the rest zero. */
struct pt_jvm_unloading {
    const struct pt_memory *memory;
    const struct pt_jvm_layout *layout;
    bool sought;
    bool can_redefine;
    uint64_t counter; /* its address; 0 under -XX:-UsePerfData */
    uint64_t count;
    uint64_t noticed;
    uint64_t looked; /* when the counter was last read */

    /* In place of the counter. */
    struct {
        uint64_t newest, count, time;
        uint64_t departures;
    } loaders;
};

/* A time since which no method has been freed. */
uint64_t pt_jvm_unloading_last(struct pt_jvm_unloading *unloading);

/* Whether what was seen at the time @seen can be trusted now that it cannot be read any more. */
bool pt_jvm_unloading_was_quiet(struct pt_jvm_unloading *unloading, uint64_t seen);

/* Whether it is certain that no method has gone between these times. */
bool pt_jvm_unloading_is_ruled_out(struct pt_jvm_unloading *unloading, uint64_t from, uint64_t to);
