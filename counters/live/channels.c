#include "counters/live/channels.h"

#include <errno.h>
#include <inttypes.h>
#include <unistd.h>

#include "counters/attr.h"
#include "counters/events/formulas.h"
#include "counters/live/emit.h"
#include "counters/live/explain.h"
#include "counters/live/system.h"
#include "counters/records/decoder.h"
#include "src/base/clock.h"
#include "src/base/machine.h"

/* The kernel silently lengthens a clock's period to this, which would falsify every weight. */
#define SHORTEST_CLOCK_PERIOD (10 * PT_MICROSECOND)

/* Arm's PMU accepts any precise_ip, and ignores it. */
#define BEST_PRECISION (PT_ELF_MACHINE == EM_X86_64 ? 3 : 0)

struct trial {
    const struct pt_request *request;
    int tid;
    const struct pt_channel *group[PT_MAX_GROUP]; /* accepted so far, leader first */
    size_t group_size;
};

static int first_cpu(const struct pt_encoding *encoding)
{
    g_autoptr(GArray) online = encoding->cpus ? NULL : pt_system_online_cpus();
    const GArray *cpus = encoding->cpus ? encoding->cpus : online;

    return cpus->len ? (int)g_array_index(cpus, uint32_t, 0) : 0;
}

/* Opens @encoding behind the group so far. Returns 0 or the errno. */
static int try_in_group(const struct trial *trial, const struct pt_channel *channel,
                        const struct pt_encoding *encoding)
{
    int cpu = first_cpu(encoding);
    int fds[PT_MAX_GROUP + 1];
    size_t open = 0;
    int refusal = 0;

    for (size_t i = 0; i <= trial->group_size && !refusal; i++) {
        const struct pt_channel *member = i < trial->group_size ? trial->group[i] : channel;
        const struct pt_encoding *used =
            member == channel ? encoding : pt_request_encoding_on(member->counter, cpu);
        if (!used && i == 0)
            return 0; /* nothing is opened where the leader is not */
        if (!used)
            continue;

        struct perf_event_attr attr = pt_request_attr(trial->request, member, used);
        fds[open] = pt_request_open(&attr, trial->tid, cpu, open ? fds[0] : -1);
        if (fds[open] < 0)
            refusal = errno;
        else
            open++;
    }
    while (open)
        close(fds[--open]);
    return refusal;
}

static bool may_lack_levels(const struct pt_channel *channel, const struct pt_encoding *encoding)
{
    const struct perf_event_attr *attr = &encoding->attr;

    if (attr->type == PERF_TYPE_BREAKPOINT)
        return (int64_t)attr->bp_addr < 0;
    return attr->type >= PERF_TYPE_MAX && !encoding->cpus && !channel->counter->tracks_time;
}

static int settle_levels(const struct trial *trial, const struct pt_channel *channel,
                         struct pt_encoding *encoding)
{
    struct perf_event_attr *attr = &encoding->attr;
    int refusal = try_in_group(trial, channel, encoding);

    if ((refusal != EACCES && refusal != EPERM) || channel->counter->levels_named ||
        pt_attr_happens_only_in_kernel(attr) || attr->type == PERF_TYPE_TRACEPOINT)
        return refusal;

    struct perf_event_attr wanted = *attr;
    attr->exclude_kernel = 1;
    attr->exclude_hv = 1;

    /* A breakpoint in the kernel, or a PMU that knows no levels, does need the privilege. */
    int second = try_in_group(trial, channel, encoding);
    if (second != EINVAL || !may_lack_levels(channel, encoding))
        return second;
    *attr = wanted;
    return refusal;
}

static struct pt_error *explain(const struct trial *trial, const struct pt_channel *channel,
                                const struct pt_encoding *encoding, int refusal)
{
    struct perf_event_attr attr = pt_request_attr(trial->request, channel, encoding);
    const char *name = channel->counter->name;

    if (trial->group_size && refusal == EINVAL &&
        !pt_request_try(&attr, trial->tid, first_cpu(encoding)))
        return pt_error_advise(pt_error_create("%s does not fit into the group that %s leads", name,
                                               channel->leader->counter->name),
                               "give it a group of its own: -e '{...},%s'", name);
    return pt_explain_refusal(refusal, &attr, name, trial->tid);
}

static struct pt_error *accept_channel(const struct trial *trial, const struct pt_channel *channel)
{
    GArray *encodings = channel->counter->encodings;

    if (trial->group_size == PT_MAX_GROUP)
        return pt_error_advise(pt_error_create("a group has at most %d events", PT_MAX_GROUP),
                               "split it: -e '{a,b},{c,d}'");
    for (guint i = 0; i < encodings->len; i++) {
        struct pt_encoding *encoding = &g_array_index(encodings, struct pt_encoding, i);

        if (pt_attr_happens_only_in_kernel(&encoding->attr) && encoding->attr.exclude_kernel)
            return pt_error_advise(pt_error_create("%s would always count 0: it happens only in "
                                                   "the kernel",
                                                   channel->counter->name),
                                   "leave out :u, and " PT_REMEDY_KERNEL);
        int refusal = settle_levels(trial, channel, encoding);
        if (refusal)
            return explain(trial, channel, encoding, refusal);
    }
    return NULL;
}

/* A precise address is older than the stack that is copied with it, so a call or return in between
 * spoils the walk. That is worth it for a rare event, but time is spent on either side alike. */
static bool wants_precision(const struct pt_channel *leader)
{
    const struct pt_counter *counter = leader->counter;

    return pt_channel_is_hardware(leader) && !counter->precision_named &&
           (counter->most_precise || !counter->tracks_time);
}

/* Comes last, since the most precise mechanism may not work in a group. */
static void raise_precision(struct trial *trial)
{
    const struct pt_channel *leader = trial->group[0];
    const struct pt_channel *last = trial->group[--trial->group_size];

    if (!wants_precision(leader))
        return;
    for (guint i = 0; i < leader->counter->encodings->len; i++) {
        struct pt_encoding *own = &g_array_index(leader->counter->encodings, struct pt_encoding, i);
        const struct pt_encoding *closing = pt_request_encoding_on(last->counter, first_cpu(own));
        unsigned accepted = own->attr.precise_ip;

        for (unsigned level = BEST_PRECISION; closing && level > accepted; level--) {
            own->attr.precise_ip = level;
            if (!try_in_group(trial, last, closing))
                accepted = level;
        }
        own->attr.precise_ip = accepted;
    }
}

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
    struct trial trial;
    const struct pt_sampler_options *options;
    GPtrArray *channels;
    struct pt_sink *sink;
    struct pt_channel *leader; /* NULL until one of the current group is accepted */
};

static struct pt_error *add_channel(struct negotiation *talks, struct pt_counter *counter)
{
    g_autofree struct pt_channel *channel = g_new0(struct pt_channel, 1);
    struct pt_error *error = NULL;

    if (pt_channels_find(talks->channels, counter->name))
        return pt_error_advise(pt_error_create("%s is already being sampled", counter->name),
                               "drop it first to sample it in another way");
    channel->counter = counter;
    channel->leader = talks->leader ? talks->leader : channel;
    if (!talks->leader)
        error = set_rate(channel, talks->options, talks->sink);
    if (error)
        return error;
    error = accept_channel(&talks->trial, channel);
    if (error)
        return error;

    talks->leader = channel->leader;
    talks->leader->has_followers = channel != talks->leader;
    talks->trial.group[talks->trial.group_size++] = channel;
    g_ptr_array_add(talks->channels, g_steal_pointer(&channel));
    return NULL;
}

static void end_group(struct negotiation *talks)
{
    if (talks->leader)
        raise_precision(&talks->trial);
    talks->leader = NULL;
    talks->trial.group_size = 0;
}

struct pt_error *pt_channels_negotiate(struct pt_plan *plan,
                                       const struct pt_sampler_options *options,
                                       const struct pt_request *request, GPtrArray *channels,
                                       struct pt_sink *sink)
{
    struct pt_request alone = *request;
    struct negotiation talks = {
        .trial = {.request = &alone, .tid = request->whole_machine ? PT_ANY_THREAD : 0},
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

bool pt_channels_can_inherit(const GPtrArray *channels)
{
    for (guint i = 0; i < channels->len; i++)
        if (((const struct pt_channel *)channels->pdata[i])->has_followers)
            return pt_request_can_inherit_groups();
    return true;
}

static bool needs_cpu(const struct pt_channel *channel, const struct pt_encoding *encoding)
{
    const struct perf_event_attr *attr = &encoding->attr;
    bool generic = attr->type == PERF_TYPE_HARDWARE || attr->type == PERF_TYPE_HW_CACHE;
    bool leader_is_everywhere =
        !g_array_index(channel->leader->counter->encodings, struct pt_encoding, 0).cpus;

    return encoding->cpus &&
           (leader_is_everywhere || (generic && !(attr->config >> PERF_PMU_TYPE_SHIFT)));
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

struct pt_channel *pt_channels_find(const GPtrArray *channels, const char *name)
{
    for (guint i = 0; i < channels->len; i++) {
        struct pt_channel *channel = channels->pdata[i];

        if (g_str_equal(channel->counter->name, name))
            return channel;
    }
    return NULL;
}

static bool is_precise(const struct pt_channel *channel)
{
    if (channel->leader != channel || pt_channel_is_clock(channel))
        return false;
    return !pt_channel_is_hardware(channel) ||
           (BEST_PRECISION && pt_channel_selector(channel)->precise_ip >= 2);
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
        .since = channel->since,
    };

    sink->emit(sink, &(struct pt_event){
                         .kind = PT_EVENT_COUNTER,
                         .time = dropped ? pt_now() : 0,
                         .counter = counter,
                     });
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
    g_autofree const char **names = g_new(const char *, channels->len);
    g_autofree const char **events = g_new(const char *, channels->len);

    for (guint i = 0; i < channels->len; i++) {
        const struct pt_counter *counter = ((const struct pt_channel *)channels->pdata[i])->counter;

        names[i] = counter->name;
        events[i] = counter->event;
    }

    g_autoptr(GPtrArray) formulas = pt_formulas_for_events(names, events, channels->len);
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
