#include "src/pipeline/samples.h"

#include "src/stack/thread_stack.h"
#include "src/target/wall_time.h"

static void tell_of_cut_stacks(struct pt_stages *stages, const struct pt_error *absence)
{
    g_autofree char *text = g_strdup_printf(
        "some stacks are cut: they reach beyond what the kernel copies, and %s", absence->cause);
    g_autofree char *remedy =
        g_strdup_printf("%s; or launch the program with --engine signal", absence->remedy);

    stages->told_of_cut_stacks = true;
    pt_profile_tell(stages->target.profile, &(struct pt_note){PT_NOTE_INFO, text, remedy});
}

static struct pt_task *find_task(struct pt_stages *stages, const struct pt_event *event)
{
    if (!event->pid && (stages->in_pid_namespace || !event->sample.in_kernel))
        pt_tasks_admit_outsiders(stages->target.tasks);
    return pt_tasks_get(stages->target.tasks, event->pid, event->tid);
}

/* A deep stack is walked in our copy of it, and the program that sent it hears how that went. */
static void unwind(struct pt_stages *stages, struct pt_walk *walk, struct pt_sample_event *sample)
{
    struct pt_overflow_handler *overflow = stages->overflow;
    bool copied =
        sample->deep.top && pt_deep_copy_apply(pt_thread_stack_of(walk->task)->deep_copy, sample);

    if (overflow && sample->deep.top && !copied)
        overflow->resend(overflow, sample->deep.epoch);
    pt_walk_unwind(walk);
    if (copied && overflow && overflow->review)
        overflow->review(overflow, &sample->deep, &walk->outcome);
    if (walk->outcome.past_copy && !sample->stack_reaches_top && overflow && overflow->absence &&
        !stages->told_of_cut_stacks)
        tell_of_cut_stacks(stages, overflow->absence);
}

static double weigh(struct pt_stages *stages, uint32_t source, const struct pt_event *event,
                    const struct pt_walk *walk, uint32_t *context)
{
    const struct pt_sample_event *sample = &event->sample;
    struct pt_agent_sample shown = {
        .time = event->time,
        .ip = sample->ip,
        .in_kernel = sample->in_kernel,
        .of_first_event =
            sample->value_count &&
            pt_row_writer_metric_of(stages->target.rows, source, sample->values->counter) == 0,
        .run_time = sample->run_time,
        .context = *context,
        .weight = 1,
        .cpu = sample->has_cpu ? (int32_t)event->cpu : -1,
    };

    pt_row_writer_flush_metrics(stages->target.rows);
    pt_host_weigh(stages->host, walk, &shown);
    *context = shown.context;
    return shown.weight;
}

static void store_branches(struct pt_stages *stages, uint32_t source, const struct pt_event *event,
                           struct pt_task *task)
{
    uint32_t metric =
        pt_row_writer_metric_of(stages->target.rows, source, event->sample.values->counter);

    if (metric != PT_NONE)
        pt_branch_tally_add(&stages->branches, &stages->target, stages->walker, task, metric,
                            event);
}

bool pt_stages_take_sample(struct pt_stages *stages, uint32_t source, const struct pt_event *event)
{
    struct pt_sample_event sample = event->sample;

    /* Find the thread, and its address space at that time. */
    struct pt_task *task = find_task(stages, event);
    const struct pt_space *space = &task->process->space;

    /* Unwind: registers and bytes become frames. */
    struct pt_walk walk = {stages->walker, task, event->time, .sample = &sample};
    walk.hooks = pt_host_begin_walk(stages->host, task, event->time, &event->sample);
    walk.unwound = pt_unwind_workers_result(stages->workers, event, space);
    unwind(stages, &walk, &sample);

    /* Intern: what was touched becomes a datum, and frames a context. */
    struct pt_sample row = {0};
    pt_walk_move_leaf(&walk,
                      pt_accesses_describe(stages->accesses, space, event->tid, &sample, &row));
    row.context = pt_walk_intern(&walk);

    /* Weigh: agents may change the context and the weight. */
    double weight = weigh(stages, source, event, &walk, &row.context);

    /* Store a row for each value, and count the branches. */
    row.cpu = stages->keep_cpus && sample.has_cpu ? event->cpu + 1 : 0;
    pt_row_writer_add_sample(stages->target.rows, source, event, task, row, weight);
    pt_wall_time_take_sample(stages->target.wall_time, task, event, row.context);
    if (sample.branch_count && sample.value_count && weight > 0)
        store_branches(stages, source, event, task);
    return sample.deep.top || task->process->code || walk.hooks;
}
