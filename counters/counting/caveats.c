#include "counters/counting/caveats.h"

#include <math.h>

#include "counters/perf/open_errors.h"
#include "src/base/clock.h"
#include "src/base/emit.h"
#include "src/os/system.h"

#define SHORTEST_SILENCE (5 * PT_MILLISECOND)
#define REMEDY_COUNTERS "count fewer events, or free a counter: sudo sysctl kernel.nmi_watchdog=0"

void pt_caveats_of_plan(const struct pt_plan *plan, const struct pt_count_layouts *layouts,
                        bool whole_machine, struct pt_sink *sink)
{
    bool lacks_kernel = false;

    for (guint i = 0; i < plan->notes->len; i++)
        pt_emit_note(sink, PT_NOTE_INFO, NULL, "%s", (const char *)plan->notes->pdata[i]);
    for (guint i = 0; i < layouts->counters->len; i++) {
        const struct pt_counter *counter = layouts->counters->pdata[i];

        lacks_kernel |= pt_counter_lacks_kernel(counter);
        if (counter->outside_cores && !whole_machine)
            pt_emit_note(sink, PT_NOTE_INFO, NULL,
                         "%s is counted for the whole machine: its PMU cannot tell programs apart",
                         counter->name);
        if (pt_attr_is_clock(pt_counter_attr(counter)) && whole_machine)
            pt_emit_note(sink, PT_NOTE_INFO, NULL,
                         "%s includes idle time: user-time and system-time are the busy part",
                         counter->name);
    }
    for (guint i = 0; i < plan->refused->len; i++) {
        const struct pt_refused_event *refused = plan->refused->pdata[i];
        bool is_named = strstr(refused->error->cause, refused->name);

        pt_emit_note(sink, PT_NOTE_WARNING, refused->error->remedy, "%s%s%s",
                     is_named ? "" : refused->name,
                     is_named ? "" : " is not counted: ", refused->error->cause);
    }
    if (lacks_kernel)
        pt_emit_note(sink, PT_NOTE_INFO, PT_REMEDY_KERNEL,
                     "events in kernel code are left out: perf_event_paranoid is %ld",
                     pt_system_setting("perf_event_paranoid", 2));
}

const char *pt_count_why_missing(const struct pt_counter *counter, const struct pt_count *count)
{
    if (!isnan(pt_count_estimate(count)))
        return NULL;
    if (count->evicted)
        return "it is pinned, and has stopped for want of a free counter";
    return counter->cores ? "the program stayed on other kinds of core, or no counter was free"
                          : "it never got a counter: too few are free, or the run was too short";
}

void pt_caveats_of_counts(const struct pt_count_layouts *layouts, const struct pt_counts *whole,
                          struct pt_sink *sink)
{
    for (guint i = 0; i < layouts->counters->len; i++) {
        const struct pt_counter *counter = layouts->counters->pdata[i];
        const struct pt_count *count = &whole->of[i];
        const char *reason = pt_count_why_missing(counter, count);

        if (reason)
            pt_emit_note(sink, PT_NOTE_WARNING, REMEDY_COUNTERS, "%s is not counted: %s",
                         counter->name, reason);
        else if (count->running < count->enabled && !counter->cores)
            pt_emit_note(sink, PT_NOTE_INFO, NULL,
                         "events that ran for less than all of the time took turns on the "
                         "counters, and their totals are scaled estimates");
        if (!reason && count->value == 0 && count->running >= SHORTEST_SILENCE &&
            pt_attr_is_hardware(pt_counter_attr(counter)) && !counter->may_stay_zero)
            pt_emit_note(sink, PT_NOTE_WARNING,
                         "test the counters with: prof-top doctor --check-counters",
                         "%s stayed at zero while the program ran: it never happened, or this CPU "
                         "does not count it",
                         counter->name);
    }
}
