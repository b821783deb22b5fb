/* The table of ranks in the flat report. */
#include <math.h>

#include "src/base/sort.h"
#include "src/report/figures.h"
#include "src/report/names.h"

struct member {
    uint64_t rank; /* the key to sort by */
    uint32_t process;
};

struct spread {
    uint32_t ranks; /* that have a value, which for a derived metric may not be all */
    uint32_t busiest;
    double minimum, maximum, sum;
};

/* The processes that have a rank and a thread that @filter takes, in the order of their ranks. */
static GArray *list_members(const struct pt_profile *profile, const struct pt_filter *filter)
{
    GArray *members = g_array_new(false, false, sizeof(struct member));
    g_autofree bool *listed = g_new0(bool, pt_profile_count(profile, PT_TABLE_PROCESSES));

    for (uint32_t thread = 0; thread < pt_profile_count(profile, PT_TABLE_THREADS); thread++) {
        uint32_t process = pt_profile_thread(profile, thread)->process;
        struct member member = {pt_profile_process(profile, process)->rank, process};

        if (member.rank == PT_NONE || listed[process] ||
            !pt_filter_takes_thread(filter, profile, thread))
            continue;
        listed[process] = true;
        g_array_append_val(members, member);
    }
    pt_sort_by_key(members);
    return members;
}

/* Adds one process's self values to @sums, which has a row of cells per function id. */
static void add_process(const struct pt_profile *profile, struct pt_filter filter, uint32_t process,
                        struct pt_cell *sums)
{
    filter.process = process;

    g_autoptr(pt_tree) tree = pt_tree_create(profile, &filter);

    for (uint32_t node = 0; node < tree->count; node++)
        pt_cells_add(&sums[(size_t)tree->nodes[node].function * tree->width],
                     pt_tree_self(tree, node), tree->width);
}

static void spread_add(struct spread *spread, uint32_t rank, double value)
{
    if (!isfinite(value))
        return;
    if (!spread->ranks || value < spread->minimum)
        spread->minimum = value;
    if (!spread->ranks || value > spread->maximum) {
        spread->maximum = value;
        spread->busiest = rank;
    }
    spread->sum += value;
    spread->ranks++;
}

/* Fills a spread for each of the first @shown functions, and returns the number of ranks. */
static uint32_t measure(const struct pt_report *report, const struct pt_listing *listing,
                        const GArray *members, struct spread *spreads, uint32_t shown)
{
    const struct member *member = (const struct member *)members->data;
    const struct member *end = member + members->len;
    size_t width = listing->tree->width;
    uint32_t ranks = 0;

    for (; member < end; ranks++) {
        g_autofree struct pt_cell *sums =
            g_new0(struct pt_cell, pt_profile_count(report->profile, PT_TABLE_FUNCTIONS) * width);
        uint32_t rank = member->rank;

        for (; member < end && member->rank == rank; member++)
            add_process(report->profile, listing->filter, member->process, sums);
        for (uint32_t at = 0; at < shown; at++)
            spread_add(&spreads[at], rank,
                       pt_metric_value(report->profile, report->options->metric,
                                       &sums[listing->functions.rows[at].id * width]));
    }
    return ranks;
}

void pt_ranks_write(const struct pt_report *report, const struct pt_listing *listing)
{
    g_autoptr(GArray) members = list_members(report->profile, &listing->filter);

    if (!members->len || g_array_index(members, struct member, 0).rank ==
                             g_array_index(members, struct member, members->len - 1).rank)
        return;

    const struct pt_metric *metric = pt_profile_metric(report->profile, report->options->metric);
    uint32_t shown = pt_rows_shown(listing->functions.count, report->options->limit);
    g_autofree struct spread *spreads = g_new0(struct spread, shown + 1);
    uint32_t ranks = measure(report, listing, members, spreads, shown);
    g_autoptr(pt_grid) grid = pt_grid_create();

    pt_grid_columns(grid, PT_ALIGN_RIGHT, "Min", "Mean", "Max", "Max rank");
    pt_grid_columns(grid, PT_ALIGN_LEFT, "Module", "Function");
    for (uint32_t at = 0; at < shown; at++) {
        const struct spread *spread = &spreads[at];
        uint32_t function = listing->functions.rows[at].id;

        if (spread->minimum == 0 && spread->maximum == 0)
            continue;
        pt_grid_cell(grid, pt_value_text(metric->unit, spread->minimum).text);
        pt_grid_cell(grid, pt_value_text(metric->unit, spread->sum / spread->ranks).text);
        pt_grid_cell(grid, pt_value_text(metric->unit, spread->maximum).text);
        pt_grid_printf(grid, "%u", spread->busiest);
        pt_grid_cell(grid, pt_module_name(report->profile, function));
        pt_grid_cell(grid, report->labels[function]);
    }
    fprintf(report->out, "\nSelf %s across %u ranks:\n", metric->name, ranks);
    pt_report_table(report, grid);
}
