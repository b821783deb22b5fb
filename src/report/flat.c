/* The table of functions, with hot paths, ranks and data below it. */
#include "src/profile/locks.h"
#include "src/profile/waiting.h"
#include "src/report/branches.h"
#include "src/report/data.h"
#include "src/report/figures.h"
#include "src/report/names.h"
#include "src/report/topdown.h"
#include "src/report/waiting.h"

#define HOT_PATHS 5
#define HOT_PATH_FRAMES 10

static void write_functions(const struct pt_report *report, const struct pt_listing *listing)
{
    g_autoptr(pt_grid) grid = pt_function_table_create(report);
    uint32_t shown = pt_rows_shown(listing->functions.count, report->options->limit);

    for (uint32_t at = 0; at < shown; at++)
        pt_function_table_add(grid, report, listing, &listing->functions.rows[at], "");
    pt_function_table_write(grid, report, listing);
}

/* The innermost frames on the way to @node, with a run of one function told once. */
static void write_path(const struct pt_report *report, const struct pt_tree *tree, uint32_t node)
{
    g_autoptr(GString) path = g_string_new(NULL);

    for (int frames = 0; node && frames < HOT_PATH_FRAMES; frames++) {
        uint32_t function = tree->nodes[node].function;
        uint32_t repeats = 0;
        char times[16] = "";

        for (; node && tree->nodes[node].function == function; node = tree->nodes[node].parent)
            repeats++;
        if (repeats > 1)
            snprintf(times, sizeof(times), " (x%u)", repeats);

        g_autofree char *step =
            g_strconcat(node ? " > " : "", report->labels[function], times, NULL);

        g_string_prepend(path, step);
    }
    fprintf(report->out, "%s%s\n", node ? "..." : "", path->str);
}

static void write_hot_paths(const struct pt_report *report, const struct pt_listing *listing)
{
    uint32_t metric = report->options->metric;
    uint32_t shown = MIN(listing->functions.count, MIN(report->options->limit, HOT_PATHS));
    const char *title = "\nHot paths:\n";

    if (pt_is_derived(report->profile, metric))
        metric = 0;
    for (uint32_t at = 0; at < shown; at++) {
        uint32_t node = pt_tree_hottest_node(listing->tree, listing->functions.rows[at].id, metric);
        uint64_t self = pt_tree_self(listing->tree, node)[metric].sum;

        if (!node || !self)
            continue;
        fprintf(report->out, "%s%6s  ", title,
                pt_share_text(self, listing->whole[metric].sum).text);
        write_path(report, listing->tree, node);
        title = "";
    }
}

/* No event samples a lock. A thread that only held one has no wait on it either. */
static void keep_locks(const struct pt_profile *profile, struct pt_rows *data)
{
    uint32_t kept = 0;

    for (uint32_t at = 0; at < data->count; at++) {
        bool is_lock = false;

        for (uint32_t id = 0; id < data->width; id++)
            is_lock |= data->rows[at].self[id].samples &&
                       pt_profile_metric(profile, id)->kind == PT_METRIC_AGENT;
        if (is_lock)
            data->rows[kept++] = data->rows[at];
    }
    data->count = kept;
}

static void write_locks(const struct pt_report *report, const struct pt_listing *listing,
                        struct pt_rows *locks, uint32_t lock_wait)
{
    g_autoptr(pt_grid) grid = pt_grid_create();

    pt_rows_sort(locks, report->profile, lock_wait, false);
    pt_grid_columns(grid, PT_ALIGN_RIGHT, "Share", "Wait");
    pt_grid_columns(grid, PT_ALIGN_LEFT, "Place", "Lock");
    for (uint32_t at = 0; at < pt_rows_shown(locks->count, report->options->limit); at++) {
        const struct pt_datum *lock = pt_profile_datum(report->profile, locks->rows[at].id);
        uint64_t wait = locks->rows[at].self[lock_wait].sum;

        pt_grid_cell(grid, pt_share_text(wait, listing->whole[lock_wait].sum).text);
        pt_grid_cell(grid, pt_text_duration(wait).text);
        pt_grid_cell(grid, lock->place);
        pt_grid_cell(grid, lock->name);
    }
    fputs("\nLocks, by wait:\n", report->out);
    pt_grid_write(grid, report->out);
}

static bool ranks_by_locks(const struct pt_report *report)
{
    const char *name = pt_profile_metric(report->profile, report->options->metric)->name;

    return g_str_equal(name, PT_LOCK_WAIT_METRIC) || g_str_equal(name, PT_LOCK_BLAME_METRIC);
}

static void write_data(const struct pt_report *report, const struct pt_listing *listing)
{
    bool has_data = pt_profile_count(report->profile, PT_TABLE_DATA) > 1;

    if (report->options->function || !(has_data || ranks_by_locks(report)))
        return;

    g_autoptr(pt_rows) data = pt_rows_of_data(report->profile, &listing->filter);
    uint32_t lock_wait = pt_profile_find_metric(report->profile, PT_LOCK_WAIT_METRIC);

    keep_locks(report->profile, data);
    if (lock_wait != PT_NONE && data->count) {
        write_locks(report, listing, data, lock_wait);
    } else if (ranks_by_locks(report)) {
        g_autofree char *reason = pt_locks_explain_none(report->profile, &listing->filter);

        fprintf(report->out, "\nLocks, by wait: %s\n", reason);
    }
    pt_data_tables_write(report, listing);
}

static void write_part(const struct pt_report *report, const struct pt_listing *listing)
{
    write_functions(report, listing);
    pt_topdown_write_tables(report, listing);
    write_hot_paths(report, listing);
    pt_ranks_write(report, listing);
    pt_branch_summary_write(report, &listing->filter);
    if (!pt_report_is_split(report) && !report->options->function)
        pt_waiting_write(report);
    write_data(report, listing);
}

struct pt_error *pt_write_flat(const struct pt_report *report)
{
    pt_text_report_write(report, false, write_part);
    return NULL;
}
