#include "src/report/topdown.h"

#include <math.h>

#include "src/report/grid.h"
#include "src/report/names.h"

#define BAR_CELLS 10

static uint32_t width_of(const struct pt_profile *profile)
{
    return pt_profile_count(profile, PT_TABLE_METRICS);
}

static bool has_topdown(const struct pt_profile *profile)
{
    return pt_topdown_find(profile, width_of(profile)) != PT_NONE;
}

static struct pt_short_text percent(double share)
{
    return pt_value_text(PT_UNIT_PERCENT, share);
}

static void add_shares(GStrvBuilder *lines, const struct pt_topdown *topdown, int first, int end)
{
    g_autoptr(GString) line = g_string_new(NULL);

    for (int share = first; share < end; share++)
        if (!isnan(topdown->share[share]))
            g_string_append_printf(line, "%s%s %s", line->len ? ", " : "", pt_topdown_names[share],
                                   percent(topdown->share[share]).text);
    if (line->len)
        g_strv_builder_add(lines, line->str);
}

char **pt_topdown_lines(const struct pt_profile *profile, const struct pt_quality *quality,
                        const struct pt_cell *whole)
{
    struct pt_topdown topdown;

    if (!has_topdown(profile))
        return NULL;

    g_autoptr(GStrvBuilder) lines = g_strv_builder_new();
    bool known = pt_topdown_of_total(profile, quality, whole, width_of(profile), &topdown);
    g_autofree char *last =
        known ? pt_topdown_sentence(&topdown) : pt_topdown_why_blank(profile, whole);

    if (known) {
        add_shares(lines, &topdown, 0, PT_TOPDOWN_LEVEL_1);
        add_shares(lines, &topdown, PT_TOPDOWN_LEVEL_1, PT_TOPDOWN_SHARES);
    }
    g_strv_builder_add(lines, last);
    return g_strv_builder_end(lines);
}

static struct pt_grid *create_table(const char *subject)
{
    struct pt_grid *grid = pt_grid_create();

    pt_grid_columns(grid, PT_ALIGN_RIGHT, "Self%", "Retire", "Spec", "Front", "Back", "Covers");
    pt_grid_columns(grid, PT_ALIGN_LEFT, "Slots", "Bottleneck", subject);
    return grid;
}

/* False if there is nothing to say of @cells. */
static bool add_row(struct pt_grid *grid, const struct pt_profile *profile,
                    const struct pt_listing *listing, const struct pt_cell *cells, const char *name)
{
    struct pt_topdown topdown;
    bool known = pt_topdown_of_row(profile, cells, width_of(profile), &topdown);
    char bar[BAR_CELLS + 1] = "";

    if (!known && isnan(topdown.coverage))
        return false;
    pt_grid_cell(grid, pt_share_text((double)cells[0].sum, (double)listing->whole[0].sum).text);
    for (int share = 0; share < PT_TOPDOWN_LEVEL_1; share++)
        pt_grid_cell(grid, known ? percent(topdown.share[share]).text : "");
    pt_grid_cell(grid, percent(topdown.coverage).text);
    for (int cell = 0; known && cell < BAR_CELLS; cell++)
        bar[cell] = "RSFB"[pt_topdown_share_at(&topdown, cell, BAR_CELLS)];
    pt_grid_cell(grid, bar);
    pt_grid_cell(grid, known ? pt_topdown_bottleneck(&topdown).words : "");
    pt_grid_cell(grid, name);
    return true;
}

static struct pt_rows *rank_threads(const struct pt_report *report,
                                    const struct pt_listing *listing)
{
    struct pt_rows *threads = pt_rows_of_threads(report->profile, &listing->filter);

    pt_rows_sort(threads, report->profile, report->options->metric, true);
    return threads;
}

static void write_threads(const struct pt_report *report, const struct pt_listing *listing)
{
    g_autoptr(pt_rows) threads = rank_threads(report, listing);
    g_autoptr(pt_grid) grid = create_table("Thread");
    bool any = false;

    for (uint32_t at = 0; at < pt_rows_shown(threads->count, report->options->limit); at++) {
        g_autofree char *label = pt_thread_label(report->profile, threads->rows[at].id);

        any |= add_row(grid, report->profile, listing, threads->rows[at].self, label);
    }
    if (!any)
        return;
    fputs("\nTop-down by thread:\n", report->out);
    pt_grid_write(grid, report->out);
}

void pt_topdown_write_tables(const struct pt_report *report, const struct pt_listing *listing)
{
    if (!has_topdown(report->profile))
        return;

    g_autoptr(pt_grid) grid = create_table("Function");
    const struct pt_rows *functions = &listing->functions;
    bool any = false;

    for (uint32_t at = 0; at < pt_rows_shown(functions->count, report->options->limit); at++)
        any |= add_row(grid, report->profile, listing, functions->rows[at].self,
                       report->labels[functions->rows[at].id]);
    fprintf(report->out, "\nTop-down by function:%s\n", any ? "" : " none has enough samples.");
    if (any)
        pt_grid_write(grid, report->out);
    if (!report->options->function)
        write_threads(report, listing);
}

static bool measure_total(const struct pt_report *report, const struct pt_listing *listing,
                          struct pt_topdown *topdown)
{
    struct pt_quality quality;

    if (!has_topdown(report->profile))
        return false;
    pt_quality_measure(report->profile, &listing->filter, &quality);
    return pt_topdown_of_total(report->profile, &quality, listing->whole, width_of(report->profile),
                               topdown);
}

json_t *pt_topdown_describe(const struct pt_topdown *topdown)
{
    struct pt_bottleneck bottleneck = pt_topdown_bottleneck(topdown);
    g_autofree char *sentence = pt_topdown_sentence(topdown);
    json_t *shares = json_object();

    for (int share = 0; share < PT_TOPDOWN_SHARES; share++)
        if (!isnan(topdown->share[share]))
            json_object_set_new(shares, pt_topdown_names[share], json_real(topdown->share[share]));
    return json_pack("{so ss? ss ss}", "shares", shares, "bottleneck",
                     bottleneck.share == PT_TOPDOWN_RETIRING ? NULL
                                                             : pt_topdown_names[bottleneck.share],
                     "next", bottleneck.next, "sentence", sentence);
}

json_t *pt_topdown_json(const struct pt_report *report, const struct pt_listing *listing)
{
    struct pt_topdown topdown;

    return measure_total(report, listing, &topdown) ? pt_topdown_describe(&topdown) : NULL;
}
