#include "src/report/branches.h"

#include <inttypes.h>

#include "src/report/head.h"
#include "src/report/listing.h"
#include "src/report/names.h"

#define SUMMARY_ROWS 10

static bool is_in_chosen(const struct pt_report *report, uint32_t location)
{
    const struct pt_frame *frames;
    uint32_t count = pt_profile_frames(report->profile, location, &frames);

    while (count--)
        if (report->chosen[frames[count].function])
            return true;
    return false;
}

GPtrArray *pt_branch_rows_choose(const struct pt_report *report, struct pt_branch_row *rows,
                                 uint32_t count)
{
    GPtrArray *chosen = g_ptr_array_new();

    for (uint32_t at = 0; at < count; at++)
        if (is_in_chosen(report, rows[at].from))
            g_ptr_array_add(chosen, &rows[at]);
    return chosen;
}

static void add_count(struct pt_grid *grid, uint64_t count, bool known)
{
    if (known)
        pt_grid_printf(grid, "%" PRIu64, count);
    else
        pt_grid_cell(grid, "");
}

static void add_mean_cycles(struct pt_grid *grid, const struct pt_branch_counts *counts)
{
    if (counts->timed)
        pt_grid_printf(grid, "%.1f", pt_branch_mean_cycles(counts));
    else
        pt_grid_cell(grid, "");
}

void pt_branch_columns_add(struct pt_grid *grid)
{
    pt_grid_columns(grid, PT_ALIGN_RIGHT, "Missed", "Miss%", "Taken", "Taken%", "Cycles");
}

void pt_branch_cells_add(struct pt_grid *grid, const struct pt_branch_counts *counts)
{
    add_count(grid, counts->mispredicted, counts->judged);
    pt_grid_cell(grid, pt_share_text(pt_branch_miss_share(counts), 1).text);
    add_count(grid, counts->taken, counts->taken);
    pt_grid_cell(grid, pt_share_text(pt_branch_taken_share(counts), 1).text);
    add_mean_cycles(grid, counts);
}

static void add_place_columns(struct pt_grid *grid, const char *last_title)
{
    pt_grid_columns(grid, PT_ALIGN_RIGHT, "Address");
    pt_grid_columns(grid, PT_ALIGN_LEFT, "Module", "Function", "Line", last_title);
}

static void add_places(struct pt_grid *grid, const struct pt_report *report,
                       const struct pt_branch_row *row)
{
    const struct pt_frame *from = pt_branch_frame(report->profile, row->from);
    const struct pt_frame *to = pt_branch_frame(report->profile, row->to);
    g_autofree char *from_place = pt_branch_place(report->profile, row->from);
    g_autofree char *to_place = pt_branch_place(report->profile, row->to);
    g_autofree char *address = pt_branch_address(report->profile, row->from);

    pt_grid_cell(grid, address);
    pt_grid_cell(grid, pt_module_name(report->profile, from->function));
    pt_grid_cell(grid, report->labels[from->function]);
    pt_grid_cell(grid, from->line ? from_place : "");
    if (pt_branch_stays_inside(report->profile, row))
        pt_grid_cell(grid, to_place);
    else if (pt_profile_function(report->profile, to->function)->flags & PT_FUNCTION_UNNAMED)
        pt_grid_printf(grid, "%s %s", pt_module_name(report->profile, to->function), to_place);
    else
        pt_grid_printf(grid, "%s %s", report->labels[to->function], to_place);
}

static void write_table(const struct pt_report *report, const struct pt_grid *grid,
                        const char *title, uint32_t shown, uint32_t count)
{
    fprintf(report->out, "\n%s", title);
    if (shown < count)
        fprintf(report->out, ", the first %u of %u", shown, count);
    fputs(":\n", report->out);
    pt_report_table(report, grid);
}

static void write_branches(const struct pt_report *report, const struct pt_branches *branches,
                           uint32_t limit)
{
    g_autoptr(GPtrArray) rows =
        pt_branch_rows_choose(report, branches->branches, branches->branch_count);
    g_autoptr(pt_grid) grid = pt_grid_create();
    uint32_t shown = pt_rows_shown(rows->len, limit);

    pt_branch_columns_add(grid);
    add_place_columns(grid, "Target");
    for (uint32_t at = 0; at < shown; at++) {
        const struct pt_branch_row *row = rows->pdata[at];

        pt_branch_cells_add(grid, &row->counts);
        add_places(grid, report, row);
    }
    if (shown)
        write_table(report, grid,
                    branches->total.judged ? "Branches by mispredictions"
                                           : "Branches by times taken",
                    shown, rows->len);
}

static void write_blocks(const struct pt_report *report, const struct pt_branches *branches)
{
    g_autoptr(GPtrArray) rows =
        pt_branch_rows_choose(report, branches->blocks, branches->block_count);
    g_autoptr(pt_grid) grid = pt_grid_create();
    uint32_t shown = pt_rows_shown(rows->len, report->options->limit);

    pt_grid_columns(grid, PT_ALIGN_RIGHT, "Share", "Runs", "Cycles");
    add_place_columns(grid, "End");
    for (uint32_t at = 0; at < shown; at++) {
        const struct pt_branch_row *row = rows->pdata[at];

        pt_grid_cell(grid, pt_share_text(row->counts.timed ? (double)row->counts.cycles : NAN,
                                         (double)branches->block_cycles)
                               .text);
        add_count(grid, row->counts.taken, true);
        add_mean_cycles(grid, &row->counts);
        add_places(grid, report, row);
    }
    if (shown)
        write_table(report, grid, branches->block_cycles ? "Blocks by cycles" : "Blocks by runs",
                    shown, rows->len);
}

static void write_totals(const struct pt_report *report, const struct pt_branch_counts *total)
{
    fprintf(report->out, "\n%" PRIu64 " branch record%s", total->taken,
            total->taken == 1 ? "" : "s");
    if (total->judged)
        fprintf(report->out, ", %" PRIu64 " mispredicted (%s)", total->mispredicted,
                pt_share_text(pt_branch_miss_share(total), 1).text);
    if (total->taken && !(total->judged && total->timed))
        fprintf(report->out, ", without %s",
                total->judged  ? "cycles"
                : total->timed ? "mispredictions"
                               : "mispredictions or cycles");
    fputs(".\n", report->out);
}

void pt_branch_summary_write(const struct pt_report *report, const struct pt_filter *filter)
{
    if (!pt_profile_has_branches(report->profile))
        return;

    g_autoptr(pt_branches) branches = pt_branches_create(report->profile, filter);
    write_branches(report, branches, pt_rows_shown(SUMMARY_ROWS, report->options->limit));
}

static void write_part(const struct pt_report *report, const struct pt_filter *filter,
                       const struct pt_row *thread, void *user)
{
    g_autoptr(pt_branches) branches = pt_branches_create(report->profile, filter);
    g_autofree char *label = thread ? pt_part_label(report, thread) : NULL;

    if (label)
        fprintf(report->out, "\n== Thread %s\n", label);
    write_totals(report, &branches->total);
    write_branches(report, branches, report->options->limit);
    write_blocks(report, branches);
}

void pt_branch_tables_write(const struct pt_report *report)
{
    if (pt_profile_has_branches(report->profile))
        write_part(report, &report->options->filter, NULL, NULL);
}

struct pt_error *pt_write_branches(const struct pt_report *report)
{
    g_auto(pt_head) head =
        pt_head_of(report->profile, &report->options->filter, report->options->metric);

    fputs(head.opening, report->out);
    if (pt_profile_has_branches(report->profile))
        pt_report_each_part(report, write_part, NULL);
    else
        fputs("\nNo branch records. Record with --branches, or with perf record -b.\n",
              report->out);
    fprintf(report->out, "\n%s", head.caveats);
    return NULL;
}
