#include "counters/perf/active_counters.h"

#include <inttypes.h>

#include "counters/events/attr.h"
#include "counters/events/formulas.h"
#include "counters/perf/open_errors.h"
#include "counters/perf/trial_open.h"
#include "src/base/clock.h"
#include "src/base/emit.h"
#include "src/os/system.h"

/* The kernel silently lengthens a clock's period to this, which would falsify every weight. */
#define SHORTEST_CLOCK_PERIOD (10 * PT_MICROSECOND)

#define FEWEST_FREE_COUNTERS 2

void pt_active_counter_choose_rate(struct pt_active_counter *active,
                                   const struct pt_sampler_options *options)
{
    const struct pt_counter *counter = active->counter;
    bool has_own = counter->frequency || counter->period;

    active->period = has_own ? counter->period : options->period;
    active->frequency = active->period ? 0 : has_own ? counter->frequency : options->frequency;
}

static struct pt_error *set_rate(struct pt_active_counter *active,
                                 const struct pt_sampler_options *options, struct pt_sink *sink)
{
    const struct pt_counter *counter = active->counter;
    uint64_t highest = pt_system_highest_rate();

    pt_active_counter_choose_rate(active, options);
    if (!active->frequency && !active->period) {
        active->frequency = MIN(PT_DEFAULT_FREQUENCY, highest);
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

struct negotiation {
    struct pt_trial_group group;
    const struct pt_sampler_options *options;
    GPtrArray *counters;
    struct pt_sink *sink;
};

static bool is_precise(const struct pt_active_counter *active)
{
    const GArray *encodings = active->counter->encodings;

    if (pt_active_counter_is_read(active) || pt_active_counter_is_clock(active))
        return false;
    if (!pt_active_counter_is_hardware(active))
        return true;
    for (guint i = 0; i < encodings->len; i++)
        if (g_array_index(encodings, struct pt_encoding, i).attr.precise_ip < 2)
            return false;
    return active->counter->can_be_precise;
}

static void end_group(struct negotiation *negotiation)
{
    pt_trial_raise_precision(&negotiation->group);
    for (size_t i = 0; i < negotiation->group.size; i++) {
        const struct pt_active_counter *member = negotiation->group.members[i];

        if (member->counter->most_precise && pt_active_counter_is_hardware(member) &&
            !pt_active_counter_is_read(member) && !is_precise(member))
            pt_emit_note(negotiation->sink, PT_NOTE_INFO, NULL,
                         "%s cannot be sampled precisely here, so a sample may land a little late",
                         member->counter->name);
    }
    negotiation->group.size = 0;
}

static struct pt_error *join_group(struct negotiation *negotiation,
                                   struct pt_active_counter *active)
{
    active->leader = negotiation->group.size ? negotiation->group.members[0] : active;

    struct pt_error *error = pt_active_counter_is_read(active)
                                 ? NULL
                                 : set_rate(active, negotiation->options, negotiation->sink);
    return error ?: pt_trial_add(&negotiation->group, active);
}

/* A member that we chose starts a group of its own, rather than keep the others from running. */
static bool must_leave_group(struct negotiation *negotiation,
                             const struct pt_active_counter *active, bool joined)
{
    if (active->leader == active || !active->counter->optional ||
        pt_active_counter_is_read(active) ||
        (joined && pt_trial_fits_beside_watchdog(&negotiation->group)))
        return false;
    negotiation->group.size -= joined;
    return true;
}

static struct pt_error *add_counter(struct negotiation *negotiation, struct pt_counter *counter)
{
    g_autofree struct pt_active_counter *active = g_new0(struct pt_active_counter, 1);

    if (pt_active_counters_find(negotiation->counters, counter->name))
        return pt_error_advise(pt_error_create("%s is already being sampled", counter->name),
                               "drop it first to sample it in another way");
    active->counter = counter;

    struct pt_error *error = join_group(negotiation, active);
    if (must_leave_group(negotiation, active, !error)) {
        pt_error_destroy(error);
        end_group(negotiation);
        error = join_group(negotiation, active);
    }
    if (error)
        return error;
    active->leader->has_followers = active != active->leader;
    g_ptr_array_add(negotiation->counters, g_steal_pointer(&active));
    return NULL;
}

struct pt_error *pt_active_counters_negotiate(struct pt_plan *plan,
                                              const struct pt_sampler_options *options,
                                              const struct pt_request *request, GPtrArray *counters,
                                              struct pt_sink *sink)
{
    struct pt_request alone = *request;
    struct negotiation negotiation = {
        .group = {.request = &alone, .tid = request->whole_machine ? PT_ANY_THREAD : 0},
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
            end_group(&negotiation);
        g_autoptr(pt_error) error = add_counter(&negotiation, counter);
        if (error && (!counter->optional || last_chance))
            return g_steal_pointer(&error);
        if (error)
            pt_emit_note(sink, PT_NOTE_INFO, error->remedy, "going on without %s: %s",
                         counter->name, error->cause);
    }
    end_group(&negotiation);
    return NULL;
}

void pt_active_counters_mark_leaders(const GPtrArray *counters)
{
    for (guint i = 0; i < counters->len; i++) {
        struct pt_active_counter *active = counters->pdata[i];

        active->leader->has_followers = active != active->leader;
    }
}

bool pt_active_counters_can_inherit(const GPtrArray *counters, const struct pt_request *request)
{
    for (guint i = 0; i < counters->len; i++)
        if (pt_active_counter_reads_group(counters->pdata[i]))
            return request->inherits_readings;
    return true;
}

bool pt_active_counters_may_multiplex(const GPtrArray *counters)
{
    guint count = 0;

    for (guint i = 0; i < counters->len; i++)
        count += pt_active_counter_is_hardware(counters->pdata[i]);
    return count > FEWEST_FREE_COUNTERS;
}

bool pt_active_counters_lower_precision(const GPtrArray *counters, struct pt_sink *sink)
{
    bool lowered = false;

    for (guint i = 0; i < counters->len; i++) {
        struct pt_active_counter *active = counters->pdata[i];
        const GArray *encodings = active->counter->encodings;

        if (!active->silent || !active->precision_raised)
            continue;
        for (guint k = 0; k < encodings->len; k++)
            g_array_index(encodings, struct pt_encoding, k).attr.precise_ip = 0;
        active->precision_raised = false;
        active->since = pt_now(); /* its ratios hold only from now on */
        pt_active_counter_announce(active, false, sink);
        pt_emit_note(sink, PT_NOTE_INFO, NULL,
                     "%s is now sampled without precision or data addresses, in case those kept it "
                     "from counting",
                     active->counter->name);
        lowered = true;
    }
    return lowered;
}

static bool needs_cpu(const struct pt_active_counter *active, const struct pt_encoding *encoding)
{
    const struct perf_event_attr *attr = &encoding->attr;
    bool leader_is_everywhere =
        !g_array_index(active->leader->counter->encodings, struct pt_encoding, 0).cpus;

    return encoding->cpus && (leader_is_everywhere ||
                              (pt_attr_is_generic(attr) && !(attr->config >> PERF_PMU_TYPE_SHIFT)));
}

const struct pt_active_counter *pt_active_counters_find_cpu_bound(const GPtrArray *counters)
{
    for (guint i = 0; i < counters->len; i++) {
        const struct pt_active_counter *active = counters->pdata[i];
        const GArray *encodings = active->counter->encodings;

        for (guint k = 0; k < encodings->len; k++)
            if (needs_cpu(active, &g_array_index(encodings, struct pt_encoding, k)))
                return active;
    }
    return NULL;
}

const struct pt_active_counter *pt_active_counters_find_timekeeper(const GPtrArray *counters)
{
    for (guint i = 0; i < counters->len; i++) {
        const struct pt_active_counter *active = counters->pdata[i];

        if (active->counter->tracks_time && !pt_active_counter_is_read(active))
            return active;
    }
    return NULL;
}

struct pt_active_counter *pt_active_counters_find(const GPtrArray *counters, const char *name)
{
    for (guint i = 0; i < counters->len; i++) {
        struct pt_active_counter *active = counters->pdata[i];

        if (g_str_equal(active->counter->name, name))
            return active;
    }
    return NULL;
}

void pt_active_counter_announce(const struct pt_active_counter *active, bool dropped,
                                struct pt_sink *sink)
{
    struct pt_counter_event counter = {
        .counter = active->number,
        .name = active->counter->name,
        .unit = active->counter->unit,
        .frequency = active->frequency,
        .period = active->period,
        .precise = is_precise(active),
        .dropped = dropped,
        .silent = active->silent,
        .counted = active->counted,
        .since = active->since,
    };

    sink->emit(sink, &(struct pt_event){
                         .kind = PT_EVENT_COUNTER,
                         .time = dropped ? pt_now() : 0,
                         .counter = counter,
                     });
}

void pt_active_counter_set_silent(struct pt_active_counter *active, bool silent,
                                  struct pt_sink *sink)
{
    if (active->silent == silent)
        return;
    active->silent = silent;
    pt_active_counter_announce(active, false, sink);
    if (active->warned_of_silence)
        return;
    active->warned_of_silence = true;
    pt_emit_note(sink, PT_NOTE_WARNING,
                 active->counter->precision_named
                     ? "leave out the p modifier, with which some events never count"
                     : "test the counters with: prof-top doctor --check-counters",
                 "%s stayed at zero while the program ran: it never happened, or this CPU does not "
                 "count it. No ratio is derived from it while it is zero",
                 active->counter->name);
}

static bool lacks_operand(const struct pt_plan *plan, const GPtrArray *counters,
                          const char *formula)
{
    for (guint i = 0; i < plan->counters->len; i++) {
        const char *name = ((const struct pt_counter *)plan->counters->pdata[i])->name;

        if (!pt_active_counters_find(counters, name) && strstr(formula, name))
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

void pt_active_counters_announce_ratios(const GPtrArray *counters, uint32_t *next_number,
                                        struct pt_sink *sink)
{
    g_autoptr(GPtrArray) planned = g_ptr_array_new();

    for (guint i = 0; i < counters->len; i++)
        g_ptr_array_add(planned, ((struct pt_active_counter *)counters->pdata[i])->counter);

    g_autoptr(GPtrArray) formulas = pt_formulas_for_counters(planned);
    for (guint i = 0; i < formulas->len; i++)
        announce_formula(formulas->pdata[i], (*next_number)++, sink);
}

void pt_active_counters_announce_plan(const struct pt_plan *plan, const GPtrArray *counters,
                                      uint32_t *next_number, struct pt_sink *sink)
{
    for (guint i = 0; i < plan->formulas->len; i++) {
        const struct pt_planned_formula *formula = plan->formulas->pdata[i];

        if (!lacks_operand(plan, counters, formula->formula))
            announce_formula(formula, (*next_number)++, sink);
    }
    for (guint i = 0; i < plan->notes->len; i++)
        pt_emit_note(sink, PT_NOTE_INFO, NULL, "%s", (const char *)plan->notes->pdata[i]);
}
