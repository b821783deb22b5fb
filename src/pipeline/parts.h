/* The pipeline's parts, as the agents' host borrows them. */
#pragma once

#include "src/base/overflow.h"
#include "src/pipeline/accounts.h"
#include "src/pipeline/queue.h"
#include "src/pipeline/walker.h"

struct pt_parts {
    bool live;
    bool count_calls;
    bool only_named;
    struct pt_profile *profile;
    struct pt_queue *queue;
    struct pt_module_set *modules;
    struct pt_naming *naming;
    struct pt_tasks *tasks;
    struct pt_walker *walker;
    struct pt_accounts *accounts;
    struct pt_overflow *overflow;         /* or NULL */
    const struct pt_sample_event *sample; /* the one being taken, or NULL */
};
