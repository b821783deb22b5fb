#include "counters/perf/open_fallbacks.h"

#include <inttypes.h>

#include "counters/perf/open_errors.h"
#include "counters/records/decoder.h"
#include "src/base/clock.h"
#include "src/base/emit.h"
#include "src/os/cpus.h"
#include "src/os/system.h"

/* Level 3 confines an event to one counter on recent Intel CPUs, so it is had only by name. */
#define HIGHEST_PRECISION 2

/* Top-down has many events, whose interrupts disturb what they measure. */
#define TOPDOWN_FREQUENCY 499

/* The kernel silently lengthens a clock's period to this, which would falsify every weight. */
#define SHORTEST_CLOCK_PERIOD (10 * PT_MICROSECOND)

struct trial_open {
    const struct pt_request *request;
    const struct pt_sampler_options *options;
    int tid;
    GPtrArray *counters;
    struct pt_sink *sink;
    struct pt_active_counter *members[PT_MAX_GROUP]; /* of the latest group, leader first */
    size_t size;
};

static int first_cpu(const struct pt_encoding *encoding)
{
    g_autoptr(GArray) online = encoding->cpus ? NULL : pt_cpus_online();
    const GArray *cpus = encoding->cpus ? encoding->cpus : online;

    return cpus->len ? (int)g_array_index(cpus, uint32_t, 0) : 0;
}

/* Opens the members as @cpu's kind of core encodes them, then @extra unless it is NULL. Returns 0
 * or the errno. */
static int try_group(const struct trial_open *trial, int cpu, const struct perf_event_attr *extra)
{
    int fds[PT_MAX_GROUP + 1];
    struct perf_event_attr attrs[PT_MAX_GROUP + 1];
    size_t count = 0, open = 0;

    if (!pt_encoding_on_cpu(trial->members[0]->counter, cpu) && !trial->members[0]->is_read)
        return 0; /* nothing is opened where the leader is not */
    for (size_t i = 0; i < trial->size; i++) {
        const struct pt_encoding *used = pt_encoding_on_cpu(trial->members[i]->counter, cpu);

        if (used)
            attrs[count++] = pt_event_attr(trial->request, trial->members[i], used);
    }
    if (extra)
        attrs[count++] = *extra;
    /* Arm's driver leaves a disabled leader out of its check, unless an exec will enable it. */
    attrs[0].enable_on_exec = true;
    while (open < count &&
           (fds[open] = pt_perf_event_open(&attrs[open], trial->tid, cpu, open ? fds[0] : -1)) >= 0)
        open++;

    int refusal = open < count ? errno : 0;
    while (open)
        close(fds[--open]);
    return refusal;
}

/* Apple's PMU demands exclude_guest. IBS refuses it, and exclude_hv too, and libpfm4 sets both. */
static int settle_guests(const struct trial_open *trial, const struct pt_counter *counter,
                         struct pt_encoding *encoding)
{
    struct perf_event_attr *attr = &encoding->attr, wanted = *attr;
    int refusal = try_group(trial, first_cpu(encoding), NULL);

    if ((refusal != EOPNOTSUPP && refusal != EINVAL) || counter->guests_named ||
        !pt_attr_is_hardware(attr))
        return refusal;
    attr->exclude_guest = !attr->exclude_guest;
    attr->exclude_hv &= attr->exclude_guest || attr->exclude_kernel || counter->levels_named;
    int second = try_group(trial, first_cpu(encoding), NULL);
    if (second)
        *attr = wanted;
    return second == EOPNOTSUPP ? refusal : second;
}

static bool may_lack_levels(const struct pt_active_counter *active,
                            const struct pt_encoding *encoding)
{
    const struct perf_event_attr *attr = &encoding->attr;

    if (attr->type == PERF_TYPE_BREAKPOINT)
        return (int64_t)attr->bp_addr < 0;
    return active->counter->outside_cores ||
           (attr->type >= PERF_TYPE_MAX && !encoding->cpus && !active->counter->tracks_time);
}

static int settle_levels(const struct trial_open *trial, const struct pt_active_counter *active,
                         struct pt_encoding *encoding)
{
    struct perf_event_attr *attr = &encoding->attr;
    int refusal = settle_guests(trial, active->counter, encoding);

    if ((refusal != EACCES && refusal != EPERM) || active->counter->levels_named ||
        pt_attr_happens_only_in_kernel(attr) || attr->type == PERF_TYPE_TRACEPOINT)
        return refusal;

    struct perf_event_attr wanted = *attr;
    attr->exclude_kernel = 1;
    attr->exclude_hv = 1;

    /* A breakpoint in the kernel, or a PMU that knows no levels, does need the privilege. */
    int second = settle_guests(trial, active->counter, encoding);
    if (second != EINVAL || !may_lack_levels(active, encoding))
        return second;
    *attr = wanted;
    return refusal;
}

static struct pt_error *explain(const struct trial_open *trial,
                                const struct pt_active_counter *active,
                                const struct pt_encoding *encoding, int refusal)
{
    struct perf_event_attr attr = pt_event_attr(trial->request, active, encoding);
    const char *name = active->counter->name;

    if (trial->size > 1 && refusal == EINVAL &&
        !pt_perf_event_try(&attr, trial->tid, first_cpu(encoding)))
        return pt_error_advise(pt_error_create("%s does not fit into the group that %s leads", name,
                                               active->leader->counter->name),
                               "give it a group of its own: -e '{...},%s'", name);
    return pt_explain_refusal(refusal, &attr, name, trial->tid);
}

static struct pt_error *settle_encodings(const struct trial_open *trial,
                                         const struct pt_active_counter *active)
{
    for (guint i = 0; i < active->counter->encodings->len; i++) {
        struct pt_encoding *encoding = pt_counter_encoding(active->counter, i);

        if (pt_attr_happens_only_in_kernel(&encoding->attr) && encoding->attr.exclude_kernel)
            return pt_error_advise(pt_error_create("%s would always count 0: it happens only in "
                                                   "the kernel",
                                                   active->counter->name),
                                   "leave out :u, and " PT_REMEDY_KERNEL);
        if (trial->request->counting && pt_attr_is_clock(&encoding->attr) &&
            (encoding->attr.exclude_kernel || encoding->attr.exclude_user))
            return pt_error_advise(
                pt_error_create("cannot count %s: a clock runs in user code and the kernel alike",
                                active->counter->name),
                "leave out :u and :k, and see user-time and system-time");
        int refusal = settle_levels(trial, active, encoding);
        if (refusal)
            return explain(trial, active, encoding, refusal);
    }
    return NULL;
}

/* The encodings of @active get the exclusions that the kernel demands. */
static struct pt_error *add_member(struct trial_open *trial, struct pt_active_counter *active)
{
    if (trial->size == PT_MAX_GROUP)
        return pt_error_advise(pt_error_create("a group has at most %d events", PT_MAX_GROUP),
                               "split it: -e '{a,b},{c,d}'");
    trial->members[trial->size++] = active;

    struct pt_error *error = settle_encodings(trial, active);
    trial->size -= !!error;
    return error;
}

/* The kernel checks a group against an empty PMU, so the watchdog's event is made a member. */
static bool fits_beside_watchdog(const struct trial_open *trial)
{
    const struct pt_counter *counter = trial->members[trial->size - 1]->counter;

    if (pt_system_setting("nmi_watchdog", 0) != 1)
        return true;
    for (guint i = 0; i < counter->encodings->len; i++) {
        const struct pt_encoding *last = pt_counter_encoding(counter, i);
        struct perf_event_attr cycles = pt_dummy_event_attr();

        if (!pt_attr_is_hardware(&last->attr))
            continue;
        cycles.type = PERF_TYPE_HARDWARE;
        cycles.config = PERF_COUNT_HW_CPU_CYCLES;
        if (pt_attr_is_generic(&last->attr))
            cycles.config |= last->attr.config & ~(uint64_t)PERF_HW_EVENT_MASK;
        else if (last->cpus)
            cycles.config |= (uint64_t)last->attr.type << PERF_PMU_TYPE_SHIFT;
        cycles.disabled = 0;
        cycles.inherit = trial->request->inherit;
        cycles.exclude_guest = last->attr.exclude_guest;
        if (try_group(trial, first_cpu(last), &cycles) == EINVAL)
            return false;
    }
    return true;
}

static void raise_encoding(const struct trial_open *trial, struct pt_active_counter *active,
                           struct pt_encoding *encoding)
{
    for (unsigned level = HIGHEST_PRECISION; level; level--) {
        encoding->attr.precise_ip = level;
        if (!settle_guests(trial, active->counter, encoding)) {
            active->precision_raised = true;
            return;
        }
    }
    encoding->attr.precise_ip = 0;
}

/* Comes once the group is whole, since the precise mechanism may not work in one. */
static void raise_precision(const struct trial_open *trial)
{
    for (size_t i = 0; i < trial->size; i++) {
        struct pt_active_counter *member = trial->members[i];
        const struct pt_counter *counter = member->counter;

        if (!counter->can_be_precise || counter->precision_named ||
            pt_active_counter_is_read(member))
            continue;
        for (guint k = 0; k < counter->encodings->len; k++)
            raise_encoding(trial, member, pt_counter_encoding(counter, k));
    }
}

static struct pt_error *set_rate(struct pt_active_counter *active,
                                 const struct pt_sampler_options *options, struct pt_sink *sink)
{
    const struct pt_counter *counter = active->counter;
    uint64_t highest = pt_system_highest_rate();

    pt_active_counter_choose_rate(active, options);
    if (!active->frequency && !active->period) {
        active->frequency =
            MIN(counter->of_topdown ? TOPDOWN_FREQUENCY : PT_DEFAULT_FREQUENCY, highest);
        if (highest < PT_DEFAULT_FREQUENCY)
            pt_emit_note(sink, PT_NOTE_INFO, PT_REMEDY_RATE,
                         "the kernel allows only %" PRIu64 " samples a second", highest);
    }
    if (active->frequency > highest)
        return pt_error_advise(
            pt_error_create("%" PRIu64 " Hz is too high a rate: the kernel allows %" PRIu64,
                            active->frequency, highest),
            "use -F %" PRIu64 ", or: sudo sysctl kernel.perf_event_max_sample_rate=%" PRIu64,
            highest, active->frequency);

    uint64_t period = active->period ? active->period : PT_SECOND / MAX(active->frequency, 1);
    if (pt_active_counter_is_clock(active) && period < SHORTEST_CLOCK_PERIOD)
        return pt_error_advise(pt_error_create("a sample of %s every %" PRIu64
                                               " ns is too high a rate for the kernel's timer",
                                               counter->name, period),
                               "use -c %" PRIu64 " or more, or a rate such as -F 997",
                               SHORTEST_CLOCK_PERIOD);
    if (active->period > INT64_MAX)
        return pt_error_advise(pt_error_create("the period of %s is too long", counter->name),
                               "use one below 2^63, or a rate such as -F 997");
    return NULL;
}

static void end_group(struct trial_open *trial)
{
    raise_precision(trial);
    for (size_t i = 0; i < trial->size; i++) {
        const struct pt_active_counter *member = trial->members[i];

        if (member->counter->most_precise && pt_active_counter_is_hardware(member) &&
            !pt_active_counter_is_read(member) && !pt_active_counter_is_precise(member))
            pt_emit_note(trial->sink, PT_NOTE_INFO, NULL,
                         "%s cannot be sampled precisely here, so a sample may land a little late",
                         member->counter->name);
    }
    trial->size = 0;
}

static bool has_sampling_member(const struct trial_open *trial)
{
    for (size_t i = 0; i < trial->size; i++)
        if (!trial->members[i]->is_read)
            return true;
    return false;
}

static struct pt_error *join_group(struct trial_open *trial, struct pt_active_counter *active)
{
    active->leader = trial->size ? trial->members[0] : active;
    active->is_read = active->counter->counts_only ||
                      (active->leader->counter->reads_group && has_sampling_member(trial));

    struct pt_error *error = trial->request->counting || pt_active_counter_is_read(active)
                                 ? NULL
                                 : set_rate(active, trial->options, trial->sink);
    return error ?: add_member(trial, active);
}

/* A member that we chose starts a group of its own, rather than keep the others from running. */
static bool must_leave_group(struct trial_open *trial, const struct pt_active_counter *active,
                             bool joined)
{
    if (active->leader == active || !active->counter->optional || active->leader->is_read ||
        pt_active_counter_is_read(active) || (joined && fits_beside_watchdog(trial)))
        return false;
    trial->size -= joined;
    return true;
}

static struct pt_error *add_counter(struct trial_open *trial, struct pt_counter *counter)
{
    g_autofree struct pt_active_counter *active = g_new0(struct pt_active_counter, 1);

    if (pt_active_counters_find(trial->counters, counter->name))
        return pt_error_advise(pt_error_create("%s is already being sampled", counter->name),
                               "drop it first to sample it in another way");
    active->counter = counter;

    struct pt_error *error = join_group(trial, active);
    if (must_leave_group(trial, active, !error)) {
        pt_error_destroy(error);
        end_group(trial);
        error = join_group(trial, active);
    }
    if (error)
        return error;
    g_ptr_array_add(trial->counters, g_steal_pointer(&active));
    pt_active_counters_mark_groups(trial->counters);
    return NULL;
}

struct pt_error *pt_trial_open(struct pt_plan *plan, const struct pt_sampler_options *options,
                               const struct pt_request *request, GPtrArray *counters,
                               struct pt_sink *sink)
{
    struct pt_request alone = *request;
    struct trial_open trial = {
        .request = &alone,
        .tid = request->whole_machine ? PT_ANY_THREAD : 0,
        .options = options,
        .counters = counters,
        .sink = sink,
    };
    guint before = counters->len;

    alone.inherit = false;
    for (guint i = 0; i < plan->counters->len; i++) {
        struct pt_counter *counter = plan->counters->pdata[i];
        bool last_chance = i + 1 == plan->counters->len && counters->len == before;

        if (!counter->follows_leader)
            end_group(&trial);
        if (request->counting && !request->whole_machine)
            trial.tid = counter->outside_cores ? PT_ANY_THREAD : 0;
        if (counter->optional && !last_chance && pt_active_counters_find(counters, counter->name))
            continue; /* a set shares what is being sampled */

        g_autoptr(pt_error) error = add_counter(&trial, counter);
        if (error && request->counting)
            pt_plan_refuse(plan, counter->name, g_steal_pointer(&error));
        if (error && (!counter->optional || last_chance))
            return g_steal_pointer(&error);
        if (error)
            pt_emit_note(sink, PT_NOTE_INFO, error->remedy, "going on without %s: %s",
                         counter->name, error->cause);
    }
    end_group(&trial);
    return NULL;
}
