/* The parts of the page that the text reports' own code writes. Each is a list of paragraphs and
 * tables. */
#include "src/report/branches.h"
#include "src/report/data.h"
#include "src/report/figures.h"
#include "src/report/html.h"
#include "src/report/waiting.h"

#define MOST_ROWS 200 /* of a table, unless the user sets a limit */

struct capture {
    struct pt_table_taker taker;
    struct pt_report report;
    char *text;
    size_t length;
    size_t taken;
    json_t *blocks;
};

static void take_text(struct capture *capture)
{
    fflush(capture->report.out);
    if (capture->length > capture->taken)
        json_array_append_new(capture->blocks, json_stringn(capture->text + capture->taken,
                                                            capture->length - capture->taken));
    capture->taken = capture->length;
}

static void take_table(struct pt_table_taker *taker, const struct pt_grid *grid)
{
    struct capture *capture = (struct capture *)taker;
    const GPtrArray *cells = pt_grid_cells(grid);
    json_t *numeric = json_array(), *texts = json_array();

    take_text(capture);
    for (unsigned column = 0; column < pt_grid_column_count(grid); column++)
        json_array_append_new(numeric,
                              json_boolean(pt_grid_column_align(grid, column) == PT_ALIGN_RIGHT));
    for (guint at = 0; at < cells->len; at++)
        json_array_append_new(texts, json_string(cells->pdata[at]));
    json_array_append_new(capture->blocks,
                          json_pack("{so so}", "numeric", numeric, "cells", texts));
}

static json_t *capture_part(const struct pt_report *report, const struct pt_listing *listing,
                            pt_text_part_fn *write_part)
{
    struct pt_report_options options = *report->options;
    struct capture capture = {.taker.take = take_table, .report = *report};

    options.limit = options.limit ?: MOST_ROWS;
    capture.report.options = &options;
    capture.report.tables = &capture.taker;
    capture.report.out = open_memstream(&capture.text, &capture.length);
    if (!capture.report.out)
        return NULL;
    capture.blocks = json_array();
    write_part(&capture.report, listing);
    take_text(&capture);
    fclose(capture.report.out);
    free(capture.text);
    return capture.blocks;
}

static void write_branches(const struct pt_report *report, const struct pt_listing *listing)
{
    pt_branch_tables_write(report);
}

static void write_path(const struct pt_report *report, const struct pt_listing *listing)
{
    pt_path_threads_write(report);
}

json_t *pt_html_tables(const struct pt_report *report, const struct pt_listing *listing)
{
    return json_pack("{so so so so}", "data", capture_part(report, listing, pt_data_tables_write),
                     "branches", capture_part(report, listing, write_branches), "path",
                     capture_part(report, listing, write_path), "ranks",
                     capture_part(report, listing, pt_ranks_write));
}
