#include "src/pipeline/samples.h"

static void tell_of_cut_stacks(struct pt_parts *parts, const struct pt_error *absence)
{
    g_autofree char *text = g_strdup_printf(
        "some stacks are cut: they reach beyond what the kernel copies, and %s", absence->cause);
    g_autofree char *remedy =
        g_strdup_printf("%s; or launch the program with --engine signal", absence->remedy);

    parts->told_of_cut_stacks = true;
    pt_profile_tell(parts->profile, &(struct pt_note){PT_NOTE_INFO, text, remedy});
}

/* A deep stack is walked in its thread's mirror, and the program that sent it hears how that went.
 */
static uint32_t context_of(struct pt_parts *parts, struct pt_host *host, struct pt_task *task,
                           const struct pt_event *event)
{
    struct pt_overflow *overflow = parts->overflow;
    struct pt_sample_event sample = event->sample;
    bool lent = sample.deep.top && pt_deep_copy_apply(task->mirror, &sample);

    if (overflow && sample.deep.top && !lent)
        overflow->resend(overflow, sample.deep.epoch);

    uint32_t context = pt_host_context(host, task, event->time, &sample);
    const struct pt_walk_outcome *findings = pt_walker_findings(parts->walker);
    if (lent && overflow && overflow->review)
        overflow->review(overflow, &sample.deep, findings);
    if (findings->past_copy && !sample.stack_reaches_top && overflow && overflow->absence &&
        !parts->told_of_cut_stacks)
        tell_of_cut_stacks(parts, overflow->absence);
    return context;
}

bool pt_samples_take(struct pt_parts *parts, struct pt_host *host, struct pt_unwind_workers *crew,
                     uint32_t source, const struct pt_event *event)
{
    const struct pt_sample_event *sample = &event->sample;
    struct pt_task *task = pt_tasks_get(parts->tasks, event->pid, event->tid);

    if (!event->pid && (parts->in_pid_namespace || !sample->in_kernel))
        pt_tasks_admit_outsiders(parts->tasks);
    parts->sample = sample;
    pt_walker_prepare(parts->walker, pt_unwind_workers_result(crew, event, &task->process->space));

    struct pt_agent_sample shown = {
        .time = event->time,
        .ip = sample->ip,
        .in_kernel = sample->in_kernel,
        .of_first_event =
            sample->value_count &&
            pt_row_writer_metric_of(parts->accounts, source, sample->values->counter) == 0,
        .run_time = sample->run_time,
        .context = context_of(parts, host, task, event),
        .weight = 1,
    };
    uint32_t datum = PT_DATUM_NONE;

    if (sample->data_address)
        datum = pt_locations_datum(parts->naming, &task->process->space, sample->data_address);
    pt_row_writer_flush_metrics(parts->accounts);
    pt_host_weigh(host, task, &shown);
    pt_row_writer_add_sample(parts->accounts, source, event, task, shown.context, datum,
                             shown.weight);
    parts->sample = NULL;
    return sample->deep.top || task->process->code || pt_host_has_claims(host, task->process);
}
