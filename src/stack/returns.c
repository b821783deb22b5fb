#include "src/stack/returns.h"

#include "src/profile/samples.h"

#define RETURNS "returns"
#define RETURNED_TIME "returned-time"

void pt_returns_add_metrics(const struct pt_parts *parts, bool with_durations)
{
    static const struct pt_metric metrics[] = {
        {.name = RETURNS, .kind = PT_METRIC_AGENT, .unit = PT_UNIT_COUNT},
        {.name = RETURNED_TIME, .kind = PT_METRIC_AGENT, .unit = PT_UNIT_NANOSECONDS},
        {.name = "mean-duration",
         .formula = RETURNED_TIME " / " RETURNS,
         .kind = PT_METRIC_DERIVED,
         .unit = PT_UNIT_NANOSECONDS},
    };

    for (size_t i = 0; i < (with_durations ? G_N_ELEMENTS(metrics) : 1); i++)
        pt_row_writer_add_metric(parts->accounts, &metrics[i]);
}

static void book(struct pt_profile *profile, struct pt_sample *row, const char *name,
                 uint64_t value)
{
    row->metric = pt_profile_find_metric(profile, name);
    row->value = value;
    if (row->metric != PT_NONE && pt_profile_metric(profile, row->metric)->kind == PT_METRIC_AGENT)
        pt_profile_append(profile, PT_LOG_SAMPLES, row);
}

/* Where a function was last seen may be code that was inlined into it. Its entry seldom is. */
static uint32_t context_of(const struct pt_parts *parts, const struct pt_task *task,
                           const struct pt_activation *activation, uint64_t entry)
{
    const struct pt_mapping *mapping = entry ? pt_space_find(&task->process->space, entry) : NULL;

    if (!mapping)
        return activation->context;
    return pt_profile_intern_context(parts->profile, activation->caller,
                                     pt_locations_intern(parts->naming, mapping, entry, false));
}

void pt_returns_take(const struct pt_parts *parts, const struct pt_event *event)
{
    struct pt_task *task = pt_tasks_get(parts->tasks, event->pid, event->tid);
    struct pt_activation activation;

    if (!task->trail || !pt_last_stack_return(task->trail, &event->returned, &activation))
        return;

    /* A mean over few long activations is as well supported as one over many short ones. */
    struct pt_sample row = {.time = event->time,
                            .count = CLAMP(activation.samples, 1, UINT32_MAX),
                            .thread = pt_task_row(parts->tasks, task)};
    pt_profile_lock(parts->profile);
    row.context = context_of(parts, task, &activation, event->returned.entry);
    book(parts->profile, &row, RETURNS, 1);
    book(parts->profile, &row, RETURNED_TIME, activation.run_time);
    pt_profile_unlock(parts->profile);
}
