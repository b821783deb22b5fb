#include "src/report/timeline.h"

#include "src/profile/derived.h"
#include "src/profile/wait_rows.h"
#include "src/profile/waiting.h"
#include "src/report/json.h"
#include "src/report/names.h"

#define ROWS_PER_SCAN 1000000

struct row_scan {
    const struct pt_timeline *timeline;
    struct pt_wait_metrics waits;
    uint32_t metric; /* of the rows; "samples" counts those of metric 0 */
    bool counts_samples;
    bool *chosen;     /* by node */
    uint64_t *counts; /* by thread */
    struct pt_track *tracks;
    uint32_t first_thread; /* of those tracks */
    uint32_t end_thread;
};

struct pt_timeline *pt_timeline_create(const struct pt_report *report)
{
    static const struct pt_metric none = {.name = "samples"};
    const struct pt_profile *profile = report->profile;
    uint32_t functions = pt_profile_count(profile, PT_TABLE_FUNCTIONS);
    struct pt_timeline *timeline = g_new(struct pt_timeline, 1);

    *timeline = (struct pt_timeline){
        .report = report,
        .metric = pt_profile_count(profile, PT_TABLE_METRICS)
                      ? pt_profile_metric(profile, report->options->metric)
                      : &none,
        .nodes = g_new0(uint32_t, pt_profile_count(profile, PT_TABLE_CONTEXTS)),
        .names = g_new0(char *, functions + 1),
        .stack = g_array_new(false, false, sizeof(uint32_t))};
    timeline->tree = pt_tree_create_placing(profile, &report->options->filter, timeline->nodes);
    for (uint32_t id = 0; id < functions; id++)
        timeline->names[id] = pt_json_quote(report->labels[id]);
    return timeline;
}

void pt_timeline_destroy(struct pt_timeline *timeline)
{
    pt_tree_destroy(timeline->tree);
    g_free(timeline->nodes);
    g_strfreev(timeline->names);
    g_array_unref(timeline->stack);
    g_free(timeline);
}

uint32_t pt_timeline_stack(struct pt_timeline *timeline, uint32_t node, const uint32_t **nodes)
{
    const struct pt_node *all = timeline->tree->nodes;
    uint32_t depth = 1;

    for (uint32_t above = all[node].parent; node && above; above = all[above].parent)
        depth++;
    g_array_set_size(timeline->stack, depth);
    for (uint32_t at = depth; at--; node = all[node].parent)
        g_array_index(timeline->stack, uint32_t, at) = node;
    *nodes = &g_array_index(timeline->stack, uint32_t, 0);
    return depth;
}

uint64_t pt_timeline_interval(const struct pt_timeline *timeline)
{
    const struct pt_metric *metric = timeline->metric;

    if (metric->kind == PT_METRIC_SAMPLES)
        metric = pt_profile_metric(timeline->report->profile, 0);
    if (metric->frequency)
        return MAX(PT_SECOND / metric->frequency, 1);
    return metric->period && metric->unit == PT_UNIT_NANOSECONDS ? metric->period : PT_MILLISECOND;
}

/* What is read over an interval belongs to the frames that both of its ends share. */
static uint32_t node_of(const struct row_scan *scan, const struct pt_sample *row)
{
    const struct pt_timeline *timeline = scan->timeline;
    uint32_t node = timeline->nodes[row->context];

    return pt_metric_is_of_intervals(timeline->report->profile, row->metric)
               ? pt_tree_common_ancestor(timeline->tree, timeline->nodes[row->other_context], node)
               : node;
}

/* PT_LANES for a row that is left out. */
static enum pt_lane lane_of(const struct row_scan *scan, const struct pt_sample *row)
{
    if (!scan->chosen[node_of(scan, row)])
        return PT_LANES;
    if (row->metric == scan->metric)
        return row->value || scan->counts_samples ? PT_LANE_METRIC : PT_LANES;
    return row->metric == scan->waits.off_cpu || row->metric == scan->waits.run_queue
               ? PT_LANE_WAITS
               : PT_LANES;
}

static void count_rows(void *user, const struct pt_sample *rows, size_t count)
{
    struct row_scan *scan = user;

    for (const struct pt_sample *row = rows; row < rows + count; row++)
        scan->counts[row->thread] += lane_of(scan, row) != PT_LANES;
}

static void collect_rows(void *user, const struct pt_sample *rows, size_t count)
{
    struct row_scan *scan = user;
    uint64_t start = pt_profile_start(scan->timeline->report->profile);

    for (const struct pt_sample *row = rows; row < rows + count; row++) {
        if (row->thread < scan->first_thread || row->thread >= scan->end_thread)
            continue;

        enum pt_lane lane = lane_of(scan, row);
        uint64_t end = row->time - MIN(start, row->time);
        struct pt_timed_stack span = {end - MIN(row->length, end), end,
                                      lane == PT_LANE_METRIC && scan->counts_samples ? row->count
                                                                                     : row->value,
                                      node_of(scan, row)};

        if (lane != PT_LANES)
            g_array_append_val(scan->tracks[row->thread - scan->first_thread].lanes[lane], span);
    }
}

static int compare_spans(const void *left, const void *right)
{
    const struct pt_timed_stack *a = left, *b = right;

    if (a->begin != b->begin)
        return a->begin < b->begin ? -1 : 1;
    return (a->end > b->end) - (a->end < b->end);
}

/* Each span lasts as long as its value. A sample stands for the time before it, and rows that share
 * a stretch follow one another in it. A gap of under half a sample is only the timer's jitter. */
static void lay_out_by_value(GArray *lane)
{
    uint64_t taken = 0;

    for (guint at = 0; at < lane->len; at++) {
        struct pt_timed_stack *span = &g_array_index(lane, struct pt_timed_stack, at);
        uint64_t jitter = span->begin == span->end ? span->value / 2 : 0;
        uint64_t begin = MIN(span->begin, span->end - MIN(span->value, span->end));

        span->begin = begin > taken + jitter ? begin : taken;
        span->end = taken = span->begin + span->value;
    }
}

/* Where values are not the thread's own time, a sample reaches back by about @interval at most, and
 * rows that share a stretch divide it by their values. */
static void lay_out_by_time(GArray *lane, uint64_t interval)
{
    struct pt_timed_stack *spans = (struct pt_timed_stack *)lane->data;
    uint64_t taken = 0;

    for (guint first = 0, next = 0; first < lane->len; first = next) {
        uint64_t end = MAX(spans[first].end, taken), begin = MAX(spans[first].begin, taken);
        double sum = 0, so_far = 0;

        if (spans[first].begin == spans[first].end)
            begin = end - taken > interval + interval / 2 ? end - interval : taken;
        while (next < lane->len && !compare_spans(&spans[first], &spans[next]))
            sum += (double)spans[next++].value;
        taken = begin;
        for (struct pt_timed_stack *span = spans + first; span < spans + next; span++) {
            so_far += (double)span->value;
            span->begin = taken;
            span->end = taken =
                so_far < sum ? begin + (uint64_t)((double)(end - begin) * so_far / sum) : end;
        }
    }
}

static bool is_own_time(const struct pt_metric *metric)
{
    return metric->unit == PT_UNIT_NANOSECONDS &&
           !g_str_equal(metric->name, PT_LOCK_BLAME_METRIC) &&
           !g_str_equal(metric->name, PT_IDLENESS_METRIC);
}

static void visit_track(struct pt_timeline *timeline, struct pt_track *track, pt_track_fn *visit,
                        void *user)
{
    const struct pt_profile *profile = timeline->report->profile;
    g_autofree char *label = pt_thread_label(profile, track->thread);
    bool is_one_thread = pt_profile_thread(profile, track->thread)->tid;

    for (int lane = 0; lane < PT_LANES; lane++) {
        g_array_sort(track->lanes[lane], compare_spans);
        if (is_one_thread && (lane == PT_LANE_WAITS || is_own_time(timeline->metric)))
            lay_out_by_value(track->lanes[lane]);
        else
            lay_out_by_time(track->lanes[lane], pt_timeline_interval(timeline));
    }
    track->label = label;
    visit(timeline, track, user);
}

static void visit_batch(struct pt_timeline *timeline, struct row_scan *scan, pt_track_fn *visit,
                        void *user)
{
    const struct pt_report *report = timeline->report;
    uint32_t count = scan->end_thread - scan->first_thread;
    g_autofree struct pt_track *tracks = g_new0(struct pt_track, count);

    for (uint32_t at = 0; at < count; at++) {
        tracks[at].thread = scan->first_thread + at;
        for (int lane = 0; lane < PT_LANES; lane++)
            tracks[at].lanes[lane] = g_array_new(false, false, sizeof(struct pt_timed_stack));
    }
    scan->tracks = tracks;
    pt_filter_scan(&report->options->filter, report->profile, PT_LOG_SAMPLES, collect_rows, scan);
    scan->tracks = NULL;
    for (uint32_t at = 0; at < count; at++) {
        if (scan->counts[tracks[at].thread] && !ferror(report->out))
            visit_track(timeline, &tracks[at], visit, user);
        for (int lane = 0; lane < PT_LANES; lane++)
            g_array_unref(tracks[at].lanes[lane]);
    }
}

void pt_timeline_each_track(struct pt_timeline *timeline, pt_track_fn *visit, void *user)
{
    const struct pt_report *report = timeline->report;
    uint32_t threads = pt_profile_count(report->profile, PT_TABLE_THREADS);
    uint32_t metric = report->options->metric;
    g_autofree uint64_t *counts = g_new0(uint64_t, threads);
    g_autofree bool *chosen = pt_nodes_choose(timeline->tree, report->chosen);
    bool counts_samples = timeline->metric->kind == PT_METRIC_SAMPLES;
    struct row_scan scan = {timeline,
                            pt_wait_metrics_find(report->profile),
                            counts_samples ? 0 : metric,
                            counts_samples,
                            chosen,
                            .counts = counts};

    if (metric == scan.waits.wall || metric == scan.waits.path || metric == scan.waits.off_cpu ||
        metric == scan.waits.run_queue)
        scan.waits.off_cpu = scan.waits.run_queue = PT_NONE;
    pt_filter_scan(&report->options->filter, report->profile, PT_LOG_SAMPLES, count_rows, &scan);
    while (scan.end_thread < threads && !ferror(report->out)) {
        uint64_t rows = 0;

        scan.first_thread = scan.end_thread;
        while (scan.end_thread < threads && rows < ROWS_PER_SCAN)
            rows += counts[scan.end_thread++];
        visit_batch(timeline, &scan, visit, user);
    }
}
