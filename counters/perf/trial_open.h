/* Finds a form of each event that this kernel accepts, by opening it on ourselves. */
#pragma once

#include "counters/perf/event_attr.h"
#include "counters/records/decoder.h"

/* One group, as far as it has been accepted. */
struct pt_trial_group {
    const struct pt_request *request;
    int tid;
    struct pt_active_counter *members[PT_MAX_GROUP]; /* leader first */
    size_t size;
};

/* Adds @active, whose encodings get the exclusions that the kernel demands. */
struct pt_error *pt_trial_add(struct pt_trial_group *group, struct pt_active_counter *active);

/* Whether the group would still fit beside the NMI watchdog's counter, if that is on. */
bool pt_trial_fits_beside_watchdog(const struct pt_trial_group *group);

/* Makes those members precise that ask for it and can be. Call it on the whole group, since the
 * precise mechanism may not work in one. */
void pt_trial_raise_precision(const struct pt_trial_group *group);
