#include "src/report/programs.h"

#include "src/profile/programs.h"
#include "src/report/grid.h"
#include "src/report/names.h"

#define PROGRAMS_IN_SUMMARY 4
#define LONGEST_COMMAND 120 /* characters */
#define USUAL_MEMBERS 10    /* of a program or a process, unless the report has a limit */

static uint64_t sum_of(const struct pt_rows *rows, uint32_t metric)
{
    uint64_t sum = 0;

    for (uint32_t at = 0; at < rows->count; at++)
        sum += rows->rows[at].total[metric].sum;
    return sum;
}

char *pt_programs_summary(const struct pt_profile *profile, const struct pt_rows *threads)
{
    g_autoptr(pt_rows) programs = pt_rows_of_programs(profile, threads);
    uint64_t whole = sum_of(programs, 0);
    if (!whole)
        return NULL;

    pt_rows_sort(programs, profile, 0, true);
    while (!programs->rows[programs->count - 1].total->sum)
        programs->count--;
    if (programs->count == 1 && programs->rows->id == 0)
        return NULL;

    GString *text = g_string_new(NULL);
    for (uint32_t at = 0; at < MIN(programs->count, PROGRAMS_IN_SUMMARY); at++)
        g_string_append_printf(text, "%s%s %s", at ? ", " : "",
                               pt_profile_process(profile, programs->rows[at].id)->name,
                               pt_share_text(programs->rows[at].total->sum, whole).text);
    if (programs->count > PROGRAMS_IN_SUMMARY)
        g_string_append_printf(text, " and %u more", programs->count - PROGRAMS_IN_SUMMARY);
    return g_string_free(text, false);
}

struct program_table {
    const struct pt_report *report;
    struct pt_grid *grid;
    uint64_t whole;
    uint32_t most_members;
    GPtrArray **processes; /* of struct pt_row, the busiest first: by program, and by process */
    GPtrArray **threads;
};

static void add_figures(const struct program_table *table, const struct pt_cell *cells)
{
    const struct pt_profile *profile = table->report->profile;
    uint32_t metric = table->report->options->metric;

    pt_grid_cell(table->grid, pt_share_text(cells[metric].sum, table->whole).text);
    pt_grid_cell(table->grid, pt_value_text(pt_profile_metric(profile, metric)->unit,
                                            pt_metric_value(profile, metric, cells))
                                  .text);
}

static void add_rest(const struct program_table *table, const GPtrArray *members, int indent)
{
    struct pt_cell rest[PT_MAX_METRICS] = {0};

    if (members->len <= table->most_members)
        return;
    for (guint i = table->most_members; i < members->len; i++)
        pt_cells_add(rest, ((const struct pt_row *)members->pdata[i])->total,
                     pt_profile_count(table->report->profile, PT_TABLE_METRICS));
    add_figures(table, rest);
    pt_grid_printf(table->grid, "%*s%u more", indent, "", members->len - table->most_members);
}

/* A compiler's or a linker's would fill the screen. The caller frees it. */
static char *describe_command(const struct pt_profile *profile, uint32_t id)
{
    const struct pt_process *process = pt_profile_process(profile, id);

    if (g_utf8_strlen(process->command, -1) <= LONGEST_COMMAND)
        return g_strdup(*process->command ? process->command : process->name);

    g_autofree char *brief = pt_process_brief_command(profile, id, "...");
    if (g_utf8_strlen(brief, -1) <= LONGEST_COMMAND)
        return g_steal_pointer(&brief);

    /* The program is at the start, and its input is often at the end. */
    return g_strdup_printf(
        "%.*s...%s", (int)(g_utf8_offset_to_pointer(brief, LONGEST_COMMAND / 2) - brief), brief,
        g_utf8_offset_to_pointer(brief, g_utf8_strlen(brief, -1) - LONGEST_COMMAND / 2));
}

static void add_process(const struct program_table *table, const struct pt_row *row)
{
    const struct pt_profile *profile = table->report->profile;
    const struct pt_process *process = pt_profile_process(profile, row->id);
    const GPtrArray *threads = table->threads[row->id];
    g_autofree char *rank =
        process->rank == PT_NONE ? NULL : g_strdup_printf(" rank %u", process->rank);
    g_autofree char *command = describe_command(profile, row->id);

    add_figures(table, row->total);
    pt_grid_printf(table->grid, "  %u%s  %s", process->pid, rank ?: "", command);
    if (!threads || threads->len == 1)
        return;
    for (guint i = 0; i < MIN(threads->len, table->most_members); i++) {
        const struct pt_row *thread = threads->pdata[i];
        g_autofree char *label = pt_thread_label(profile, thread->id);

        add_figures(table, thread->total);
        pt_grid_printf(table->grid, "    %s", label);
    }
    add_rest(table, threads, 4);
}

static void add_program(const struct program_table *table, const struct pt_row *row)
{
    const GPtrArray *processes = table->processes[row->id];

    add_figures(table, row->total);
    pt_grid_printf(table->grid, "%s, %u process%s",
                   pt_profile_process(table->report->profile, row->id)->name, processes->len,
                   processes->len == 1 ? "" : "es");
    for (guint i = 0; i < MIN(processes->len, table->most_members); i++)
        add_process(table, processes->pdata[i]);
    add_rest(table, processes, 2);
}

static void add_member(GPtrArray *owner, GPtrArray **list, struct pt_row *member)
{
    if (!*list)
        g_ptr_array_add(owner, *list = g_ptr_array_new());
    g_ptr_array_add(*list, member);
}

void pt_programs_write(const struct pt_report *report)
{
    const struct pt_profile *profile = report->profile;
    uint32_t metric = report->options->metric,
             count = pt_profile_count(profile, PT_TABLE_PROCESSES);
    g_autoptr(pt_rows) threads = pt_rows_of_threads(profile, &report->options->filter);
    if (!threads->count)
        return;

    g_autoptr(pt_rows) processes = pt_rows_of_processes(profile, threads);
    g_autoptr(pt_rows) programs = pt_rows_of_programs(profile, threads);
    g_autofree uint32_t *program_of = pt_programs_of_processes(profile);
    g_autofree GPtrArray **lists = g_new0(GPtrArray *, 2 * (size_t)count);
    g_autoptr(GPtrArray) owner = g_ptr_array_new_with_free_func((GDestroyNotify)g_ptr_array_unref);
    g_autoptr(pt_grid) grid = pt_grid_create();
    struct program_table table = {
        report, grid,         sum_of(programs, metric), report->options->limit ?: USUAL_MEMBERS,
        lists,  lists + count};

    pt_rows_sort(threads, profile, metric, true);
    pt_rows_sort(processes, profile, metric, true);
    pt_rows_sort(programs, profile, metric, true);
    for (struct pt_row *row = threads->rows; row < threads->rows + threads->count; row++) {
        const struct pt_thread *thread = pt_profile_thread(profile, row->id);

        /* A process's stand-in is no thread, and may be there only for another metric. */
        if (thread->tid || pt_metric_value(profile, metric, row->total) > 0)
            add_member(owner, &table.threads[thread->process], row);
    }
    for (struct pt_row *row = processes->rows; row < processes->rows + processes->count; row++)
        add_member(owner, &table.processes[program_of[row->id]], row);

    pt_grid_columns(grid, PT_ALIGN_RIGHT, "Share", "Total");
    pt_grid_columns(grid, PT_ALIGN_LEFT, "Program, process, thread");
    for (uint32_t at = 0; at < programs->count; at++)
        add_program(&table, &programs->rows[at]);
    fprintf(report->out, "\nPrograms by %s:\n", pt_profile_metric(profile, metric)->name);
    pt_grid_write(grid, report->out);
}
