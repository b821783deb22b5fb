#include "counters/signal/plan.h"

#include <inttypes.h>

#include "counters/events/attr.h"
#include "counters/perf/active_counters.h"
#include "src/base/clock.h"
#include "src/base/emit.h"

/* An overflow in the kernel would leave a signal pending, and a system call would fail with it. */
static struct pt_error *keep_to_user_code(struct pt_counter *counter)
{
    for (guint i = 0; i < counter->encodings->len; i++) {
        struct perf_event_attr *attr =
            &g_array_index(counter->encodings, struct pt_encoding, i).attr;

        if ((counter->levels_named && !attr->exclude_kernel) ||
            attr->type == PERF_TYPE_TRACEPOINT || pt_attr_happens_only_in_kernel(attr))
            return pt_error_advise(
                pt_error_create("the signal engine samples only user code, and %s counts in the "
                                "kernel",
                                counter->name),
                "choose another event, or use --engine kernel");
        attr->exclude_kernel = 1;
        attr->exclude_hv = 1;
    }
    return NULL;
}

static struct pt_error *plan_events(struct pt_plan *plan, const struct pt_sampler_options *options,
                                    GPtrArray *counters, struct pt_sink *sink)
{
    for (guint i = 0; i < plan->counters->len; i++) {
        struct pt_error *error = keep_to_user_code(plan->counters->pdata[i]);

        if (error)
            return error;
    }

    struct pt_error *error =
        pt_active_counters_negotiate(plan, options, &(struct pt_request){0}, counters, sink);
    const struct pt_active_counter *bound =
        error ? NULL : pt_active_counters_find_cpu_bound(counters);
    if (!bound)
        return error;
    return pt_error_advise(
        pt_error_create("the signal engine cannot count %s on each of this CPU's kinds of core",
                        bound->counter->name),
        "use -e cpu-clock, or --engine kernel");
}

static struct pt_error *check_timer_suffices(const struct pt_plan *plan,
                                             const struct pt_error *refusal)
{
    for (guint i = 0; i < plan->counters->len; i++) {
        struct pt_active_counter trial = {.counter = plan->counters->pdata[i]};

        if (i > 0 || !pt_active_counter_is_clock(&trial) || trial.counter->levels_named)
            return pt_error_advise(
                pt_error_create("cannot sample %s: %s", trial.counter->name, refusal->cause),
                "leave out -e, to sample CPU time with a timer; or %s", refusal->remedy);
    }
    return NULL;
}

static void plan_timer(struct pt_counter *counter, const struct pt_sampler_options *options,
                       const struct pt_error *refusal, GPtrArray *counters, struct pt_sink *sink)
{
    struct pt_active_counter *active = g_new0(struct pt_active_counter, 1);
    struct timespec tick = {0};

    clock_getres(CLOCK_MONOTONIC_COARSE, &tick);
    uint64_t highest = PT_SECOND / MAX(tick.tv_nsec, 1);
    active->counter = counter;
    active->leader = active;
    pt_active_counter_choose_rate(active, options);
    if (active->period)
        active->period = MAX(active->period, (uint64_t)tick.tv_nsec);
    else
        active->frequency = MIN(active->frequency ?: PT_DEFAULT_FREQUENCY, highest);
    g_ptr_array_add(counters, active);
    pt_emit_note(sink, PT_NOTE_INFO, refusal->remedy,
                 "using the signal engine, with a CPU timer of at most %" PRIu64 " Hz, because %s",
                 highest, refusal->cause);
}

struct pt_error *pt_relay_plan(struct pt_plan *plan, const struct pt_sampler_options *options,
                               const struct pt_error *refusal, GPtrArray *counters,
                               struct pt_sink *sink)
{
    struct pt_error *error =
        refusal ? check_timer_suffices(plan, refusal) : plan_events(plan, options, counters, sink);
    uint32_t number = 0;

    if (error)
        return error;
    if (refusal)
        plan_timer(plan->counters->pdata[0], options, refusal, counters, sink);
    for (; number < counters->len; number++) {
        ((struct pt_active_counter *)counters->pdata[number])->number = number;
        pt_active_counter_announce(counters->pdata[number], false, sink);
    }
    pt_active_counters_announce_plan(plan, counters, &number, sink);
    return NULL;
}
