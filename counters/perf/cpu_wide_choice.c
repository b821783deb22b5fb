#include "counters/perf/cpu_wide_choice.h"

#include "counters/perf/cpu_wide_events.h"
#include "src/base/clock.h"
#include "src/base/emit.h"
#include "src/bpf/loader.h"

#define WINDOW PT_SECOND
#define FEW_THREADS 24
#define NOTABLE_SHARE 0.1
#define INTERRUPT_COST 2e-6 /* seconds, for one that the filter dismisses */
#define PATIENCE (5 * PT_SECOND)
#define WATCHFUL_TIME (100 * PT_MILLISECOND)
#define REPEATS 2
#define MOST_SEARCHES 8

static bool can_load_filter(void)
{
    g_autoptr(pt_error) error = pt_bpf_probe();

    return !error;
}

void pt_cpu_wide_choice_plan(struct pt_cpu_wide_choice *choice, struct pt_demand *demand)
{
    const struct pt_request *request = choice->events->request;
    enum pt_target_kind target = choice->thread_list->target;

    choice->rate = MAX(demand->rate, 1);
    choice->repeats = 0;
    choice->is_possible = choice->mode != PT_CPU_WIDE_NEVER &&
                          (target == PT_TARGET_PROCESSES || target == PT_TARGET_LAUNCH) &&
                          pt_cpu_wide_suits(choice->events->counters) && can_load_filter();
    demand->may_hand_over = choice->is_possible;
    /* The filter tells neither of switches nor of data. */
    demand->may_be_cpu_wide = choice->is_possible && !choice->lacks_side_band &&
                              !request->context_switches && !request->data_mappings &&
                              !pt_thread_list_awaits_exec(choice->thread_list);
    demand->wants_cpu_wide = choice->mode == PT_CPU_WIDE_ALWAYS;
    if (choice->mode == PT_CPU_WIDE_ALWAYS && !choice->is_possible)
        pt_emit_note(choice->thread_list->sink, PT_NOTE_WARNING,
                     "as root, sample only clocks, cycles and instructions, of a command or of -p",
                     "--cpu-wide always has no effect with these privileges, events and targets");
}

bool pt_cpu_wide_choice_follow(struct pt_cpu_wide_choice *choice)
{
    struct pt_sample_filter *filter = choice->events->filter;
    const GPtrArray *processes = choice->thread_list->processes;
    bool added = false;

    for (guint i = 0; filter && i < processes->len; i++) {
        const struct pt_listed_process *process = processes->pdata[i];

        if (process->gone)
            pt_sample_filter_follow(filter, process->pid, false);
        else if (process->live_count)
            added |= pt_sample_filter_follow(filter, process->pid, true);
    }
    if (added)
        pt_sample_filter_catch_up(filter);
    return added;
}

static void tell(struct pt_cpu_wide_choice *choice, const char *gain)
{
    if (!choice->told && choice->mode != PT_CPU_WIDE_ALWAYS)
        pt_emit_note(choice->thread_list->sink, PT_NOTE_INFO, "to prevent that: --cpu-wide never",
                     "sampling on every CPU, %s. Other processes are interrupted, but not recorded",
                     gain);
    pt_emit_fact(choice->thread_list->sink, "cpu-wide", "used");
    choice->told = true;
}

static void tell_of_failure(const struct pt_cpu_wide_choice *choice, const char *outcome,
                            const struct pt_error *error)
{
    pt_emit_note(choice->thread_list->sink, PT_NOTE_INFO, error->remedy, "%s: %s", outcome,
                 error->cause);
}

bool pt_cpu_wide_choice_attach(struct pt_cpu_wide_choice *choice, struct pt_demand *demand)
{
    struct pt_thread_list *list = choice->thread_list;
    g_autoptr(pt_error) error = pt_cpu_wide_open(choice->events);

    if (error) {
        tell_of_failure(choice, "each thread needs events of its own", error);
        choice->lacks_side_band = true;
        demand->may_be_cpu_wide = false;
        return false;
    }
    list->all_covered = list->newcomers_covered = true;
    /* What a process starts once it is followed has a record, and all else is in /proc by then. */
    for (int search = 0; pt_cpu_wide_choice_follow(choice) && search < MOST_SEARCHES; search++)
        pt_thread_list_search_all(list);
    pt_thread_list_reset_coverage(list, true);
    pt_cpu_wide_use(choice->events, true);
    tell(choice, "because the target has many threads");
    return true;
}

void pt_cpu_wide_choice_observe(struct pt_cpu_wide_choice *choice, const struct pt_event *event)
{
    if (event->kind == PT_EVENT_FORK && event->time > choice->since + WINDOW) {
        choice->since = event->time;
        choice->births = choice->exits = choice->samples = 0;
    }
    choice->births += event->kind == PT_EVENT_FORK;
    choice->exits += event->kind == PT_EVENT_EXIT;
    choice->samples += event->kind == PT_EVENT_SAMPLE;
}

static bool can_hand_over(const struct pt_cpu_wide_choice *choice)
{
    return choice->is_possible && choice->events->arrangement->may_hand_over;
}

bool pt_cpu_wide_choice_is_pending(const struct pt_cpu_wide_choice *choice, uint64_t started_at)
{
    return can_hand_over(choice) &&
           (choice->repeats || (!choice->events->cpu_wide &&
                                pt_now() < MAX(choice->since, started_at) + WATCHFUL_TIME));
}

/* A thread's own event starts a fresh period, so each thread that ends takes half a period of each
 * counter with it. That must be a notable share, and more time than the other CPUs would lose. */
static bool is_worth_it(const struct pt_cpu_wide_choice *choice, uint64_t now)
{
    const struct pt_perf_events *events = choice->events;
    uint64_t ended = MIN(choice->births, choice->exits);
    double missed_samples = (double)ended * events->counters->len / 2;
    double seconds = (double)(now - MIN(choice->since, now)) / PT_SECOND;
    double interrupts = seconds * (double)choice->rate * events->cpus->len;

    return ended >= FEW_THREADS && now < choice->since + 2 * WINDOW &&
           missed_samples >= NOTABLE_SHARE * (double)choice->samples &&
           missed_samples / (double)choice->rate >= interrupts * INTERRUPT_COST;
}

static void hand_over(struct pt_cpu_wide_choice *choice)
{
    g_autoptr(pt_error) error = pt_cpu_wide_open(choice->events);

    if (error) {
        tell_of_failure(choice, "short threads stay unsampled", error);
        choice->is_possible = false;
        return;
    }
    /* The threads' own events go on recording births, so they name whatever was born meanwhile. */
    for (int search = 0; search < MOST_SEARCHES; search++) {
        choice->thread_list->drain(choice->thread_list->context);
        if (!pt_cpu_wide_choice_follow(choice))
            break;
    }
    pt_cpu_wide_use(choice->events, true);
    choice->repeats = REPEATS;
    tell(choice, "to see threads and processes that end between two samples");
}

void pt_cpu_wide_choice_update(struct pt_cpu_wide_choice *choice)
{
    struct pt_perf_events *events = choice->events;
    uint64_t now = pt_now();

    pt_cpu_wide_choice_follow(choice);
    if (!can_hand_over(choice) || !choice->thread_list->live_count ||
        pt_thread_list_awaits_exec(choice->thread_list))
        return;
    if (choice->mode == PT_CPU_WIDE_ALWAYS || is_worth_it(choice, now))
        choice->needed_at = now;

    bool is_needed = choice->needed_at && now < choice->needed_at + PATIENCE;
    if (is_needed && !events->cpu_wide) {
        hand_over(choice);
    } else if (!is_needed && events->cpu_wide) {
        pt_cpu_wide_close(events);
        choice->repeats = REPEATS;
    } else if (choice->repeats) {
        choice->repeats--;
        pt_cpu_wide_use(events, is_needed);
    }
}
