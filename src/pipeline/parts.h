/* The pipeline's parts, as the agents' host borrows them. */
#pragma once

#include "src/base/overflow.h"
#include "src/jitcode/table.h"
#include "src/pipeline/queue.h"
#include "src/stack/walker.h"
#include "src/target/row_writer.h"

struct pt_parts {
    bool live;
    bool count_calls;
    bool in_pid_namespace; /* live, and blind to the ids of tasks outside */
    bool only_named;
    struct pt_profile *profile;
    struct pt_queue *queue;
    struct pt_module_set *modules;
    struct pt_locations *naming;
    struct pt_tasks *tasks;
    struct pt_walker *walker;
    struct pt_row_writer *accounts;
    struct pt_overflow *overflow;         /* or NULL */
    const struct pt_sample_event *sample; /* the one being taken, or NULL */
    bool told_of_cut_stacks;
};

/* The table of the process's generated code, which is made at the first call. */
static inline struct pt_code_table *pt_parts_code_table(const struct pt_parts *parts,
                                                        struct pt_task_process *process)
{
    if (!process->code)
        process->code =
            pt_code_table_create(parts->profile, parts->naming, parts->live ? process->pid : 0);
    return process->code;
}
