/* What the page says of the run as a whole: its quality, its waiting and its threads. */
#include "src/profile/deadlocks.h"
#include "src/profile/elapsed.h"
#include "src/profile/locks.h"
#include "src/profile/programs.h"
#include "src/profile/thread_states.h"
#include "src/profile/waiting.h"
#include "src/report/figures.h"
#include "src/report/head.h"
#include "src/report/html.h"
#include "src/report/names.h"
#include "src/report/programs.h"
#include "src/report/topdown.h"

#define LONGEST_PLAIN_COMMAND 60 /* bytes */

/* Frees @text. */
static json_t *take_string(char *text)
{
    json_t *string = text ? json_string(text) : json_null();

    g_free(text);
    return string;
}

static json_t *describe_quality(const struct pt_profile *profile, const struct pt_filter *filter)
{
    struct pt_quality quality;

    pt_quality_measure(profile, filter, &quality);
    /* json_real gives NULL for NAN. */
    return json_pack("{sf sf sf sf sf sf so?}", "duration", (double)quality.duration, "cpuTime",
                     (double)quality.cpu_time, "samples", (double)quality.samples, "truncated",
                     (double)quality.truncated, "unnamed", (double)quality.unnamed, "lost",
                     (double)quality.lost, "sampledShare",
                     json_real(pt_quality_seen_share(profile, &quality)));
}

static json_t *describe_deadlocks(const struct pt_profile *profile, const struct pt_filter *filter)
{
    g_autoptr(GPtrArray) deadlocks = pt_deadlocks_find(profile, filter);
    json_t *all = json_array();

    for (guint at = 0; at < deadlocks->len; at++) {
        const struct pt_deadlock *deadlock = deadlocks->pdata[at];
        json_t *waits = json_array();

        for (uint32_t i = 0; i < deadlock->count; i++) {
            const struct pt_deadlocked_wait *wait = &deadlock->waits[i];
            g_autofree const char **names = pt_deadlock_stack(profile, wait->context, true);

            json_array_append_new(
                waits, json_pack("[oo]", take_string(pt_deadlock_describe_wait(profile, wait)),
                                 take_string(g_strjoinv(" > ", (char **)names))));
        }
        json_array_append_new(all, json_pack("{so so}", "summary",
                                             take_string(pt_deadlock_describe(deadlock)), "waits",
                                             waits));
    }
    return all;
}

static json_t *describe_states(const struct pt_history *history)
{
    json_t *states = json_array();

    for (enum pt_thread_state state = 0; state < PT_THREAD_STATES; state++) {
        const char *kind = state == PT_THREAD_RUNNING         ? "running"
                           : pt_thread_state_is_queued(state) ? "queued"
                           : pt_thread_state_is_io(state)     ? "io"
                           : state == PT_THREAD_SPINNING || state == PT_THREAD_WAITING ||
                                   state == PT_THREAD_ON_LOCK || state == PT_THREAD_ON_CONDITION
                               ? "contended"
                               : "other";

        if (history->total[state])
            json_array_append_new(states, json_pack("[ssf]", kind, pt_thread_state_name(state),
                                                    (double)history->total[state]));
    }
    return states;
}

/* By id, with null for those that the filter leaves out. */
static json_t *describe_threads(const struct pt_profile *profile, const struct pt_filter *filter)
{
    g_autofree struct pt_history *histories = pt_history_measure(profile, filter);
    json_t *threads = json_array();

    for (uint32_t id = 0; id < pt_profile_count(profile, PT_TABLE_THREADS); id++) {
        uint32_t process_id = pt_profile_thread(profile, id)->process;
        const struct pt_process *process = pt_profile_process(profile, process_id);

        json_array_append_new(threads,
                              !pt_filter_takes_thread(filter, profile, id)
                                  ? json_null()
                                  : json_pack("{sI so sI sI ss so}", "tid",
                                              (json_int_t)pt_profile_thread(profile, id)->tid,
                                              "label", take_string(pt_thread_label(profile, id)),
                                              "process", (json_int_t)process_id, "pid",
                                              (json_int_t)process->pid, "program", process->name,
                                              "states", describe_states(&histories[id])));
    }
    return threads;
}

/* By process id, for the processes that have a thread in the page. A long one has a brief form. */
static json_t *describe_commands(const struct pt_profile *profile, const struct pt_filter *filter)
{
    json_t *commands = json_object();

    for (uint32_t id = 0; id < pt_profile_count(profile, PT_TABLE_THREADS); id++) {
        uint32_t process = pt_profile_thread(profile, id)->process;
        const char *command = pt_profile_process(profile, process)->command;
        g_autofree char *key = g_strdup_printf("%u", process);

        if (!command || !*command || !pt_filter_takes_thread(filter, profile, id) ||
            json_object_get(commands, key))
            continue;

        g_autofree char *brief = strlen(command) > LONGEST_PLAIN_COMMAND
                                     ? pt_process_brief_command(profile, process, "\u2026")
                                     : NULL;
        json_object_set_new(commands, key, json_pack("{ss ss*}", "whole", command, "brief", brief));
    }
    return commands;
}

static json_t *describe_cores(const struct pt_profile *profile, const struct pt_listing *listing)
{
    uint32_t idleness = pt_profile_find_metric(profile, PT_IDLENESS_METRIC);
    struct pt_core_use use;

    if (idleness == PT_NONE)
        return json_null();
    pt_core_use_measure(profile, &listing->filter, listing->whole[idleness].sum, &use);
    return json_pack("{sf sf sf sf sf sf sf}", "usable", use.usable, "work", use.work, "idleness",
                     use.idleness, "queued", use.queued, "io", use.io, "unused", use.unused,
                     "spinning", use.spinning);
}

json_t *pt_html_run(const struct pt_report *report, const struct pt_listing *listing)
{
    const struct pt_profile *profile = report->profile;
    const struct pt_filter *filter = &listing->filter;
    g_autoptr(pt_rows) threads = pt_rows_of_threads(profile, filter);
    json_t *notes = json_array();

    for (uint32_t id = 0; id < pt_profile_count(profile, PT_TABLE_NOTES); id++)
        json_array_append_new(notes, pt_html_note(pt_profile_note(profile, id)));
    return json_pack("{ss so so so so so so so so so so so so?}", "command",
                     pt_profile_find_fact(profile, "command"), "programs",
                     take_string(pt_programs_summary(profile, threads)), "head",
                     take_string(pt_head_text(profile, filter)), "quality",
                     describe_quality(profile, filter), "notes", notes, "deadlocks",
                     describe_deadlocks(profile, filter), "threads",
                     describe_threads(profile, filter), "commands",
                     describe_commands(profile, filter), "cores", describe_cores(profile, listing),
                     "elapsed", take_string(pt_elapsed_explain(profile, filter)), "whyNoLocks",
                     take_string(pt_locks_explain_none(profile, filter)), "notSampled",
                     take_string(pt_report_not_sampled(report, listing, " of CPU time")), "topdown",
                     pt_topdown_json(report, listing));
}
