#include "src/report/listing.h"

#include "src/profile/branches.h"
#include "src/profile/programs.h"
#include "src/report/names.h"

struct pt_listing *pt_listing_create(const struct pt_report *report, const struct pt_filter *filter,
                                     bool by_total)
{
    struct pt_listing *listing = g_new0(struct pt_listing, 1);
    struct pt_rows *functions = &listing->functions;

    listing->filter = *filter;
    listing->tree = pt_tree_create(report->profile, filter);
    listing->whole = pt_tree_total(listing->tree, 0);
    listing->queried = pt_rows_of_functions(listing->tree);

    const struct pt_cell *stackless = pt_tree_self(listing->tree, 0);

    *functions = *listing->queried;
    functions->rows = g_new(struct pt_row, functions->count + 1);
    for (uint32_t at = 0; at < functions->count; at++)
        functions->rows[at] = listing->queried->rows[at];
    if (!pt_cells_empty(stackless, functions->width))
        functions->rows[functions->count++] =
            (struct pt_row){PT_FUNCTION_ROOT, stackless, stackless};
    pt_rows_sort(functions, report->profile, report->options->metric, by_total);
    return listing;
}

void pt_listing_destroy(struct pt_listing *listing)
{
    g_free(listing->functions.rows);
    pt_rows_destroy(listing->queried);
    pt_tree_destroy(listing->tree);
    g_free(listing);
}

bool pt_report_is_exact(const struct pt_report *report)
{
    uint32_t metric = report->options->metric;

    return metric && metric == pt_profile_leading_metric(report->profile);
}

bool pt_report_lists(const struct pt_report *report, const struct pt_row *row)
{
    return !pt_report_is_exact(report) || row->total[report->options->metric].sum ||
           row->total[pt_profile_find_metric(report->profile, PT_CALLS_METRIC)].sum;
}

void pt_listing_narrow(struct pt_listing *listing, const struct pt_report *report)
{
    struct pt_rows *functions = &listing->functions;
    uint32_t kept = 0;

    for (uint32_t at = 0; at < functions->count; at++)
        if (report->chosen[functions->rows[at].id] && pt_report_lists(report, &functions->rows[at]))
            functions->rows[kept++] = functions->rows[at];
    functions->count = kept;
}

void pt_listing_add_branching(struct pt_listing *listing, const struct pt_report *report)
{
    static const struct pt_cell no_cells[PT_MAX_METRICS];
    struct pt_rows *functions = &listing->functions;
    g_autoptr(pt_branches) branches = pt_branches_create(report->profile, &listing->filter);
    g_autofree bool *lacking = g_memdup2(
        report->chosen, pt_profile_count(report->profile, PT_TABLE_FUNCTIONS) * sizeof(bool));

    for (uint32_t at = 0; at < functions->count; at++)
        lacking[functions->rows[at].id] = false;
    for (uint32_t at = 0; at < branches->branch_count; at++) {
        const struct pt_frame *frames;
        uint32_t count = pt_profile_frames(report->profile, branches->branches[at].from, &frames);

        for (const struct pt_frame *frame = frames; frame < frames + count; frame++) {
            if (!lacking[frame->function])
                continue;
            lacking[frame->function] = false;
            functions->rows = g_renew(struct pt_row, functions->rows, functions->count + 1);
            functions->rows[functions->count++] =
                (struct pt_row){frame->function, no_cells, no_cells};
        }
    }
}

/* Gives each of @tables room at @room for the rows that it has counted, and empties it. */
static void share_out(struct pt_rows *tables, uint32_t count, uint32_t width, struct pt_row *room)
{
    for (uint32_t at = 0; at < count; at++) {
        uint32_t needed = tables[at].count;

        tables[at] = (struct pt_rows){.rows = room, .width = width};
        room += needed;
    }
}

static void add_edge(struct pt_rows *table, uint32_t other_end, const struct pt_row *edge)
{
    table->rows[table->count++] = (struct pt_row){other_end, edge->self, edge->total};
}

struct pt_calls *pt_calls_create(const struct pt_report *report, const struct pt_tree *tree)
{
    uint32_t functions = pt_profile_count(report->profile, PT_TABLE_FUNCTIONS);
    struct pt_calls *calls = g_new(struct pt_calls, 1);
    g_autofree uint32_t *from = NULL;
    struct pt_rows *edges = pt_rows_of_edges(tree, &from);

    calls->edges = edges;
    calls->callers = g_new0(struct pt_rows, 2 * functions);
    calls->callees = calls->callers + functions;
    calls->storage = g_new(struct pt_row, 2 * edges->count + 1);
    for (uint32_t at = 0; at < edges->count; at++) {
        calls->callers[edges->rows[at].id].count++;
        calls->callees[from[at]].count++;
    }
    share_out(calls->callers, 2 * functions, tree->width, calls->storage);
    for (uint32_t at = 0; at < edges->count; at++) {
        const struct pt_row *edge = &edges->rows[at];

        add_edge(&calls->callers[edge->id], from[at], edge);
        add_edge(&calls->callees[from[at]], edge->id, edge);
    }
    for (uint32_t at = 0; at < 2 * functions; at++)
        pt_rows_sort(&calls->callers[at], report->profile, report->options->metric, true);
    return calls;
}

void pt_calls_destroy(struct pt_calls *calls)
{
    pt_rows_destroy(calls->edges);
    g_free(calls->storage);
    g_free(calls->callers);
    g_free(calls);
}

void pt_report_each_part(const struct pt_report *report, pt_part_fn *visit, void *user)
{
    struct pt_filter filter = report->options->filter;

    if (!pt_report_is_split(report)) {
        visit(report, &filter, NULL, user);
        return;
    }

    g_autoptr(pt_rows) threads = pt_rows_of_threads(report->profile, &filter);
    g_autoptr(pt_rows) programs =
        report->options->per_program ? pt_rows_of_programs(report->profile, threads) : NULL;
    struct pt_rows *parts = programs ?: threads;

    pt_rows_sort(parts, report->profile, report->options->metric, true);
    for (uint32_t at = 0; at < parts->count && !ferror(report->out); at++) {
        if (programs)
            filter.program = pt_profile_process(report->profile, parts->rows[at].id)->name;
        else
            filter.thread = parts->rows[at].id;
        visit(report, &filter, &parts->rows[at], user);
    }
}

char *pt_part_label(const struct pt_report *report, const struct pt_row *part)
{
    if (!report->options->per_program)
        return pt_thread_label(report->profile, part->id);

    const char *name = pt_profile_process(report->profile, part->id)->name;
    return g_strdup(*name ? name : "[unknown]");
}
