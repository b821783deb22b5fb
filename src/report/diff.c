#include "src/report/diff.h"

#include <errno.h>
#include <math.h>
#include <string.h>

#include "src/report/diff_flame.h"
#include "src/report/diff_totals.h"
#include "src/report/grid.h"
#include "src/report/head.h"
#include "src/report/matching.h"
#include "src/report/names.h"
#include "src/report/noise.h"
#include "src/report/writer.h"

const struct pt_diff_format_name pt_diff_formats[] = {
    [PT_DIFF_TEXT] = {"flat", "tables of what grew and what shrank"},
    [PT_DIFF_SVG] = {"svg", "a differential flame graph"},
    [PT_DIFF_HTML] = {"html", "a page with both"},
    {0},
};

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
    const struct pt_metric *metrics[PT_SIDES];
    struct pt_cell wholes[PT_SIDES];
    GArray *matches;
    uint32_t compared; /* rows with a sample on either side */
    uint32_t moved;    /* those whose value moved by more than noise */
    uint32_t verdicts[VERDICTS];
    FILE *out;
};

static double change_of(const struct pt_cell cells[PT_SIDES])
{
    return (double)cells[PT_AFTER].sum - (double)cells[PT_BEFORE].sum;
}

static double share_of(const struct comparison *comparison, const struct pt_cell *cells, int side)
{
    return cells[side].sum ? (double)cells[side].sum / comparison->wholes[side].sum : 0;
}

/* The chance that sampling alone would move a row's value, or its share, as far as it moved. */
static double chance_of(const struct comparison *comparison, const struct pt_match *match,
                        bool as_share)
{
    struct pt_sampled_amount estimates[PT_SIDES];

    if (pt_metric_is_exact(comparison->metrics[PT_BEFORE]) &&
        pt_metric_is_exact(comparison->metrics[PT_AFTER]))
        return change_of(match->cells) == 0;
    for (int side = 0; side < PT_SIDES; side++) {
        double scale = as_share ? comparison->wholes[side].sum : 1;

        if (scale == 0)
            return 0;
        estimates[side] = pt_diff_estimate(match->cells, match->squares, comparison->wholes, side);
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

static void add_row(struct pt_grid *grid, const struct comparison *comparison,
                    const struct pt_match *match, enum diff_verdict verdict)
{
    enum pt_unit unit = comparison->metrics[PT_BEFORE]->unit;
    const struct pt_cell *cells = match->cells;
    double change = change_of(cells);

    pt_grid_printf(grid, "%s%s", change > 0 ? "+" : "", pt_value_text(unit, change).text);
    pt_grid_cell(grid, pt_change_text(cells).text);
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

static void write_side(const struct comparison *comparison, int side, const char *lines)
{
    const struct pt_diff_side *run = comparison->sides[side];
    g_autofree char *label = pt_text_printable(run->label);

    fprintf(comparison->out, "%-9s%s\n%s", side == PT_BEFORE ? "Before" : "After", label, lines);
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

static void write_text(const struct pt_diff_side *const sides[PT_SIDES],
                       const uint32_t ids[PT_SIDES], const struct pt_diff_options *options,
                       FILE *out)
{
    struct comparison comparison = {
        .sides = {sides[PT_BEFORE], sides[PT_AFTER]}, .options = options, .out = out};
    g_autoptr(GArray) matches = pt_matches_create(sides, ids, options->by_total, comparison.wholes);
    g_autofree char *totals = pt_diff_totals_text(sides, ids, comparison.wholes);

    for (int side = 0; side < PT_SIDES; side++)
        comparison.metrics[side] = pt_profile_metric(sides[side]->profile, ids[side]);
    comparison.matches = matches;
    g_array_sort(matches, compare_matches);
    for (guint at = 0; at < matches->len; at++)
        comparison.compared +=
            !pt_cells_empty(g_array_index(matches, struct pt_match, at).cells, PT_SIDES);
    for (guint at = 0; at < matches->len && comparison.compared; at++)
        comparison.moved += has_moved(&comparison, &g_array_index(matches, struct pt_match, at));

    g_auto(pt_head) before =
        pt_head_of(sides[PT_BEFORE]->profile, &sides[PT_BEFORE]->filter, ids[PT_BEFORE]);
    g_auto(pt_head) after =
        pt_head_of(sides[PT_AFTER]->profile, &sides[PT_AFTER]->filter, ids[PT_AFTER]);
    write_side(&comparison, PT_BEFORE, before.opening);
    write_side(&comparison, PT_AFTER, after.opening);
    fprintf(out, "\n%s", totals);
    write_table(&comparison, "Grew", 1);
    write_table(&comparison, "Shrank", -1);
    write_summary(&comparison);
    fputc('\n', out);
    write_side(&comparison, PT_BEFORE, before.caveats);
    write_side(&comparison, PT_AFTER, after.caveats);
}

static void write_page(const struct pt_diff_side *const sides[PT_SIDES],
                       const uint32_t ids[PT_SIDES], const struct pt_diff_options *options,
                       FILE *out)
{
    g_autofree char *text = NULL;
    size_t size;
    FILE *memory = open_memstream(&text, &size);

    write_text(sides, ids, options, memory);
    fclose(memory);
    pt_diff_page_write(sides, ids, text, out);
}

struct pt_error *pt_diff_write(const struct pt_diff_side *before, const struct pt_diff_side *after,
                               const struct pt_diff_options *options, FILE *out)
{
    const struct pt_diff_side *sides[PT_SIDES] = {before, after};
    uint32_t ids[PT_SIDES];
    struct pt_error *error = pt_diff_find_metrics(sides, options->metric, ids);

    if (error)
        return error;
    errno = 0;
    if (options->format == PT_DIFF_SVG)
        pt_diff_flame_write(sides, ids, out);
    else if (options->format == PT_DIFF_HTML)
        write_page(sides, ids, options, out);
    else
        write_text(sides, ids, options, out);
    return pt_report_finish(out);
}
