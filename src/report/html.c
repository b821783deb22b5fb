/* The page is the files in page/, around the profile as JSON. page/profile.js reads that. */
#include <string.h>

#include "src/profile/topdown.h"
#include "src/report/figures.h"
#include "src/report/head.h"
#include "src/report/json.h"
#include "src/report/listing.h"
#include "src/report/names.h"
#include "src/report/topdown.h"

static const unsigned char markup[] = {
#include "src/report/markup.inc"
};
static const unsigned char style[] = {
#include "src/report/style.inc"
};
static const unsigned char script[] = {
#include "src/report/script.inc"
};

/* The flame graph's nodes, as columns. Node 0 is the root, and a parent precedes its children. */
struct graph {
    json_t *frames; /* [name, module] of each function by id, and then of each thread */
    json_t *parents;
    json_t *frame_ids;
    json_t *metrics;
};

static size_t add_node(struct graph *graph, const struct pt_profile *profile, size_t parent,
                       size_t frame, const struct pt_cell *total)
{
    for (uint32_t metric = 0; metric < json_array_size(graph->metrics); metric++)
        json_array_append_new(json_object_get(json_array_get(graph->metrics, metric), "nodes"),
                              pt_json_value(profile, metric, total));
    json_array_append_new(graph->parents, json_integer(parent));
    json_array_append_new(graph->frame_ids, json_integer(frame));
    return json_array_size(graph->parents) - 1;
}

static size_t add_frame(struct graph *graph, const char *name, const char *module)
{
    json_array_append_new(graph->frames, json_pack("[ss]", name, module));
    return json_array_size(graph->frames) - 1;
}

static void add_part(const struct pt_report *report, const struct pt_filter *filter,
                     const struct pt_row *thread, void *user)
{
    struct graph *graph = user;
    g_autoptr(pt_tree) tree = pt_tree_create(report->profile, filter);
    g_autofree size_t *nodes = g_new0(size_t, tree->count);

    if (thread) {
        g_autofree char *label = pt_thread_label(report->profile, thread->id);

        nodes[0] = add_node(graph, report->profile, 0, add_frame(graph, label, ""), thread->total);
    }
    if (!pt_cells_empty(pt_tree_self(tree, 0), tree->width))
        add_node(graph, report->profile, nodes[0], PT_FUNCTION_ROOT, pt_tree_self(tree, 0));
    for (uint32_t id = 1; id < tree->count; id++)
        nodes[id] = add_node(graph, report->profile, nodes[tree->nodes[id].parent],
                             tree->nodes[id].function, pt_tree_total(tree, id));
}

static json_t *describe_metric(const struct pt_profile *profile, uint32_t id,
                               const struct pt_rows *functions)
{
    const struct pt_metric *metric = pt_profile_metric(profile, id);
    json_t *self = json_array(), *total = json_array();

    for (uint32_t at = 0; at < functions->count; at++) {
        json_array_append_new(self, pt_json_value(profile, id, functions->rows[at].self));
        json_array_append_new(total, pt_json_value(profile, id, functions->rows[at].total));
    }
    return json_pack("{ss so sb sb so so s[]}", "name", metric->name, "unit",
                     pt_json_unit(metric->unit), "derived", pt_is_derived(profile, id), "topdown",
                     pt_topdown_owns(profile, id), "self", self, "total", total, "nodes");
}

static json_t *describe_profile(const struct pt_report *report)
{
    const struct pt_profile *profile = report->profile;
    const struct pt_report_options *options = report->options;
    g_autoptr(pt_listing) listing = pt_listing_create(report, &options->filter, false);
    g_autofree char *head = pt_head_text(profile, &options->filter);
    struct graph graph = {json_array(), json_array(), json_array(), json_array()};
    json_t *rows = json_array();
    g_autofree char *unseen = pt_report_not_sampled(report, listing, " of CPU time");
    const char *search = "";

    for (uint32_t id = 0; id < pt_profile_count(profile, PT_TABLE_FUNCTIONS); id++) {
        add_frame(&graph, report->labels[id], pt_module_name(profile, id));
        if (options->function && report->chosen[id])
            search = pt_frame_name(profile, id);
    }
    for (uint32_t at = 0; at < listing->functions.count; at++)
        json_array_append_new(rows, json_integer(listing->functions.rows[at].id));
    for (uint32_t id = 0; id < pt_profile_count(profile, PT_TABLE_METRICS); id++)
        json_array_append_new(graph.metrics, describe_metric(profile, id, &listing->functions));
    add_node(&graph, profile, 0, add_frame(&graph, "[all]", ""), listing->whole);
    pt_report_each_part(report, add_part, &graph);
    return json_pack("{ss ss ss si so so so so so ss so?}", "command",
                     pt_profile_find_fact(profile, "command"), "head", head, "search", search,
                     "metric", (int)options->metric, "metrics", graph.metrics, "frames",
                     graph.frames, "parents", graph.parents, "frameIds", graph.frame_ids, "rows",
                     rows, "unseen", unseen, "topdown", pt_topdown_page_data(report, listing));
}

/* Without a '<', no name can end the script element or open a comment in it. */
static int write_escaped(const char *json, size_t size, void *out)
{
    for (const char *mark; (mark = memchr(json, '<', size)); json = mark + 1) {
        fwrite(json, 1, mark - json, out);
        fputs("\\u003c", out);
        size -= mark + 1 - json;
    }
    fwrite(json, 1, size, out);
    return 0;
}

struct pt_error *pt_write_html(const struct pt_report *report)
{
    json_auto_t *data = describe_profile(report);
    g_auto(GStrv) halves = g_strsplit((const char *)markup, "<!-- style -->", 2);

    fprintf(report->out, "%s<style>\n%s</style>%s", halves[0], style, halves[1]);
    pt_call_tables_write(report);
    fputs("<script type=\"application/json\" id=\"data\">", report->out);
    if (json_dump_callback(data, write_escaped, report->out, JSON_COMPACT | JSON_REAL_PRECISION(5)))
        return pt_error_create("cannot write the report: out of memory");
    fprintf(report->out, "</script>\n<script>\n%s</script>\n", script);
    return NULL;
}
