#include "counters/perf/active_counters.h"

#include "counters/events/formulas.h"
#include "src/base/clock.h"
#include "src/base/emit.h"

#define FEWEST_FREE_COUNTERS 2

void pt_active_counter_choose_rate(struct pt_active_counter *active,
                                   const struct pt_sampler_options *options)
{
    const struct pt_counter *counter = active->counter;
    bool has_own = counter->frequency || counter->period;

    active->period = has_own ? counter->period : options->period;
    active->frequency = active->period ? 0 : has_own ? counter->frequency : options->frequency;
}

struct pt_layout pt_active_counter_layout(const struct pt_active_counter *active,
                                          struct perf_event_attr attr)
{
    return (struct pt_layout){
        .attr = attr,
        .counter = active->number,
        .tracks_time = active->counter->tracks_time,
        /* A clock counts on through the kernel time that its samples cannot see. */
        .weigh_by_period = pt_active_counter_is_clock(active),
        .late_period = active->counter->late_period || !(pt_active_counter_is_hardware(active) ||
                                                         pt_active_counter_is_clock(active)),
        .is_ibs =
            active->counter->family == PT_CPU_ZEN || active->counter->family == PT_CPU_EARLY_AMD,
        .only_accesses = active->counter->only_accesses,
    };
}

bool pt_active_counter_is_precise(const struct pt_active_counter *active)
{
    if (pt_active_counter_is_read(active) || pt_active_counter_is_clock(active))
        return false;
    if (!pt_active_counter_is_hardware(active))
        return true;
    for (guint i = 0; i < active->counter->encodings->len; i++)
        if (pt_counter_encoding(active->counter, i)->attr.precise_ip < 2)
            return false;
    return active->counter->can_be_precise;
}

/* The member of @leader's group that reads the others, if any must be read. */
static struct pt_active_counter *first_to_sample(const GPtrArray *counters,
                                                 const struct pt_active_counter *leader)
{
    for (guint i = 0; i < counters->len; i++) {
        struct pt_active_counter *member = counters->pdata[i];

        if (member->leader == leader && !member->is_read)
            return member;
    }
    return NULL;
}

void pt_active_counters_mark_groups(const GPtrArray *counters)
{
    for (guint i = 0; i < counters->len; i++) {
        struct pt_active_counter *active = counters->pdata[i];

        active->leader->has_followers = active != active->leader;
        active->reads_group = false;
    }
    for (guint i = 0; i < counters->len; i++) {
        const struct pt_active_counter *active = counters->pdata[i];
        struct pt_active_counter *reader = active->is_read && !active->counter->auxiliary
                                               ? first_to_sample(counters, active->leader)
                                               : NULL;

        if (reader)
            reader->reads_group = true;
    }
}

bool pt_active_counters_read_groups(const GPtrArray *counters)
{
    for (guint i = 0; i < counters->len; i++)
        if (pt_active_counter_reads_group(counters->pdata[i]))
            return true;
    return false;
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

        if (!active->silent || !active->precision_raised)
            continue;
        for (guint k = 0; k < active->counter->encodings->len; k++)
            pt_counter_encoding(active->counter, k)->attr.precise_ip = 0;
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
        .precise = pt_active_counter_is_precise(active),
        .dropped = dropped,
        .silent = active->silent,
        .counted = active->counted,
        .since = active->since,
    };

    if (active->counter->auxiliary)
        return;
    sink->emit(sink, &(struct pt_event){
                         .kind = PT_EVENT_COUNTER,
                         .time = dropped ? pt_now() : 0,
                         .counter = counter,
                     });
}

void pt_active_counters_announce(const GPtrArray *counters, guint first, struct pt_sink *sink)
{
    for (guint i = first; i < counters->len; i++) {
        const struct pt_active_counter *active = counters->pdata[i];
        const struct pt_active_counter *reader = first_to_sample(counters, active->leader);

        if (active == active->leader && reader)
            pt_active_counter_announce(reader, false, sink);
        if (active != reader)
            pt_active_counter_announce(active, false, sink);
    }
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

void pt_active_counters_announce_ratios(const GPtrArray *counters, uint32_t *next_number,
                                        struct pt_sink *sink)
{
    g_autoptr(GPtrArray) planned = g_ptr_array_new();

    for (guint i = 0; i < counters->len; i++)
        g_ptr_array_add(planned, ((struct pt_active_counter *)counters->pdata[i])->counter);

    g_autoptr(GPtrArray) formulas = pt_formulas_for_counters(planned);
    for (guint i = 0; i < formulas->len; i++)
        pt_formula_announce(formulas->pdata[i], (*next_number)++, 0, sink);
}

void pt_active_counters_announce_plan(const struct pt_plan *plan, const GPtrArray *counters,
                                      uint32_t *next_number, struct pt_sink *sink)
{
    for (guint i = 0; i < plan->formulas->len; i++) {
        const struct pt_planned_formula *formula = plan->formulas->pdata[i];

        if (!lacks_operand(plan, counters, formula->formula))
            pt_formula_announce(formula, (*next_number)++, 0, sink);
    }
    for (guint i = 0; i < plan->notes->len; i++)
        pt_emit_note(sink, PT_NOTE_INFO, NULL, "%s", (const char *)plan->notes->pdata[i]);
}
