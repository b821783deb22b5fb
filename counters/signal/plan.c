#include "counters/signal/plan.h"

#include <inttypes.h>

#include "counters/perf/open_fallbacks.h"
#include "src/base/clock.h"
#include "src/base/emit.h"
#include "src/os/procfs.h"

/* An overflow in the kernel would leave a signal pending, and a system call would fail with it. */
static struct pt_error *keep_to_user_code(struct pt_counter *counter)
{
    for (guint i = 0; i < counter->encodings->len; i++) {
        struct perf_event_attr *attr = &pt_counter_encoding(counter, i)->attr;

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

/* Whether it cannot follow a thread across a hybrid CPU: only the CPU that it is opened on says
 * which kind of core is meant, or its leader is opened once for all kinds. */
static bool needs_cpu(const struct pt_active_counter *active)
{
    bool leader_is_everywhere = !pt_counter_encoding(active->leader->counter, 0)->cpus;

    for (guint i = 0; i < active->counter->encodings->len; i++) {
        const struct pt_encoding *encoding = pt_counter_encoding(active->counter, i);
        const struct perf_event_attr *attr = &encoding->attr;

        if (encoding->cpus && (leader_is_everywhere || (pt_attr_is_generic(attr) &&
                                                        !(attr->config >> PERF_PMU_TYPE_SHIFT))))
            return true;
    }
    return false;
}

static struct pt_error *plan_events(struct pt_plan *plan, const struct pt_sampler_options *options,
                                    GPtrArray *counters, struct pt_sink *sink)
{
    struct pt_error *error = NULL;

    for (guint i = 0; !error && i < plan->counters->len; i++)
        error = keep_to_user_code(plan->counters->pdata[i]);
    error = error ?: pt_trial_open(plan, options, &(struct pt_request){0}, counters, sink);
    for (guint i = 0; !error && i < counters->len; i++) {
        struct pt_active_counter *active = counters->pdata[i];

        active->number = i;
        if (active->counter->counts_only)
            error = pt_error_advise(
                pt_error_create("the signal engine cannot sample a group in which %s only counts",
                                active->counter->name),
                "use --engine kernel");
        else if (needs_cpu(active))
            error = pt_error_advise(
                pt_error_create(
                    "the signal engine cannot count %s on each of this CPU's kinds of core",
                    active->counter->name),
                "use -e cpu-clock, or --engine kernel");
    }
    return error;
}

static bool timer_can_stand_for(const struct pt_counter *counter)
{
    return pt_attr_is_clock(pt_counter_attr(counter)) && !counter->levels_named;
}

struct pt_error *pt_signal_check_timer_suffices(const struct pt_plan *plan,
                                                const struct pt_error *refusal)
{
    for (guint i = 0; i < plan->counters->len; i++) {
        const struct pt_counter *counter = plan->counters->pdata[i];

        if (i > 0 || !timer_can_stand_for(counter))
            return pt_error_advise(
                pt_error_create("cannot sample %s: %s", counter->name, refusal->cause),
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

static bool same_cpus(const struct pt_encoding *a, const struct pt_encoding *b)
{
    return !a->cpus || !b->cpus || !a->cpus->len || !b->cpus->len ||
           g_array_index(a->cpus, uint32_t, 0) == g_array_index(b->cpus, uint32_t, 0);
}

/* It goes on counting them when there is no more room. */
static void add_event(struct pt_signal_settings *settings, const GPtrArray *counters,
                      const struct pt_active_counter *active, const struct pt_encoding *encoding)
{
    struct pt_signal_event event = {
        .attr = encoding->attr,
        .counter = active->number,
        .follows = active->leader != active,
        .reads_group = pt_active_counter_reads_group(active),
        .keeps_time = active == pt_active_counters_find_timekeeper(counters),
        .is_hardware = pt_active_counter_is_hardware(active),
        .scales = pt_active_counter_is_hardware(active) && !encoding->cpus,
        .gives_data_address = active->counter->gives_data_address,
    };

    event.attr.freq = active->frequency != 0;
    event.attr.sample_period = active->frequency ?: active->period;
    if (pt_active_counter_is_read(active))
        event.attr.precise_ip = 0;
    if (settings->event_count < PT_SIGNAL_MAX_EVENTS)
        settings->events[settings->event_count] = event;
    settings->event_count++;
}

static void add_group(struct pt_signal_settings *settings, const GPtrArray *counters,
                      const struct pt_active_counter *leader, const struct pt_encoding *leading)
{
    add_event(settings, counters, leader, leading);
    for (guint i = 0; i < counters->len; i++) {
        const struct pt_active_counter *member = counters->pdata[i];
        bool follows = member != leader && member->leader == leader;

        for (guint k = 0; follows && k < member->counter->encodings->len; k++)
            if (same_cpus(leading, pt_counter_encoding(member->counter, k)))
                add_event(settings, counters, member, pt_counter_encoding(member->counter, k));
    }
}

/* A hybrid CPU gets each group once for each kind of core. */
static struct pt_error *list_events(const GPtrArray *counters, struct pt_signal_settings *settings)
{
    for (guint i = 0; i < counters->len; i++) {
        const struct pt_active_counter *active = counters->pdata[i];

        for (guint k = 0; active->leader == active && k < active->counter->encodings->len; k++)
            add_group(settings, counters, active, pt_counter_encoding(active->counter, k));
    }
    if (settings->event_count <= PT_SIGNAL_MAX_EVENTS)
        return NULL;
    return pt_error_advise(
        pt_error_create("the signal engine samples at most %d events", PT_SIGNAL_MAX_EVENTS),
        "name fewer, or use --engine kernel");
}

struct pt_error *pt_signal_plan(struct pt_plan *plan, const struct pt_sampler_options *options,
                                const struct pt_error *refusal, GPtrArray *counters,
                                struct pt_signal_settings *settings, struct pt_sink *sink)
{
    struct pt_error *error = refusal ? pt_signal_check_timer_suffices(plan, refusal)
                                     : plan_events(plan, options, counters, sink) ?: list_events(counters, settings);

    if (error)
        return error;
    if (refusal)
        plan_timer(plan->counters->pdata[0], options, refusal, counters, sink);

    const struct pt_active_counter *first = counters->pdata[0];
    if (timer_can_stand_for(first->counter))
        settings->timer_period = first->period ?: PT_SECOND / first->frequency;
    settings->data_mappings = options->data;
    settings->pid_namespace = pt_procfs_pid_namespace(0);

    for (guint i = 0; i < counters->len; i++)
        pt_active_counter_announce(counters->pdata[i], false, sink);
    pt_active_counters_announce_plan(plan, counters, &(uint32_t){counters->len}, sink);
    return NULL;
}
