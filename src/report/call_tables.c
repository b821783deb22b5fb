/* The part of the page that shows exact calls: for each thread, every function with its callers
 * and callees. */
#include <inttypes.h>

#include "src/report/listing.h"
#include "src/report/names.h"

struct call_table {
    const struct pt_report *report;
    uint32_t thread; /* keeps the anchors of tables apart */
    uint32_t calls;  /* the metric */
};

static void write_row(const struct call_table *table, const struct pt_row *row,
                      const char *relation)
{
    const struct pt_report *report = table->report;
    uint64_t total = row->total[report->options->metric].sum;
    uint64_t self = row->self[report->options->metric].sum;
    g_autofree char *name = g_markup_escape_text(report->labels[row->id], -1);

    if (relation)
        fputs("<tr class=\"edge\">", report->out);
    else
        fprintf(report->out, "<tr id=\"calls-%u-%u\">", table->thread, row->id);
    fprintf(report->out, "<td>%s<td>%s<td>%s<td>%" PRIu64 "<td class=\"name\">",
            pt_value_text(PT_UNIT_NANOSECONDS, total).text,
            pt_value_text(PT_UNIT_NANOSECONDS, self).text,
            pt_value_text(PT_UNIT_NANOSECONDS, total - MIN(self, total)).text,
            row->self[table->calls].sum);
    if (relation)
        fprintf(report->out, "%s <a href=\"#calls-%u-%u\">%s</a>\n", relation, table->thread,
                row->id, name);
    else
        fprintf(report->out, "%s\n", name);
}

static void write_edges(const struct call_table *table, const struct pt_rows *edges,
                        const char *relation)
{
    for (uint32_t at = 0; at < edges->count; at++)
        if (pt_report_lists(table->report, &edges->rows[at]))
            write_row(table, &edges->rows[at], relation);
}

static void write_table(const struct pt_report *report, const struct pt_filter *filter,
                        const struct pt_row *thread, void *user)
{
    struct call_table table = {report, thread ? thread->id : 0,
                               pt_profile_find_metric(report->profile, PT_CALLS_METRIC)};
    g_autoptr(pt_listing) listing = pt_listing_create(report, filter, true);
    g_autoptr(pt_calls) calls = pt_calls_create(report, listing->tree);
    g_autofree char *label = thread ? pt_thread_label(report->profile, thread->id) : NULL;
    g_autofree char *title = g_markup_escape_text(label ?: "all threads", -1);

    pt_listing_narrow(listing, report);
    if (!listing->functions.count)
        return;
    fprintf(report->out,
            "<h2>Calls in %s</h2>\n<table class=\"calls\"><thead><tr><th>Total<th>Self<th>Children"
            "<th>Calls<th class=\"name\">Function</thead>\n",
            title);
    for (uint32_t at = 0; at < pt_rows_shown(listing->functions.count, report->options->limit);
         at++) {
        const struct pt_row *row = &listing->functions.rows[at];

        fputs("<tbody>\n", report->out);
        write_edges(&table, &calls->callers[row->id], "from");
        write_row(&table, row, NULL);
        write_edges(&table, &calls->callees[row->id], "calls");
    }
    fputs("</table>\n", report->out);
}

void pt_call_tables_write(const struct pt_report *report)
{
    if (pt_report_is_exact(report))
        pt_report_each_part(report, write_table, NULL);
}
