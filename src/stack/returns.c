#include "src/stack/returns.h"

#include "src/stack/thread_stack.h"

#define RETURNS "returns"
#define RETURNED_TIME "returned-time"

void pt_returns_add_metrics(const struct pt_target *target, bool with_durations)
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
        pt_row_writer_add_metric(target->rows, &metrics[i]);
}

/* Only a physical function returns, and even its entry may be code that was inlined into it. */
static uint32_t context_of(const struct pt_target *target, const struct pt_task *task,
                           const struct pt_activation *activation, uint64_t entry)
{
    uint64_t addr = entry ?: activation->runtime_addr;
    const struct pt_mapping *mapping = pt_space_find(&task->process->space, addr);

    if (!mapping || mapping->module->kind == PT_MODULE_ANONYMOUS)
        return activation->context;
    uint32_t location = pt_locations_intern(target->locations, mapping, addr, PT_ERA_PHYSICAL);
    return pt_profile_intern_context(target->profile, activation->caller, location);
}

void pt_returns_take(const struct pt_target *target, const struct pt_event *event)
{
    struct pt_task *task = pt_tasks_get(target->tasks, event->pid, event->tid);
    struct pt_last_stack *last = pt_thread_stack_of(task)->last;
    struct pt_activation activation;

    if (!last || !pt_last_stack_return(last, &event->returned, &activation))
        return;

    /* A mean over few long activations is as well supported as one over many short ones. */
    struct pt_sample row = {event->time, 1, .count = CLAMP(activation.samples, 1, UINT32_MAX),
                            .metric = pt_row_writer_agent_metric(target->rows, RETURNS)};
    pt_profile_lock(target->profile);
    row.context = context_of(target, task, &activation, event->returned.entry);
    pt_profile_unlock(target->profile);
    pt_row_writer_append(target->rows, PT_LOG_SAMPLES, task, row);
    row.metric = pt_row_writer_agent_metric(target->rows, RETURNED_TIME);
    row.value = activation.run_time;
    pt_row_writer_append(target->rows, PT_LOG_SAMPLES, task, row);
}
