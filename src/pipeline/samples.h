/* The way of one sample, from the queue into the profile. */
#pragma once

#include "src/data/accesses.h"
#include "src/host/host.h"
#include "src/pipeline/branch_tally.h"
#include "src/stack/unwind_workers.h"

/* What the stages work with. For this folder only. */
struct pt_stages {
    struct pt_target target;
    struct pt_unwind_workers *workers;
    struct pt_walker *walker;
    struct pt_field_names *field_names;
    struct pt_accesses *accesses;
    struct pt_host *host;
    struct pt_branch_tally branches;
    struct pt_overflow_handler *overflow; /* or NULL */
    bool in_pid_namespace;                /* live, and blind to the ids of tasks outside */
    bool keep_cpus;
    bool told_of_cut_stacks;
};

/* Takes a PT_EVENT_SAMPLE of @source through the stages. True if its like is best handled at once:
 * deep stacks wait for our review, and generated code and agents' frames go stale. */
bool pt_stages_take_sample(struct pt_stages *stages, uint32_t source, const struct pt_event *event);
