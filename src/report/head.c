#include "src/report/head.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "src/base/int_map.h"
#include "src/profile/advice.h"
#include "src/profile/deadlocks.h"
#include "src/profile/derived.h"
#include "src/profile/locks.h"
#include "src/profile/rows.h"
#include "src/profile/topdown.h"
#include "src/profile/totals.h"
#include "src/report/names.h"
#include "src/report/programs.h"
#include "src/report/topdown.h"

#define LABEL_WIDTH 9
#define LINE_WIDTH 80

static void add_line(GString *head, const char *label, const char *text)
{
    g_string_append_printf(head, "%-*s%s\n", LABEL_WIDTH, label, text);
}

void pt_paragraph_append(GString *head, const char *label, const char *text)
{
    const size_t room = LINE_WIDTH - LABEL_WIDTH;

    for (const char *gap; strlen(text) > room && (gap = memrchr(text, ' ', room + 1));
         text = gap + 1) {
        g_autofree char *line = g_strndup(text, gap - text);

        add_line(head, label, line);
        label = "";
    }
    add_line(head, label, text);
}

void pt_note_append(GString *text, const struct pt_note *note)
{
    pt_paragraph_append(text, note->level == PT_NOTE_WARNING ? "Warning" : "Note", note->text);
    /* A remedy is not wrapped, so that its command can be copied. */
    if (note->remedy && *note->remedy)
        add_line(text, "  Remedy", note->remedy);
}

/* Rounds down, so that only all of it reads as 100%. */
static void add_share(GString *text, const char *before, double share, const char *after)
{
    g_string_append_printf(text, "%s%.*f%%%s", before, share < 1, floor(1000 * share + 1e-9) / 10,
                           after);
}

static char *describe_trust(const struct pt_profile *profile, const struct pt_quality *quality)
{
    GString *text = g_string_new(NULL);
    double seen = pt_quality_seen_share(profile, quality);
    double samples = quality->samples;

    if (!isnan(seen))
        add_share(text, "sampled ", seen, " of CPU, ");
    else
        g_string_append(text, "sampled share of CPU unknown, ");
    if (quality->samples) {
        add_share(text, "whole stacks ", (samples - quality->truncated) / samples, ", ");
        add_share(text, "named ", (samples - quality->unnamed) / samples, ", ");
    }
    g_string_append_printf(text, "lost %" PRIu64, quality->lost);
    return g_string_free(text, false);
}

static void add_command(GString *head, const struct pt_profile *profile)
{
    const char *command = pt_profile_find_fact(profile, "command");

    if (!*command && pt_profile_count(profile, PT_TABLE_PROCESSES))
        command = pt_profile_process(profile, 0)->name;
    if (*command)
        add_line(head, "Command", command);
}

static bool has_event_samples(const struct pt_profile *profile, const struct pt_cell *cells,
                              uint32_t width)
{
    for (uint32_t id = 0; id < width; id++) {
        if (cells[id].samples && pt_profile_metric(profile, id)->kind == PT_METRIC_EVENT)
            return true;
    }
    return false;
}

/* Threads that only waited have values, but no samples. One that was renamed counts once. *only
 * becomes the row that has all samples, or PT_NONE. */
static uint32_t count_sampled(const struct pt_profile *profile, const struct pt_rows *threads,
                              uint32_t *only)
{
    struct pt_int_map counted = {0};
    uint32_t count = 0, rows = 0;

    for (const struct pt_row *row = threads->rows; row < threads->rows + threads->count; row++) {
        const struct pt_thread *thread = pt_profile_thread(profile, row->id);

        if (!has_event_samples(profile, row->self, threads->width))
            continue;
        *only = rows++ ? PT_NONE : row->id;
        count +=
            pt_int_map_intern(&counted, pt_int_pair(thread->process, thread->tid), rows) == rows;
    }
    pt_int_map_clear(&counted);
    return count;
}

static void add_extent(GString *head, const struct pt_profile *profile,
                       const struct pt_filter *filter, const struct pt_quality *quality,
                       const struct pt_rows *threads)
{
    g_autoptr(GString) text = g_string_new(pt_text_duration(quality->duration).text);
    uint64_t start = pt_profile_start(profile);
    uint32_t only = PT_NONE, count = count_sampled(profile, threads, &only);

    if (filter->from > start)
        g_string_append_printf(text, " from %s", pt_text_duration(filter->from - start).text);
    if (quality->cpu_time)
        g_string_append_printf(text, ", %s of CPU", pt_text_duration(quality->cpu_time).text);
    g_string_append_printf(text, ", %" PRIu64 " sample%s in ", quality->samples,
                           quality->samples == 1 ? "" : "s");
    if (only != PT_NONE) {
        g_autofree char *label = pt_thread_label(profile, only);

        g_string_append(text, label);
    } else {
        g_string_append_printf(text, "%u thread%s", count, count == 1 ? "" : "s");
    }
    add_line(head, "Duration", text->str);

    g_autofree char *programs = pt_programs_summary(profile, threads);
    if (programs)
        add_line(head, "Programs", programs);
}

static double seconds_into(const struct pt_profile *profile, uint64_t time)
{
    return (double)(time - MIN(time, pt_profile_start(profile))) / PT_SECOND;
}

static void add_metric(GString *head, const struct pt_profile *profile, uint32_t id,
                       const struct pt_cell *whole, const struct pt_quality *quality)
{
    const struct pt_metric *metric = pt_profile_metric(profile, id);
    struct pt_total total = pt_total_of(profile, quality, whole, id);
    struct pt_short_text figure = pt_value_text(metric->unit, total.value);
    g_autoptr(GString) text = g_string_new(NULL);
    uint64_t enabled = quality->counters[id].enabled, running = quality->counters[id].running;
    g_autofree char *blank = *figure.text ? NULL : pt_metric_why_blank(profile, id, whole);

    g_string_printf(text, "%s: %s%s", metric->name,
                    total.basis == PT_TOTAL_AT_LEAST ? "at least " : "",
                    metric->silent ? "never counted" : blank ?: figure.text);
    if (total.counted)
        add_share(text, " counted, ", 1 - (double)total.not_sampled / total.value, " in samples");
    if (*metric->formula)
        g_string_append_printf(text, " (%s)%s", metric->formula,
                               !*figure.text                     ? ""
                               : total.basis == PT_TOTAL_COUNTED ? ", from the counts"
                                                                 : ", from the samples");
    else if (metric->frequency)
        g_string_append_printf(text, ", sampled at %" PRIu64 " Hz", metric->frequency);
    else if (metric->period)
        g_string_append_printf(text, ", sampled every %" PRIu64, metric->period);
    else if (metric->kind == PT_METRIC_EVENT && !pt_metric_takes_samples(profile, id))
        g_string_append(text, ", read at another event's samples");
    else if (total.value > 0 && pt_locks_are_estimated(profile, id))
        g_string_append(text, ", estimated");
    if (enabled && !running)
        g_string_append(text, ", never ran");
    else if (running < enabled - enabled / 1000)
        add_share(text, ", multiplexed: ran ", (double)running / enabled, " of the time, scaled");
    if (quality->counters[id].throttled)
        g_string_append_printf(text, ", throttled %" PRIu64 " time%s",
                               quality->counters[id].throttled,
                               quality->counters[id].throttled == 1 ? "" : "s");
    if (metric->since)
        g_string_append_printf(text, ", added at %.2f s", seconds_into(profile, metric->since));
    if (metric->until)
        g_string_append_printf(text, ", dropped at %.2f s", seconds_into(profile, metric->until));
    else if (metric->dropped)
        g_string_append(text, ", dropped before the end");
    pt_paragraph_append(head, head->len ? "" : "Metrics", text->str);
}

static void add_deadlock(GString *head, const struct pt_profile *profile,
                         const struct pt_deadlock *deadlock)
{
    g_autofree char *summary = pt_deadlock_describe(deadlock);
    g_autofree char *title =
        g_strdup_printf("%s, seen from %.2f s on", summary, seconds_into(profile, deadlock->since));

    add_line(head, "Deadlock", title);
    for (uint32_t i = 0; i < deadlock->count; i++) {
        g_autofree char *wait = pt_deadlock_describe_wait(profile, &deadlock->waits[i]);
        g_autofree const char **names =
            pt_deadlock_stack(profile, deadlock->waits[i].context, false);
        g_autofree char *stack = g_strjoinv(" > ", (char **)names);

        add_line(head, "  Thread", wait);
        pt_paragraph_append(head, "  Stack", stack);
    }
}

/* Agents add their metrics in case they are needed. */
static bool is_worth_a_line(const struct pt_profile *profile, uint32_t id, uint32_t ranking,
                            const struct pt_cell *whole)
{
    enum pt_metric_kind kind = pt_profile_metric(profile, id)->kind;

    if (kind == PT_METRIC_AGENT)
        return ranking == PT_NONE || id == ranking || whole[id].sum;
    return kind != PT_METRIC_SAMPLES &&
           !(pt_is_derived(profile, id) && pt_topdown_owns(profile, id));
}

static char *describe_caveats(const struct pt_profile *profile, const struct pt_quality *quality,
                              const struct pt_cell *whole, uint32_t ranking, bool hides_glue)
{
    uint32_t width = pt_profile_count(profile, PT_TABLE_METRICS);
    g_autofree char *trust = describe_trust(profile, quality);
    GString *text = g_string_new(NULL);

    for (uint32_t id = 0; id < width; id++)
        if (is_worth_a_line(profile, id, ranking, whole))
            add_metric(text, profile, id, whole, quality);
    add_line(text, "Quality", trust);
    for (uint32_t id = 0; id < pt_profile_count(profile, PT_TABLE_NOTES); id++) {
        const struct pt_note *note = pt_profile_note(profile, id);

        if (hides_glue && strstr(note->remedy, "--hide-glue"))
            continue;
        if (ranking == PT_NONE || pt_note_applies(profile, note, ranking, whole, width))
            pt_note_append(text, note);
    }
    return g_string_free(text, false);
}

struct pt_head pt_head_of(const struct pt_profile *profile, const struct pt_filter *filter,
                          uint32_t metric)
{
    g_autoptr(pt_rows) threads = pt_rows_of_threads(profile, filter);
    g_autoptr(GPtrArray) deadlocks = pt_deadlocks_find(profile, filter);
    struct pt_cell whole[PT_MAX_METRICS] = {0};
    struct pt_quality quality;
    GString *head = g_string_new(NULL);

    pt_quality_measure(profile, filter, &quality);
    for (uint32_t at = 0; at < threads->count; at++)
        pt_cells_add(whole, threads->rows[at].total, threads->width);

    g_auto(GStrv) topdown = pt_topdown_lines(profile, &quality, whole);

    add_command(head, profile);
    add_extent(head, profile, filter, &quality, threads);
    for (uint32_t i = 0; i < deadlocks->len; i++)
        add_deadlock(head, profile, deadlocks->pdata[i]);
    for (char **line = topdown; line && *line; line++)
        pt_paragraph_append(head, line == topdown ? "Top-down" : "", *line);
    return (struct pt_head){g_string_free(head, false),
                            describe_caveats(profile, &quality, whole, metric, filter->hide_glue)};
}

void pt_head_clear(struct pt_head *head)
{
    g_free(head->opening);
    g_free(head->caveats);
}

char *pt_head_text(const struct pt_profile *profile, const struct pt_filter *filter)
{
    g_auto(pt_head) head = pt_head_of(profile, filter, PT_NONE);

    return g_strconcat(head.opening, head.caveats, NULL);
}
