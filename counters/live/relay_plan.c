#include "counters/live/relay_plan.h"

#include <inttypes.h>

#include "counters/attr.h"
#include "counters/live/channels.h"
#include "counters/live/emit.h"
#include "src/base/clock.h"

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
                                    GPtrArray *channels, struct pt_sink *sink)
{
    for (guint i = 0; i < plan->counters->len; i++) {
        struct pt_error *error = keep_to_user_code(plan->counters->pdata[i]);

        if (error)
            return error;
    }

    struct pt_error *error =
        pt_channels_negotiate(plan, options, &(struct pt_request){0}, channels, sink);
    const struct pt_channel *bound = error ? NULL : pt_channels_find_cpu_bound(channels);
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
        struct pt_channel trial = {.counter = plan->counters->pdata[i]};

        if (i > 0 || !pt_channel_is_clock(&trial) || trial.counter->levels_named)
            return pt_error_advise(
                pt_error_create("cannot sample %s: %s", trial.counter->name, refusal->cause),
                "leave out -e, to sample CPU time with a timer; or %s", refusal->remedy);
    }
    return NULL;
}

static void plan_timer(struct pt_counter *counter, const struct pt_sampler_options *options,
                       const struct pt_error *refusal, GPtrArray *channels, struct pt_sink *sink)
{
    struct pt_channel *channel = g_new0(struct pt_channel, 1);
    struct timespec tick = {0};

    clock_getres(CLOCK_MONOTONIC_COARSE, &tick);
    uint64_t highest = PT_SECOND / MAX(tick.tv_nsec, 1);
    channel->counter = counter;
    channel->leader = channel;
    pt_channel_choose_rate(channel, options);
    if (channel->period)
        channel->period = MAX(channel->period, (uint64_t)tick.tv_nsec);
    else
        channel->frequency = MIN(channel->frequency ?: PT_DEFAULT_FREQUENCY, highest);
    g_ptr_array_add(channels, channel);
    pt_emit_note(sink, PT_NOTE_INFO, refusal->remedy,
                 "using the signal engine, with a CPU timer of at most %" PRIu64 " Hz, because %s",
                 highest, refusal->cause);
}

struct pt_error *pt_relay_plan(struct pt_plan *plan, const struct pt_sampler_options *options,
                               const struct pt_error *refusal, GPtrArray *channels,
                               struct pt_sink *sink)
{
    struct pt_error *error =
        refusal ? check_timer_suffices(plan, refusal) : plan_events(plan, options, channels, sink);
    uint32_t number = 0;

    if (error)
        return error;
    if (refusal)
        plan_timer(plan->counters->pdata[0], options, refusal, channels, sink);
    for (; number < channels->len; number++) {
        ((struct pt_channel *)channels->pdata[number])->number = number;
        pt_channel_announce(channels->pdata[number], false, sink);
    }
    pt_channels_announce_plan(plan, channels, &number, sink);
    return NULL;
}
