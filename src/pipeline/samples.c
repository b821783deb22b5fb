#include "src/pipeline/samples.h"

#include "src/stack/thread_stack.h"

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
    struct pt_overflow *overflow = stages->overflow;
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

static struct pt_agent_sample weigh(struct pt_stages *stages, uint32_t source,
                                    const struct pt_event *event, struct pt_task *task,
                                    uint32_t context)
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
        .context = context,
        .weight = 1,
    };

    pt_row_writer_flush_metrics(stages->target.rows);
    pt_host_weigh(stages->host, task, &shown);
    return shown;
}

bool pt_stages_take_sample(struct pt_stages *stages, uint32_t source, const struct pt_event *event)
{
    struct pt_sample_event sample = event->sample;

    /* Find the thread, and its address space at that time. */
    struct pt_task *task = find_task(stages, event);
    const struct pt_space *space = &task->process->space;

    /* Unwind: registers and bytes become frames. */
    struct pt_walk walk = {stages->walker,
                           task,
                           event->time,
                           &sample,
                           .hooks =
                               pt_host_begin_walk(stages->host, task, event->time, &event->sample),
                           .unwound = pt_unwind_workers_result(stages->workers, event, space)};
    unwind(stages, &walk, &sample);

    /* Intern: frames become a context, and a data address a datum. */
    uint32_t context = pt_walk_intern(&walk);
    uint32_t datum = sample.data_address
                         ? pt_locations_datum(stages->target.locations, space, sample.data_address)
                         : PT_DATUM_NONE;

    /* Weigh: agents may change the context and the weight. */
    struct pt_agent_sample weighed = weigh(stages, source, event, task, context);

    /* Store a row for each value. */
    pt_row_writer_add_sample(stages->target.rows, source, event, task, weighed.context, datum,
                             weighed.weight);
    return sample.deep.top || task->process->code || walk.hooks;
}
