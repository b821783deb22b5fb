/* The page is the files in page/, around the profile as JSON. page/profile.js reads that. */
#include "src/report/html.h"

#include "src/profile/derived_rule.h"
#include "src/profile/locks.h"
#include "src/profile/topdown.h"
#include "src/profile/wait_rows.h"
#include "src/profile/waiting.h"
#include "src/report/json.h"
#include "src/report/names.h"

static const unsigned char markup[] = {
#include "src/report/markup.inc"
};
static const unsigned char style[] = {
#include "src/report/style.inc"
};
static const unsigned char script[] = {
#include "src/report/script.inc"
};

static json_t *describe_rule(const struct pt_profile *profile, uint32_t derived)
{
    struct pt_derived_rule rule = pt_derived_rule_of(profile, derived);
    g_autofree char *postfix = pt_formula_postfix(rule.formula);
    json_t *sampled = json_array();

    for (int id = 0; id < PT_MAX_METRICS; id++)
        if (rule.sampled >> id & 1)
            json_array_append_new(sampled, json_pack("[if]", id, rule.sample_size[id]));
    return json_pack("{ss sb si si sf sf so* so si}", "postfix", postfix, "isSilent",
                     rule.is_silent, "covered", (int)rule.covered, "reader", (int)rule.reader,
                     "leastCoverage", rule.least_coverage, "mostRelative", rule.most_relative,
                     "mostAbsolute", json_real(rule.most_absolute), "sampled", sampled,
                     "leastSamples", PT_FORMULA_MIN_SAMPLES);
}

/* The metrics of wall time that have no column in a table that @ranking ranks. */
static json_t *list_left_out(const struct pt_profile *profile, uint32_t ranking)
{
    json_t *ids = json_array();

    for (uint32_t id = 0; id < pt_profile_count(profile, PT_TABLE_METRICS); id++)
        if (pt_wait_metric_is_aside(profile, id, ranking) &&
            id != pt_wait_metrics_find(profile).off_cpu)
            json_array_append_new(ids, json_integer(id));
    return ids;
}

static json_t *describe_metrics(const struct pt_profile *profile)
{
    static const char *const kinds[PT_METRIC_KINDS] = {[PT_METRIC_EVENT] = "event",
                                                       [PT_METRIC_SAMPLES] = "samples",
                                                       [PT_METRIC_AGENT] = "agent",
                                                       [PT_METRIC_DERIVED] = "derived"};
    json_t *metrics = json_array();

    for (uint32_t id = 0; id < pt_profile_count(profile, PT_TABLE_METRICS); id++) {
        const struct pt_metric *metric = pt_profile_metric(profile, id);

        json_array_append_new(
            metrics,
            json_pack("{si ss ss so ss sb sb so so*}", "id", (int)id, "name", metric->name, "kind",
                      kinds[metric->kind], "unit", pt_json_unit(metric->unit), "formula",
                      metric->formula, "ofTopdown", pt_topdown_owns(profile, id), "isEstimate",
                      pt_locks_are_estimated(profile, id), "leftOut", list_left_out(profile, id),
                      "rule", pt_is_derived(profile, id) ? describe_rule(profile, id) : NULL));
    }
    return metrics;
}

static const char *kind_of_code(const struct pt_image *image)
{
    if (image->kind == PT_MODULE_MARKER)
        return "marker";
    if (image->kind == PT_MODULE_KERNEL || image->kind == PT_MODULE_VDSO)
        return "kernel";
    if (image->kind != PT_MODULE_FILE)
        return "runtime";
    return strstr(image->name, ".so") ? "library" : "program";
}

static json_t *describe_modules(const struct pt_profile *profile)
{
    json_t *modules = json_array();

    for (uint32_t id = 0; id < pt_profile_count(profile, PT_TABLE_IMAGES); id++) {
        const struct pt_image *image = pt_profile_image(profile, id);

        json_array_append_new(modules, json_pack("[ss]", image->name, kind_of_code(image)));
    }
    return modules;
}

static json_t *describe_functions(const struct pt_report *report)
{
    json_t *functions = json_array();

    for (uint32_t id = 0; id < pt_profile_count(report->profile, PT_TABLE_FUNCTIONS); id++)
        json_array_append_new(functions,
                              json_pack("[sIi]", report->labels[id],
                                        (json_int_t)pt_profile_function(report->profile, id)->image,
                                        pt_locks_is_machinery(report->profile, id)));
    return functions;
}

static json_t *describe_locks(const struct pt_profile *profile)
{
    json_t *locks = json_array();
    bool has_locks = pt_profile_find_metric(profile, PT_LOCK_WAIT_METRIC) != PT_NONE;

    for (uint32_t id = 0; has_locks && id < pt_profile_count(profile, PT_TABLE_DATA); id++) {
        const struct pt_datum *datum = pt_profile_datum(profile, id);

        json_array_append_new(
            locks, json_pack("{ss ss}", "name", datum->name ?: "", "place", datum->place ?: ""));
    }
    return locks;
}

static json_t *describe_options(const struct pt_report *report)
{
    const struct pt_report_options *options = report->options;
    uint32_t leading = pt_profile_leading_metric(report->profile);
    json_t *chosen = json_array();

    for (uint32_t id = 0; id < pt_profile_count(report->profile, PT_TABLE_FUNCTIONS); id++)
        if (options->function && report->chosen[id])
            json_array_append_new(chosen, json_integer(id));
    return json_pack("{si si sI sb so}", "metric", (int)options->metric, "exactMetric",
                     leading ? (int)leading : -1, "limit", (json_int_t)options->limit, "perThread",
                     options->per_thread, "chosen", chosen);
}

/* Folded stacks no longer add up to these. Each row is an id and its cells. */
static json_t *pack_totals(const struct pt_rows *functions)
{
    g_autoptr(GByteArray) bytes = g_byte_array_new();

    pt_html_pack(bytes, functions->count);
    for (const struct pt_row *row = functions->rows; row < functions->rows + functions->count;
         row++) {
        pt_html_pack(bytes, row->id);
        for (uint32_t id = 0; id < functions->width; id++) {
            pt_html_pack(bytes, row->total[id].sum);
            pt_html_pack(bytes, row->total[id].samples);
        }
    }
    return pt_html_packed(bytes);
}

static json_t *describe_listing(const struct pt_report *report)
{
    g_autoptr(pt_listing) listing = pt_listing_create(report, &report->options->filter, false);
    json_t *source = pt_html_source(report, listing), *totals = pack_totals(&listing->functions);

    pt_listing_narrow(listing, report);
    return json_pack("{so so so so}", "run", pt_html_run(report, listing), "tables",
                     pt_html_tables(report, listing), "source", source, "totals", totals);
}

/* In two halves, so that only one call tree is in memory at a time. */
static json_t *describe_profile(const struct pt_report *report)
{
    json_t *listed = describe_listing(report);
    struct pt_html_stacks *stacks = pt_html_stacks_create(report);

    if (!pt_html_stacks_are_folded(stacks))
        json_object_del(listed, "totals");

    json_t *data = json_pack(
        "{so so so so so so so so}", "listed", listed, "options", describe_options(report),
        "metrics", describe_metrics(report->profile), "modules", describe_modules(report->profile),
        "functions", describe_functions(report), "locks", describe_locks(report->profile), "stacks",
        pt_html_stacks_describe(stacks), "samples", pt_html_samples(report, stacks));
    pt_html_stacks_destroy(stacks);
    return data;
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

    if (!data)
        return pt_error_create("cannot write the report: out of memory");
    fprintf(report->out, "%s<style>\n%s</style>%s", halves[0], style, halves[1]);
    fputs("<script type=\"application/json\" id=\"data\">", report->out);
    json_dump_callback(data, write_escaped, report->out, JSON_COMPACT);
    fprintf(report->out, "</script>\n<script>\n%s</script>\n", script);
    return NULL;
}
