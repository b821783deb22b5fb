#include "counters/live/channels.h"

#include <inttypes.h>

#include "counters/attr.h"
#include "counters/events/formulas.h"
#include "counters/live/emit.h"
#include "counters/live/explain.h"
#include "counters/live/trial.h"
#include "src/base/clock.h"
#include "src/os/system.h"

/* The kernel silently lengthens a clock's period to this, which would falsify every weight. */
#define SHORTEST_CLOCK_PERIOD (10 * PT_MICROSECOND)

#define FEWEST_FREE_COUNTERS 2

void pt_channel_choose_rate(struct pt_channel *channel, const struct pt_sampler_options *options)
{
    const struct pt_counter *counter = channel->counter;
    bool has_own = counter->frequency || counter->period;

    channel->period = has_own ? counter->period : options->period;
    channel->frequency = channel->period ? 0 : has_own ? counter->frequency : options->frequency;
}

static struct pt_error *set_rate(struct pt_channel *channel,
                                 const struct pt_sampler_options *options, struct pt_sink *sink)
{
    const struct pt_counter *counter = channel->counter;
    uint64_t highest = pt_system_highest_rate();

    pt_channel_choose_rate(channel, options);
    if (!channel->frequency && !channel->period) {
        channel->frequency = MIN(PT_DEFAULT_FREQUENCY, highest);
        if (highest < PT_DEFAULT_FREQUENCY)
            pt_emit_note(sink, PT_NOTE_INFO, PT_REMEDY_RATE,
                         "the kernel allows only %" PRIu64 " samples a second", highest);
    }
    if (channel->frequency > highest)
        return pt_error_advise(
            pt_error_create("%" PRIu64 " Hz is too high a rate: the kernel allows %" PRIu64,
                            channel->frequency, highest),
            "use -F %" PRIu64 ", or: sudo sysctl kernel.perf_event_max_sample_rate=%" PRIu64,
            highest, channel->frequency);

    uint64_t period = channel->period ? channel->period : PT_SECOND / MAX(channel->frequency, 1);
    if (pt_channel_is_clock(channel) && period < SHORTEST_CLOCK_PERIOD)
        return pt_error_advise(pt_error_create("a sample of %s every %" PRIu64
                                               " ns is too high a rate for the kernel's timer",
                                               counter->name, period),
                               "use -c %" PRIu64 " or more, or a rate such as -F 997",
                               SHORTEST_CLOCK_PERIOD);
    if (channel->period > INT64_MAX)
        return pt_error_advise(pt_error_create("the period of %s is too long", counter->name),
                               "use one below 2^63, or a rate such as -F 997");
    return NULL;
}

struct negotiation {
    struct pt_trial_group group;
    const struct pt_sampler_options *options;
    GPtrArray *channels;
    struct pt_sink *sink;
};

static bool is_precise(const struct pt_channel *channel)
{
    const GArray *encodings = channel->counter->encodings;

    if (pt_channel_is_read(channel) || pt_channel_is_clock(channel))
        return false;
    if (!pt_channel_is_hardware(channel))
        return true;
    for (guint i = 0; i < encodings->len; i++)
        if (g_array_index(encodings, struct pt_encoding, i).attr.precise_ip < 2)
            return false;
    return channel->counter->can_be_precise;
}

static void end_group(struct negotiation *talks)
{
    pt_trial_raise_precision(&talks->group);
    for (size_t i = 0; i < talks->group.size; i++) {
        const struct pt_channel *member = talks->group.members[i];

        if (member->counter->most_precise && pt_channel_is_hardware(member) &&
            !pt_channel_is_read(member) && !is_precise(member))
            pt_emit_note(talks->sink, PT_NOTE_INFO, NULL,
                         "%s cannot be sampled precisely here, so a sample may land a little late",
                         member->counter->name);
    }
    talks->group.size = 0;
}

static struct pt_error *join_group(struct negotiation *talks, struct pt_channel *channel)
{
    channel->leader = talks->group.size ? talks->group.members[0] : channel;

    struct pt_error *error =
        pt_channel_is_read(channel) ? NULL : set_rate(channel, talks->options, talks->sink);
    return error ?: pt_trial_add(&talks->group, channel);
}

/* A member that we chose starts a group of its own, rather than keep the others from running. */
static bool must_leave_group(struct negotiation *talks, const struct pt_channel *channel,
                             bool joined)
{
    if (channel->leader == channel || !channel->counter->optional || pt_channel_is_read(channel) ||
        (joined && pt_trial_fits_beside_watchdog(&talks->group)))
        return false;
    talks->group.size -= joined;
    return true;
}

static struct pt_error *add_channel(struct negotiation *talks, struct pt_counter *counter)
{
    g_autofree struct pt_channel *channel = g_new0(struct pt_channel, 1);

    if (pt_channels_find(talks->channels, counter->name))
        return pt_error_advise(pt_error_create("%s is already being sampled", counter->name),
                               "drop it first to sample it in another way");
    channel->counter = counter;

    struct pt_error *error = join_group(talks, channel);
    if (must_leave_group(talks, channel, !error)) {
        pt_error_destroy(error);
        end_group(talks);
        error = join_group(talks, channel);
    }
    if (error)
        return error;
    channel->leader->has_followers = channel != channel->leader;
    g_ptr_array_add(talks->channels, g_steal_pointer(&channel));
    return NULL;
}

struct pt_error *pt_channels_negotiate(struct pt_plan *plan,
                                       const struct pt_sampler_options *options,
                                       const struct pt_request *request, GPtrArray *channels,
                                       struct pt_sink *sink)
{
    struct pt_request alone = *request;
    struct negotiation talks = {
        .group = {.request = &alone, .tid = request->whole_machine ? PT_ANY_THREAD : 0},
        .options = options,
        .channels = channels,
        .sink = sink,
    };
    guint before = channels->len;

    alone.inherit = false;
    for (guint i = 0; i < plan->counters->len; i++) {
        struct pt_counter *counter = plan->counters->pdata[i];
        bool last_chance = i + 1 == plan->counters->len && channels->len == before;

        if (!counter->follows_leader)
            end_group(&talks);
        g_autoptr(pt_error) error = add_channel(&talks, counter);
        if (error && (!counter->optional || last_chance))
            return g_steal_pointer(&error);
        if (error)
            pt_emit_note(sink, PT_NOTE_INFO, error->remedy, "going on without %s: %s",
                         counter->name, error->cause);
    }
    end_group(&talks);
    return NULL;
}

void pt_channels_mark_leaders(const GPtrArray *channels)
{
    for (guint i = 0; i < channels->len; i++) {
        struct pt_channel *channel = channels->pdata[i];

        channel->leader->has_followers = channel != channel->leader;
    }
}

bool pt_channels_can_inherit(const GPtrArray *channels, const struct pt_request *request)
{
    for (guint i = 0; i < channels->len; i++)
        if (pt_channel_reads_group(channels->pdata[i]))
            return request->inherits_readings;
    return true;
}

bool pt_channels_may_multiplex(const GPtrArray *channels)
{
    guint count = 0;

    for (guint i = 0; i < channels->len; i++)
        count += pt_channel_is_hardware(channels->pdata[i]);
    return count > FEWEST_FREE_COUNTERS;
}

bool pt_channels_lower_precision(const GPtrArray *channels, struct pt_sink *sink)
{
    bool lowered = false;

    for (guint i = 0; i < channels->len; i++) {
        struct pt_channel *channel = channels->pdata[i];
        const GArray *encodings = channel->counter->encodings;

        if (!channel->silent || !channel->precision_raised)
            continue;
        for (guint k = 0; k < encodings->len; k++)
            g_array_index(encodings, struct pt_encoding, k).attr.precise_ip = 0;
        channel->precision_raised = false;
        channel->since = pt_now(); /* its ratios hold only from now on */
        pt_channel_announce(channel, false, sink);
        pt_emit_note(sink, PT_NOTE_INFO, NULL,
                     "%s is now sampled without precision or data addresses, in case those kept it "
                     "from counting",
                     channel->counter->name);
        lowered = true;
    }
    return lowered;
}

static bool needs_cpu(const struct pt_channel *channel, const struct pt_encoding *encoding)
{
    const struct perf_event_attr *attr = &encoding->attr;
    bool leader_is_everywhere =
        !g_array_index(channel->leader->counter->encodings, struct pt_encoding, 0).cpus;

    return encoding->cpus && (leader_is_everywhere ||
                              (pt_attr_is_generic(attr) && !(attr->config >> PERF_PMU_TYPE_SHIFT)));
}

const struct pt_channel *pt_channels_find_cpu_bound(const GPtrArray *channels)
{
    for (guint i = 0; i < channels->len; i++) {
        const struct pt_channel *channel = channels->pdata[i];
        const GArray *encodings = channel->counter->encodings;

        for (guint k = 0; k < encodings->len; k++)
            if (needs_cpu(channel, &g_array_index(encodings, struct pt_encoding, k)))
                return channel;
    }
    return NULL;
}

const struct pt_channel *pt_channels_find_timekeeper(const GPtrArray *channels)
{
    for (guint i = 0; i < channels->len; i++) {
        const struct pt_channel *channel = channels->pdata[i];

        if (channel->counter->tracks_time && !pt_channel_is_read(channel))
            return channel;
    }
    return NULL;
}

struct pt_channel *pt_channels_find(const GPtrArray *channels, const char *name)
{
    for (guint i = 0; i < channels->len; i++) {
        struct pt_channel *channel = channels->pdata[i];

        if (g_str_equal(channel->counter->name, name))
            return channel;
    }
    return NULL;
}

void pt_channel_announce(const struct pt_channel *channel, bool dropped, struct pt_sink *sink)
{
    struct pt_counter_event counter = {
        .counter = channel->number,
        .name = channel->counter->name,
        .unit = channel->counter->unit,
        .frequency = channel->frequency,
        .period = channel->period,
        .precise = is_precise(channel),
        .dropped = dropped,
        .silent = channel->silent,
        .counted = channel->counted,
        .since = channel->since,
    };

    sink->emit(sink, &(struct pt_event){
                         .kind = PT_EVENT_COUNTER,
                         .time = dropped ? pt_now() : 0,
                         .counter = counter,
                     });
}

void pt_channel_set_silent(struct pt_channel *channel, bool silent, struct pt_sink *sink)
{
    if (channel->silent == silent)
        return;
    channel->silent = silent;
    pt_channel_announce(channel, false, sink);
    if (channel->warned_of_silence)
        return;
    channel->warned_of_silence = true;
    pt_emit_note(sink, PT_NOTE_WARNING,
                 channel->counter->precision_named
                     ? "leave out the p modifier, with which some events never count"
                     : "test the counters with: prof-top doctor --check-counters",
                 "%s stayed at zero while the program ran: it never happened, or this CPU does not "
                 "count it. No ratio is derived from it while it is zero",
                 channel->counter->name);
}

static bool lacks_operand(const struct pt_plan *plan, const GPtrArray *channels,
                          const char *formula)
{
    for (guint i = 0; i < plan->counters->len; i++) {
        const char *name = ((const struct pt_counter *)plan->counters->pdata[i])->name;

        if (!pt_channels_find(channels, name) && strstr(formula, name))
            return true;
    }
    return false;
}

static void announce_formula(const struct pt_planned_formula *formula, uint32_t number,
                             struct pt_sink *sink)
{
    struct pt_counter_event counter = {
        .counter = number,
        .name = formula->name,
        .formula = formula->formula,
        .unit = formula->unit,
    };

    sink->emit(sink, &(struct pt_event){.kind = PT_EVENT_COUNTER, .counter = counter});
}

void pt_channels_announce_ratios(const GPtrArray *channels, uint32_t *next_number,
                                 struct pt_sink *sink)
{
    g_autoptr(GPtrArray) counters = g_ptr_array_new();

    for (guint i = 0; i < channels->len; i++)
        g_ptr_array_add(counters, ((struct pt_channel *)channels->pdata[i])->counter);

    g_autoptr(GPtrArray) formulas = pt_formulas_for_counters(counters);
    for (guint i = 0; i < formulas->len; i++)
        announce_formula(formulas->pdata[i], (*next_number)++, sink);
}

void pt_channels_announce_plan(const struct pt_plan *plan, const GPtrArray *channels,
                               uint32_t *next_number, struct pt_sink *sink)
{
    for (guint i = 0; i < plan->formulas->len; i++) {
        const struct pt_planned_formula *formula = plan->formulas->pdata[i];

        if (!lacks_operand(plan, channels, formula->formula))
            announce_formula(formula, (*next_number)++, sink);
    }
    for (guint i = 0; i < plan->notes->len; i++)
        pt_emit_note(sink, PT_NOTE_INFO, NULL, "%s", (const char *)plan->notes->pdata[i]);
}
