#include "src/report/diff.h"

#include <errno.h>
#include <math.h>
#include <string.h>

#include "src/profile/totals.h"
#include "src/report/grid.h"
#include "src/report/head.h"
#include "src/report/matching.h"
#include "src/report/names.h"
#include "src/report/noise.h"
#include "src/report/writer.h"

enum diff_verdict {
    NOISE,
    SCALED,
    CHANGED,
    VERDICTS
};

static const char *const verdict_names[] = {"noise", "scaled", "changed"};

struct comparison {
    const struct pt_diff_side *sides[PT_SIDES];
    const struct pt_diff_options *options;
    uint32_t metric_ids[PT_SIDES];
    const struct pt_metric *metrics[PT_SIDES];
    struct pt_cell wholes[PT_SIDES];
    GArray *matches;
    uint32_t compared; /* rows with a sample on either side */
    uint32_t moved;    /* those whose value moved by more than noise */
    uint32_t verdicts[VERDICTS];
    FILE *out;
};

/* Precision changes where a sample lands, but not what is counted. The caller frees the result. */
static char *without_precision(const char *name)
{
    const char *colon = strrchr(name, ':');

    return colon && !colon[1 + strspn(colon + 1, "pP")] ? g_strndup(name, colon - name)
                                                        : g_strdup(name);
}

/* @name, or else what @profile calls the same event. */
static const char *counterpart(const struct pt_profile *profile, const char *name)
{
    if (!name || pt_profile_find_metric(profile, name) != PT_NONE)
        return name;

    g_autofree char *wanted = without_precision(name);
    for (uint32_t id = 0; id < pt_profile_count(profile, PT_TABLE_METRICS); id++) {
        g_autofree char *known = without_precision(pt_profile_metric(profile, id)->name);

        if (g_str_equal(known, wanted))
            return pt_profile_metric(profile, id)->name;
    }
    return name;
}

static struct pt_error *find_metrics(struct comparison *comparison)
{
    const char *name = comparison->options->metric;

    for (int side = 0; side < PT_SIDES; side++) {
        const struct pt_profile *profile = comparison->sides[side]->profile;
        g_autofree char *label = pt_text_printable(comparison->sides[side]->label);
        uint32_t *id = &comparison->metric_ids[side];
        g_autoptr(pt_error) missing =
            pt_report_find_metric(profile, counterpart(profile, name), id);

        if (!pt_profile_count(profile, PT_TABLE_METRICS))
            return pt_error_create("%s holds no events to compare", label);
        if (missing)
            return pt_error_advise(pt_error_create("%s has no metric named '%s'", label, name),
                                   "record both with the same -e, or with --metric %s",
                                   missing->remedy);
        if (pt_is_derived(profile, *id))
            return pt_error_as_usage(pt_error_advise(
                pt_error_create("'%s' is a derived metric, which has no sums to compare", name),
                "compare the metrics that it is made of: %s",
                pt_profile_metric(profile, *id)->formula));
        comparison->metrics[side] = pt_profile_metric(profile, *id);
        name = comparison->metrics[side]->name;
    }
    return NULL;
}

static bool is_exact(const struct pt_metric *metric)
{
    return metric->period == 1 || !strcmp(metric->name, PT_CALLS_METRIC);
}

static double change_of(const struct pt_cell cells[PT_SIDES])
{
    return (double)cells[PT_AFTER].sum - (double)cells[PT_BEFORE].sum;
}

static double share_of(const struct comparison *comparison, const struct pt_cell *cells, int side)
{
    return cells[side].sum ? (double)cells[side].sum / comparison->wholes[side].sum : 0;
}

/* What one sample stood for: in this row, else in this run, else in the other run. */
static double weight_of(const struct comparison *comparison, const struct pt_cell *cells, int side)
{
    const struct pt_cell *cell = cells[side].sum                ? &cells[side]
                                 : comparison->wholes[side].sum ? &comparison->wholes[side]
                                                                : &cells[!side];

    return (double)cell->sum / MAX(cell->samples, 1);
}

/* Samples of unlike values vary as much as fewer and heavier ones that are alike. */
static struct pt_sampled_amount estimate_of(const struct comparison *comparison,
                                            const struct pt_match *match, int side)
{
    const struct pt_cell *cell = &match->cells[side];

    if (!match->squares[side])
        return (struct pt_sampled_amount){(double)cell->samples,
                                          weight_of(comparison, match->cells, side)};

    double weight = match->squares[side] / (double)cell->sum;
    return (struct pt_sampled_amount){(double)cell->sum / weight, weight};
}

/* The chance that sampling alone would move a row's value, or its share, as far as it moved. */
static double chance_of(const struct comparison *comparison, const struct pt_match *match,
                        bool as_share)
{
    struct pt_sampled_amount estimates[PT_SIDES];

    if (is_exact(comparison->metrics[PT_BEFORE]) && is_exact(comparison->metrics[PT_AFTER]))
        return change_of(match->cells) == 0;
    for (int side = 0; side < PT_SIDES; side++) {
        double scale = as_share ? comparison->wholes[side].sum : 1;

        if (scale == 0)
            return 0;
        estimates[side] = estimate_of(comparison, match, side);
        estimates[side].weight /= scale;
    }
    return pt_noise_chance(estimates[PT_BEFORE], estimates[PT_AFTER]);
}

static bool has_moved(const struct comparison *comparison, const struct pt_match *match)
{
    return chance_of(comparison, match, false) * comparison->compared < PT_FALSE_ALARM_RATE;
}

static enum diff_verdict judge(const struct comparison *comparison, const struct pt_match *match)
{
    double whole_change = change_of(comparison->wholes);

    if (!has_moved(comparison, match))
        return NOISE;
    /* A row that holds most of the change is its cause, even if its share has no room to move. */
    if (whole_change == 0 ||
        (change_of(match->cells) / whole_change > 0.9 && !comparison->options->by_total))
        return CHANGED;
    return chance_of(comparison, match, true) * comparison->moved < PT_FALSE_ALARM_RATE ? CHANGED
                                                                                        : SCALED;
}

static int compare_matches(const void *left, const void *right)
{
    const struct pt_match *a = left, *b = right;
    double gap = fabs(change_of(b->cells)) - fabs(change_of(a->cells));

    return gap != 0 ? (gap > 0) - (gap < 0) : strcmp(a->label, b->label);
}

static struct pt_short_text relative_change(const struct pt_cell *cells)
{
    struct pt_short_text result = {"new"};

    if (cells[PT_BEFORE].sum && !cells[PT_AFTER].sum)
        return (struct pt_short_text){"gone"};
    if (cells[PT_BEFORE].sum || !cells[PT_AFTER].sum)
        snprintf(result.text, sizeof(result.text), "%+.0f%%",
                 100 * change_of(cells) / MAX(cells[PT_BEFORE].sum, 1));
    return result;
}

static void add_row(struct pt_grid *grid, const struct comparison *comparison,
                    const struct pt_match *match, enum diff_verdict verdict)
{
    enum pt_unit unit = comparison->metrics[PT_BEFORE]->unit;
    const struct pt_cell *cells = match->cells;
    double change = change_of(cells);

    pt_grid_printf(grid, "%s%s", change > 0 ? "+" : "", pt_value_text(unit, change).text);
    pt_grid_cell(grid, relative_change(cells).text);
    for (int side = 0; side < PT_SIDES; side++)
        pt_grid_cell(grid, pt_value_text(unit, cells[side].sum).text);
    pt_grid_printf(grid, "%.1f%%", 100 * share_of(comparison, cells, PT_AFTER));
    pt_grid_printf(
        grid, "%+.1f",
        100 * (share_of(comparison, cells, PT_AFTER) - share_of(comparison, cells, PT_BEFORE)));
    pt_grid_cell(grid, verdict_names[verdict]);
    pt_grid_cell(grid, match->module);
    pt_grid_cell(grid, match->label);
}

static void write_table(struct comparison *comparison, const char *title, int direction)
{
    g_autoptr(pt_grid) grid = pt_grid_create();
    uint32_t limit = comparison->options->limit, count = 0;

    pt_grid_columns(grid, PT_ALIGN_RIGHT, "Change", "By", "Before", "After", "Share", "Points");
    pt_grid_columns(grid, PT_ALIGN_LEFT, "Verdict", "Module", "Function");
    for (guint at = 0; at < comparison->matches->len; at++) {
        const struct pt_match *match = &g_array_index(comparison->matches, struct pt_match, at);

        if (change_of(match->cells) * direction <= 0)
            continue;

        enum diff_verdict verdict = judge(comparison, match);

        comparison->verdicts[verdict]++;
        if (++count <= limit || !limit)
            add_row(grid, comparison, match, verdict);
    }
    if (!count)
        return;
    fprintf(comparison->out, "\n%s", title);
    if (pt_rows_shown(count, limit) < count)
        fprintf(comparison->out, ", the first %u of %u", limit, count);
    fputs(":\n", comparison->out);
    pt_grid_write(grid, comparison->out);
}

static void write_side(const struct comparison *comparison, int side)
{
    const struct pt_diff_side *run = comparison->sides[side];
    g_autofree char *label = pt_text_printable(run->label);
    g_autofree char *head = pt_head_text(run->profile, &run->filter);

    fprintf(comparison->out, "%-9s%s\n%s\n", side == PT_BEFORE ? "Before" : "After", label, head);
}

/* Counts are compared only with counts. */
static void write_wholes(const struct comparison *comparison)
{
    const struct pt_metric *metric = comparison->metrics[PT_BEFORE];
    struct pt_cell counts[PT_SIDES] = {0};
    uint64_t gaps[PT_SIDES];
    bool counted = true;

    for (int side = 0; side < PT_SIDES; side++) {
        const struct pt_diff_side *run = comparison->sides[side];
        uint32_t id = comparison->metric_ids[side];
        struct pt_cell whole[PT_MAX_METRICS] = {0};
        struct pt_quality quality;

        whole[id] = comparison->wholes[side];
        pt_quality_measure(run->profile, &run->filter, &quality);

        struct pt_total total = pt_total_of(run->profile, &quality, whole, id);
        counted &= total.basis == PT_TOTAL_COUNTED;
        counts[side].sum = total.counted;
        gaps[side] = pt_total_gap(run->profile, &quality, whole, id);
    }

    const struct pt_cell *wholes = counted ? counts : comparison->wholes;
    fprintf(comparison->out, "In all, %s went from %s to %s (%s).\n", metric->name,
            pt_value_text(metric->unit, wholes[PT_BEFORE].sum).text,
            pt_value_text(metric->unit, wholes[PT_AFTER].sum).text, relative_change(wholes).text);
    if (counted && (gaps[PT_BEFORE] || gaps[PT_AFTER]))
        fprintf(comparison->out, "Of that, [not sampled] went from %s to %s, and is in no row.\n",
                pt_value_text(metric->unit, gaps[PT_BEFORE]).text,
                pt_value_text(metric->unit, gaps[PT_AFTER]).text);
}

static void write_summary(const struct comparison *comparison)
{
    const uint32_t *verdicts = comparison->verdicts;

    fprintf(comparison->out, "\nOf %u function%s, by %s value:\n", comparison->compared,
            comparison->compared == 1 ? "" : "s", comparison->options->by_total ? "total" : "self");
    fprintf(comparison->out,
            "%6u changed  by more than sampling noise could explain\n"
            "%6u scaled   likewise, but in step with the whole run\n"
            "%6u noise    or no difference at all\n",
            verdicts[CHANGED], verdicts[SCALED],
            comparison->compared - verdicts[CHANGED] - verdicts[SCALED]);
}

struct pt_error *pt_diff_write(const struct pt_diff_side *before, const struct pt_diff_side *after,
                               const struct pt_diff_options *options, FILE *out)
{
    struct comparison comparison = {.sides = {before, after}, .options = options, .out = out};
    struct pt_error *error = find_metrics(&comparison);

    if (error)
        return error;

    g_autoptr(GArray) matches = pt_matches_create(comparison.sides, comparison.metric_ids,
                                                  options->by_total, comparison.wholes);

    comparison.matches = matches;
    g_array_sort(matches, compare_matches);
    for (guint at = 0; at < matches->len; at++)
        comparison.compared +=
            !pt_cells_empty(g_array_index(matches, struct pt_match, at).cells, PT_SIDES);
    for (guint at = 0; at < matches->len && comparison.compared; at++)
        comparison.moved += has_moved(&comparison, &g_array_index(matches, struct pt_match, at));
    errno = 0;
    write_side(&comparison, PT_BEFORE);
    write_side(&comparison, PT_AFTER);
    write_wholes(&comparison);
    write_table(&comparison, "Grew", 1);
    write_table(&comparison, "Shrank", -1);
    write_summary(&comparison);
    return pt_report_finish(out);
}
