#include "tui/header.h"

#include <inttypes.h>
#include <math.h>

#include "src/profile/programs.h"
#include "src/profile/topdown.h"
#include "tui/columns.h"
#include "tui/item_bar.h"

#define GAP 3
#define ROOMY_COLUMNS 100
#define NARROW_COLUMNS 70
#define LONGEST_TARGET 20

struct pt_short_text pt_header_sampling_rate(const struct pt_metric *metric)
{
    struct pt_short_text rate = {""};

    if (metric->frequency)
        g_snprintf(rate.text, sizeof(rate.text), "%" PRIu64 " Hz", metric->frequency);
    else if (metric->period)
        g_snprintf(rate.text, sizeof(rate.text), "every %s",
                   pt_format_value(metric->unit, metric->period).text);
    return rate;
}

static void add_counts(struct pt_item_bar *bar, const struct pt_screen *screen)
{
    const struct pt_profile *profile = screen->profile;
    g_autofree bool *counted = g_new0(bool, pt_profile_count(profile, PT_TABLE_PROCESSES));
    uint32_t threads = 0, processes = 0;

    for (uint32_t id = 0; id < pt_profile_count(profile, PT_TABLE_THREADS); id++) {
        const struct pt_thread *thread = pt_profile_thread(profile, id);

        if (!thread->tid || thread->state == PT_THREAD_RENAMED ||
            (pt_screen_is_live(screen) && thread->state == PT_THREAD_EXITED))
            continue;
        threads++;
        processes += !counted[thread->process];
        counted[thread->process] = true;
    }
    if (processes > 1)
        pt_item_bar_add(bar, 5, NULL, PT_ROLE_PLAIN, "%u", processes)->suffix = " processes";
    pt_item_bar_add(bar, 4, NULL, PT_ROLE_PLAIN, "%u", threads)->suffix =
        threads == 1 ? " thread" : " threads";
}

static uint32_t choose_process(const struct pt_screen *screen, struct pt_snapshot *snapshot)
{
    if (screen->filter.process != PT_NONE)
        return screen->filter.process;
    if (pt_profile_count(screen->profile, PT_TABLE_PROCESSES) == 1)
        return 0;
    return pt_working_process(screen->profile, pt_snapshot_rows(snapshot, PT_ROWS_OF_THREADS, 0));
}

static void add_target(struct pt_item_bar *bar, const struct pt_screen *screen,
                       struct pt_snapshot *snapshot)
{
    const struct pt_profile *profile = screen->profile;
    const char *target = pt_profile_find_fact(profile, "target");

    if (*target) {
        pt_item_bar_add(bar, 2, NULL, PT_ROLE_STRONG, "%s", target);
    } else if (pt_profile_count(profile, PT_TABLE_PROCESSES)) {
        uint32_t id = choose_process(screen, snapshot);
        const struct pt_process *process = pt_profile_process(profile, id);
        g_autofree char *name = g_utf8_substring(
            process->name, 0, MIN(g_utf8_strlen(process->name, -1), LONGEST_TARGET));

        pt_item_bar_add(bar, 2, NULL, PT_ROLE_STRONG, "%s %u", name, process->pid);
    }
    add_counts(bar, screen);
}

static void add_cpu(struct pt_item_bar *bar, const struct pt_snapshot *snapshot)
{
    const struct pt_quality *quality = &snapshot->quality;
    /* The later measurement is of one process, and others may have other cores. */
    double cpus = pt_profile_count(snapshot->profile, PT_TABLE_PROCESSES) > 1
                      ? g_ascii_strtod(pt_profile_find_fact(snapshot->profile, "cpus"), NULL)
                      : pt_profile_usable_cpus(snapshot->profile);
    struct pt_short_text limit = {""};

    if (cpus > 0)
        g_snprintf(limit.text, sizeof(limit.text), " of %g", cpus);
    if (quality->cpu_time && quality->duration)
        pt_item_bar_add(bar, 3, "CPU ", PT_ROLE_PLAIN, "%.1f%s",
                        (double)quality->cpu_time / quality->duration, limit.text);
}

static void add_idle_cores(struct pt_item_bar *bar, const struct pt_snapshot *snapshot)
{
    uint32_t metric = pt_snapshot_find_metric(snapshot, PT_IDLENESS_METRIC);

    if (metric == PT_NONE || !snapshot->quality.duration)
        return;

    double cores = (double)pt_snapshot_totals(snapshot)[metric].sum / snapshot->quality.duration;
    bool telling = cores >= 0.05;
    pt_item_bar_add(bar, telling ? 3 : 6, "idle cores ~", telling ? PT_ROLE_WARM : PT_ROLE_PLAIN,
                    "%.1f", cores);
}

static void add_event(struct pt_item_bar *bar, const struct pt_screen *screen)
{
    uint32_t weight = pt_screen_weight(screen);
    const struct pt_metric *metric = pt_profile_metric(screen->profile, weight);
    struct pt_short_text rate = pt_header_sampling_rate(metric);

    if (weight != screen->metric)
        pt_item_bar_add(bar, 0, "by ", PT_ROLE_GOOD, "%s",
                        pt_profile_metric(screen->profile, screen->metric)->name);
    pt_item_bar_add(bar, 0, NULL, PT_ROLE_GOOD, "%s%s%s", metric->name, *rate.text ? " " : "",
                    rate.text)
        ->action = PT_ACTION_NEXT_METRIC;
}

/* Draws at the right end, and leaves @pen the rest. */
static void draw_badge(struct pt_pen *pen, enum pt_role role, const char *text)
{
    struct pt_pen badge = *pen;

    pt_pen_right(&badge, role, text);
    pen->end = MAX(pen->x, pen->end - pt_pen_measure(text) - 1);
}

static void draw_badges(const struct pt_screen *screen, struct pt_pen *pen)
{
    if (screen->recording) {
        unsigned seconds = (pt_now() - screen->recording_since) / PT_SECOND;
        g_autofree char *file = g_path_get_basename(screen->recording);
        bool named = pt_pen_measure(file) + 85 < COLS;
        g_autofree char *text = g_strdup_printf("● REC %s%s%02u:%02u", named ? file : "",
                                                named ? " " : "", seconds / 60, seconds % 60);

        draw_badge(pen, PT_ROLE_ALARM, text);
    }
    if (screen->period.paused)
        draw_badge(pen, PT_ROLE_BADGE, " PAUSED ");
}

static void draw_item_bar(struct pt_screen *screen, struct pt_item_bar *bar, struct pt_pen *pen)
{
    pt_pen_take(pen, 1);
    pt_item_bar_draw(bar, pen, GAP);
    pt_screen_add_bar_areas(screen, bar);
}

/* How far trends, lanes and the ends of a range can be off. */
static void add_time_error(struct pt_item_bar *bar, const struct pt_screen *screen,
                           struct pt_snapshot *snapshot)
{
    uint64_t error = MAX(snapshot->quality.longest_merge,
                         screen->period.range.to ? pt_snapshot_longest_cut(snapshot) : 0);

    if (error)
        pt_item_bar_add(bar, 0, "times ~", PT_ROLE_WARNING, "%s",
                        pt_text_duration((double)error).text);
}

void pt_header_draw_target(struct pt_screen *screen, struct pt_snapshot *snapshot, int y)
{
    struct pt_pen pen = pt_pen_at(y);
    struct pt_item_bar bar = {0};
    g_autofree char *period = pt_period_describe(&screen->period);

    draw_badges(screen, &pen);
    add_target(&bar, screen, snapshot);
    add_cpu(&bar, snapshot);
    add_idle_cores(&bar, snapshot);
    if (snapshot->metric_count)
        add_event(&bar, screen);
    pt_item_bar_add(&bar, 1, NULL, PT_ROLE_PLAIN, "%s", period)->action = PT_ACTION_WINDOW;
    add_time_error(&bar, screen, snapshot);
    draw_item_bar(screen, &bar, &pen);
}

/* Rounds down, so that 100% means all. */
static struct pt_item *add_share(struct pt_item_bar *bar, const char *label, double share)
{
    enum pt_role role = share >= 0.5 ? PT_ROLE_WARNING : PT_ROLE_ALARM;

    if (isnan(share))
        return pt_item_bar_add(bar, 0, label, PT_ROLE_FAINT, "-");
    return pt_item_bar_add(bar, 0, label, share >= 0.9 ? PT_ROLE_GOOD : role, "%.0f%%",
                           floor(100 * share + 1e-9));
}

static double share_without(uint64_t part, uint64_t whole)
{
    return whole ? 1 - (double)part / whole : NAN;
}

/* The first ratio, with its trend if there is room. */
static void draw_ratio(struct pt_snapshot *snapshot, struct pt_pen *pen)
{
    for (uint32_t id = 0; id < snapshot->metric_count; id++) {
        const struct pt_metric *metric = pt_profile_metric(snapshot->profile, id);

        if (metric->kind != PT_METRIC_DERIVED || pt_topdown_owns(snapshot->profile, id))
            continue;

        struct pt_short_text value =
            pt_format_value(metric->unit, pt_snapshot_total(snapshot, id).value);
        double trend[PT_TREND_BUCKETS];

        if (!*value.text ||
            pt_pen_measure(metric->name) + 1 + pt_pen_measure(value.text) > pt_pen_room(pen))
            return;
        pt_pen_format(pen, PT_ROLE_LABEL, "%s ", metric->name);
        pt_pen_text(pen, PT_ROLE_STRONG, value.text);
        pt_pen_take(pen, 1);
        if (pt_pen_room(pen) >= PT_TREND_BUCKETS) {
            pt_snapshot_metric_trend(snapshot, id, trend);
            pt_pen_chart(pen, PT_ROLE_TREND, trend, PT_TREND_BUCKETS);
        }
        return;
    }
}

void pt_header_draw_quality(struct pt_screen *screen, struct pt_snapshot *snapshot, int y)
{
    const struct pt_quality *quality = &snapshot->quality;
    struct pt_pen pen = pt_pen_at(y);
    struct pt_item_bar bar = {0};
    double seen = snapshot->metric_count ? pt_quality_seen_share(screen->profile, quality) : NAN;

    add_share(&bar, "sampled ", seen)->suffix =
        isnan(seen) || COLS < ROOMY_COLUMNS ? "" : " of CPU";
    add_share(&bar, COLS < NARROW_COLUMNS ? "whole " : "whole stacks ",
              share_without(quality->truncated, quality->samples));
    add_share(&bar, "named ", share_without(quality->unnamed, quality->samples));
    pt_item_bar_add(&bar, 0, "lost ", quality->lost ? PT_ROLE_ALARM : PT_ROLE_GOOD, "%s",
                    pt_text_count(quality->lost).text);
    if (quality->own_time && quality->duration)
        pt_item_bar_add(&bar, 0, "own cost ", PT_ROLE_PLAIN, "%s",
                        pt_format_share((double)quality->own_time / quality->duration).text);
    else
        pt_item_bar_add(&bar, 0, "own cost ", PT_ROLE_FAINT, "-");
    pt_pen_take(&pen, 1);
    pt_item_bar_draw(&bar, &pen, COLS < ROOMY_COLUMNS ? GAP - 1 : GAP);
    pt_screen_add_click_area(screen, &pen, 0, PT_ACTION_NOTES);
    draw_ratio(snapshot, &pen);
}

static void draw_deadlocked_wait(const struct pt_profile *profile,
                                 const struct pt_deadlocked_wait *wait, int y)
{
    g_autofree char *text = pt_deadlock_describe_wait(profile, wait);
    g_autofree const char **names = pt_deadlock_stack(profile, wait->context, true);
    g_autofree char *stack = g_strjoinv(" › ", (char **)names);
    struct pt_pen pen = pt_pen_at(y), below = pt_pen_at(y + 1);

    pt_pen_format(&pen, PT_ROLE_STRONG, " %s", text);
    pt_pen_text(&below, PT_ROLE_LABEL, "   in ");
    pt_pen_tail(&below, PT_ROLE_PLAIN, stack);
}

int pt_header_draw_deadlock(struct pt_screen *screen, struct pt_snapshot *snapshot, int y, int room)
{
    const GPtrArray *deadlocks = pt_snapshot_deadlocks(snapshot);

    if (!deadlocks->len || room < 1)
        return 0;

    const struct pt_deadlock *first = deadlocks->pdata[0];
    g_autofree char *summary = pt_deadlock_describe(first);
    int shown = (int)MIN(first->count, (uint32_t)(room - 1) / 2);
    struct pt_pen pen = pt_pen_at(y);
    struct pt_item_bar bar = {0};

    pt_item_bar_add(&bar, 0, NULL, PT_ROLE_ALARM, "Deadlock: %s", summary);
    if (deadlocks->len > 1)
        pt_item_bar_add(&bar, 2, NULL, PT_ROLE_ALARM, "%u more", deadlocks->len - 1);
    pt_item_bar_add_button(&bar, 1, (struct pt_button){PT_ACTION_DEADLOCKS, "Details"});
    draw_item_bar(screen, &bar, &pen);
    for (int i = 0; i < shown; i++)
        draw_deadlocked_wait(screen->profile, &first->waits[i], y + 1 + 2 * i);
    return 1 + 2 * shown;
}
