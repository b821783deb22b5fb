/* Samples are read a little after they were taken. If methods were freed meanwhile, what is at an
 * address now may not be what ran there. The JVM's counter of unloaded classes tells. Without that,
 * or where an agent can redefine classes, any collection of the whole heap may have freed some.
 *
 * An epoch is a time in which the JVM has not begun to free anything. What runs during an epoch
 * therefore stays to its end, and needs to be read only once. */
#pragma once

#include <pthread.h>

#include "agents/hotspot/layout.h"

#define PT_JVM_KEPT_EPOCHS 64

struct pt_jvm_epoch {
    uint64_t id; /* from 1; 0 if there is none */
    uint64_t first, last;
};

struct pt_jvm_epochs {
    struct pt_jvm_epoch kept[PT_JVM_KEPT_EPOCHS]; /* by id */
    uint64_t latest;
    uint64_t count; /* that the JVM has during the latest */
};

/* Set the first two, and leave the rest zero. Any thread must be able to read the memory. */
struct pt_jvm_unloading {
    const struct pt_memory *memory;
    const struct pt_jvm_layout *layout;
    pthread_mutex_t lock;
    bool sought;
    bool can_redefine;
    uint64_t counter; /* its address; 0 under -XX:-UsePerfData */
    uint64_t count;
    _Atomic uint64_t noticed;
    _Atomic uint64_t busy_until; /* classes come and go, so it is worth a look at each sample */
    struct pt_jvm_epochs of_methods, of_code;

    /* In place of the counter. */
    struct {
        uint64_t newest, count, time;
        uint64_t departures;
    } loaders;
};

/* Looks at the JVM, and gives a time since which no method has been freed. For any thread. */
uint64_t pt_jvm_unloading_last(struct pt_jvm_unloading *unloading);

/* Whether what was seen at the time @seen can be trusted now that it cannot be read any more. */
bool pt_jvm_unloading_was_quiet(struct pt_jvm_unloading *unloading, uint64_t seen);

/* The one of @epochs, which is a member of @unloading, that is known to hold @time. @found is
 * the caller's own copy of the latest answer, which spares the lock. */
struct pt_jvm_epoch pt_jvm_epoch_at(struct pt_jvm_unloading *unloading,
                                    struct pt_jvm_epochs *epochs, uint64_t time,
                                    struct pt_jvm_epoch *found);
