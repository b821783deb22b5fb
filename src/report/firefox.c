/* The processed format of the Firefox Profiler, which upgrades older versions as it loads them.
 * Each thread has tables of its own, stored by column. Waits are markers with stacks. */
#include <inttypes.h>

#include "src/base/int_map.h"
#include "src/report/json.h"
#include "src/report/names.h"
#include "src/report/timeline.h"

#define PROCESSED_VERSION 48
#define GECKO_VERSION 29
#define INTERVAL_PHASE "1"
#define LIBRARY_RESOURCE "1"

/* The ids of a profile's table that one thread uses, numbered from 0. */
struct id_list {
    GArray *ids;
    struct pt_int_map places;
};

/* A function's place is also that of its frame and its name. The modules' names follow those. */
struct firefox_thread {
    const struct pt_timeline *timeline;
    const struct pt_profile *profile;
    FILE *out;
    struct id_list nodes;
    struct id_list functions;
    struct id_list images;
    const GArray *lane; /* that is being written */
};

typedef void cell_fn(const struct firefox_thread *thread, uint32_t row);

/* Has a function for its cells, or one text for all. A table's last has no name. */
struct firefox_column {
    const char *name;
    cell_fn *write;
    const char *constant;
};

static void list_add(struct id_list *list, uint32_t id)
{
    if (pt_int_map_intern(&list->places, id, list->ids->len + 1) > list->ids->len)
        g_array_append_val(list->ids, id);
}

static uint32_t id_at(const struct id_list *list, uint32_t place)
{
    return g_array_index(list->ids, uint32_t, place);
}

static void write_place(const struct firefox_thread *thread, const struct id_list *list,
                        uint32_t id)
{
    fprintf(thread->out, "%u", pt_int_map_get(&list->places, id) - 1);
}

static void write_milliseconds(FILE *out, uint64_t time)
{
    fprintf(out, "%" PRIu64 ".%06" PRIu64, (uint64_t)(time / PT_MILLISECOND),
            (uint64_t)(time % PT_MILLISECOND));
}

static uint32_t function_of(const struct firefox_thread *thread, uint32_t node)
{
    return thread->timeline->tree->nodes[node].function;
}

static void row_number(const struct firefox_thread *thread, uint32_t row)
{
    fprintf(thread->out, "%u", row);
}

static void span_begin(const struct firefox_thread *thread, uint32_t row)
{
    write_milliseconds(thread->out, pt_span_at(thread->lane, row)->begin);
}

static void span_end(const struct firefox_thread *thread, uint32_t row)
{
    write_milliseconds(thread->out, pt_span_at(thread->lane, row)->end);
}

static void span_length(const struct firefox_thread *thread, uint32_t row)
{
    const struct pt_timed_stack *span = pt_span_at(thread->lane, row);

    fprintf(thread->out, "%" PRIu64, span->end - span->begin);
}

static void span_stack(const struct firefox_thread *thread, uint32_t row)
{
    write_place(thread, &thread->nodes, pt_span_at(thread->lane, row)->node);
}

static void span_weight(const struct firefox_thread *thread, uint32_t row)
{
    uint64_t value = pt_span_at(thread->lane, row)->value;

    if (thread->timeline->metric->unit == PT_UNIT_NANOSECONDS)
        write_milliseconds(thread->out, value);
    else
        fprintf(thread->out, "%" PRIu64, value);
}

/* A wait's innermost frame is its reason. */
static void wait_name(const struct firefox_thread *thread, uint32_t row)
{
    write_place(thread, &thread->functions,
                function_of(thread, pt_span_at(thread->lane, row)->node));
}

static void wait_data(const struct firefox_thread *thread, uint32_t row)
{
    fputs("{\"type\":\"Wait\",\"cause\":{\"time\":", thread->out);
    span_begin(thread, row);
    fputs(",\"stack\":", thread->out);
    span_stack(thread, row);
    fputs("}}", thread->out);
}

static void stack_frame(const struct firefox_thread *thread, uint32_t row)
{
    write_place(thread, &thread->functions, function_of(thread, id_at(&thread->nodes, row)));
}

static void stack_prefix(const struct firefox_thread *thread, uint32_t row)
{
    uint32_t node = id_at(&thread->nodes, row);
    uint32_t parent = node ? thread->timeline->tree->nodes[node].parent : 0;

    if (parent)
        write_place(thread, &thread->nodes, parent);
    else
        fputs("null", thread->out);
}

static void stack_category(const struct firefox_thread *thread, uint32_t row)
{
    fprintf(thread->out, "%d",
            pt_code_kind_of(thread->profile, function_of(thread, id_at(&thread->nodes, row))));
}

static void frame_category(const struct firefox_thread *thread, uint32_t row)
{
    fprintf(thread->out, "%d", pt_code_kind_of(thread->profile, id_at(&thread->functions, row)));
}

static void function_resource(const struct firefox_thread *thread, uint32_t row)
{
    write_place(thread, &thread->images,
                pt_profile_function(thread->profile, id_at(&thread->functions, row))->image);
}

static void resource_library(const struct firefox_thread *thread, uint32_t row)
{
    fprintf(thread->out, "%u", id_at(&thread->images, row));
}

static void resource_name(const struct firefox_thread *thread, uint32_t row)
{
    fprintf(thread->out, "%u", thread->functions.ids->len + row);
}

/* One to a line would triple the length of these. */
/* clang-format off */
static const struct firefox_column marker_columns[] = {
    {"name", wait_name, NULL}, {"startTime", span_begin, NULL}, {"endTime", span_end, NULL},
    {"data", wait_data, NULL}, {"phase", NULL, INTERVAL_PHASE}, {"category", NULL, "0"}, {0}};
static const struct firefox_column stack_columns[] = {
    {"frame", stack_frame, NULL}, {"prefix", stack_prefix, NULL},
    {"category", stack_category, NULL}, {"subcategory", NULL, "0"}, {0}};
static const struct firefox_column frame_columns[] = {
    {"func", row_number, NULL}, {"category", frame_category, NULL}, {"subcategory", NULL, "0"},
    {"address", NULL, "-1"}, {"inlineDepth", NULL, "0"}, {"nativeSymbol", NULL, "null"},
    {"innerWindowID", NULL, "0"}, {"implementation", NULL, "null"}, {"line", NULL, "null"},
    {"column", NULL, "null"}, {0}};
static const struct firefox_column function_columns[] = {
    {"name", row_number, NULL}, {"resource", function_resource, NULL}, {"isJS", NULL, "false"},
    {"relevantForJS", NULL, "false"}, {"fileName", NULL, "null"}, {"lineNumber", NULL, "null"},
    {"columnNumber", NULL, "null"}, {0}};
static const struct firefox_column resource_columns[] = {
    {"lib", resource_library, NULL}, {"name", resource_name, NULL}, {"host", NULL, "null"},
    {"type", NULL, LIBRARY_RESOURCE}, {0}};
/* clang-format on */

static void write_table(const struct firefox_thread *thread, const char *name, uint32_t rows,
                        const struct firefox_column *columns, const char *other_members)
{
    fprintf(thread->out, ",\n\"%s\":{%s\"length\":%u", name, other_members, rows);
    for (; columns->name && !ferror(thread->out); columns++) {
        fprintf(thread->out, ",\"%s\":[", columns->name);
        for (uint32_t row = 0; row < rows; row++) {
            if (row)
                fputc(',', thread->out);
            if (columns->write)
                columns->write(thread, row);
            else
                fputs(columns->constant, thread->out);
        }
        fputc(']', thread->out);
    }
    fputc('}', thread->out);
}

/* Without CPU time the activity graph would draw a thread as busy between its samples. */
static bool spans_are_cpu_time(const struct pt_metric *metric)
{
    return metric->kind == PT_METRIC_EVENT &&
           (metric->unit == PT_UNIT_NANOSECONDS ||
            (metric->frequency && g_str_has_prefix(metric->name, "cycles")));
}

static void write_tables(struct firefox_thread *thread, const struct pt_track *track)
{
    const struct pt_metric *metric = thread->timeline->metric;
    const struct firefox_column sample_columns[] = {
        {"stack", span_stack, NULL},
        {"time", span_end, NULL},
        {"weight", span_weight, NULL},
        {spans_are_cpu_time(metric) ? "threadCPUDelta" : NULL, span_length, NULL},
        {0}};

    thread->lane = track->lanes[PT_LANE_METRIC];
    write_table(thread, "samples", thread->lane->len, sample_columns,
                metric->unit == PT_UNIT_NANOSECONDS ? "\"weightType\":\"tracing-ms\","
                                                    : "\"weightType\":\"samples\",");
    thread->lane = track->lanes[PT_LANE_WAITS];
    write_table(thread, "markers", thread->lane->len, marker_columns, "");
    write_table(thread, "stackTable", thread->nodes.ids->len, stack_columns, "");
    write_table(thread, "frameTable", thread->functions.ids->len, frame_columns, "");
    write_table(thread, "funcTable", thread->functions.ids->len, function_columns, "");
    write_table(thread, "resourceTable", thread->images.ids->len, resource_columns, "");
    fputs(",\n\"stringArray\":[", thread->out);
    for (guint at = 0; at < thread->functions.ids->len; at++)
        fprintf(thread->out, "%s%s", at ? "," : "",
                thread->timeline->names[id_at(&thread->functions, at)]);
    for (guint at = 0; at < thread->images.ids->len; at++) {
        g_autofree char *name =
            pt_json_quote(pt_profile_image(thread->profile, id_at(&thread->images, at))->name);

        fprintf(thread->out, ",%s", name);
    }
    fputs("]}", thread->out);
}

static void list_stacks(struct firefox_thread *thread, struct pt_timeline *timeline,
                        const GArray *lane)
{
    for (guint at = 0; at < lane->len; at++) {
        uint32_t node = pt_span_at(lane, at)->node;
        const uint32_t *nodes;

        if (pt_int_map_get(&thread->nodes.places, node))
            continue;
        for (uint32_t depth = pt_timeline_stack(timeline, node, &nodes), i = 0; i < depth; i++) {
            uint32_t function = function_of(thread, nodes[i]);

            list_add(&thread->nodes, nodes[i]);
            list_add(&thread->functions, function);
            list_add(&thread->images, pt_profile_function(thread->profile, function)->image);
        }
    }
}

/* Ids are texts, made unique by a suffix: threads are renamed, and hosts share numbers. */
static json_t *describe_thread(const struct pt_profile *profile, uint32_t id)
{
    const struct pt_thread *row = pt_profile_thread(profile, id);
    const struct pt_process *process = pt_profile_process(profile, row->process);
    g_autofree char *name = pt_thread_name(profile, id);
    bool is_latest = row->tid && row->state != PT_THREAD_RENAMED;

    return json_pack("{ss ss so so sb ss si sn si sn s[] s{s[] s[] s[] s[] si}}", "name", name,
                     "processName", process->name, "pid",
                     process->rank == PT_NONE ? json_sprintf("%u", process->pid)
                                              : json_sprintf("%u.%u", process->pid, process->rank),
                     "tid",
                     is_latest && process->rank == PT_NONE ? json_sprintf("%u", row->tid)
                                                           : json_sprintf("%u.%u", row->tid, id),
                     "isMainThread", is_latest && row->tid == process->pid, "processType",
                     "default", "processStartupTime", 0, "processShutdownTime", "registerTime", 0,
                     "unregisterTime", "pausedRanges", "nativeSymbols", "libIndex", "address",
                     "name", "functionSize", "length", 0);
}

static void write_track(struct pt_timeline *timeline, const struct pt_track *track, void *user)
{
    struct firefox_thread thread = {timeline, timeline->report->profile,
                                    .out = timeline->report->out};
    struct id_list *lists[] = {&thread.nodes, &thread.functions, &thread.images};
    json_auto_t *about = describe_thread(thread.profile, track->thread);
    uint32_t *written = user;

    for (size_t i = 0; i < G_N_ELEMENTS(lists); i++)
        lists[i]->ids = g_array_new(false, false, sizeof(uint32_t));
    for (int lane = 0; lane < PT_LANES; lane++)
        list_stacks(&thread, timeline, track->lanes[lane]);
    fputs((*written)++ ? ",\n{" : "\n{", thread.out);
    json_dumpf(about, thread.out, JSON_COMPACT | JSON_EMBED);
    write_tables(&thread, track);
    for (size_t i = 0; i < G_N_ELEMENTS(lists); i++) {
        g_array_unref(lists[i]->ids);
        pt_int_map_clear(&lists[i]->places);
    }
}

static void add_entry(json_t *entries, const char *label, const char *value)
{
    json_array_append_new(
        entries, json_pack("{ss ss ss}", "label", label, "format", "string", "value", value));
}

static json_t *describe_run(const struct pt_timeline *timeline)
{
    static const char *const categories[PT_CODE_KINDS][2] = {
        [PT_CODE_OTHER] = {"Other", "grey"},
        [PT_CODE_PROGRAM] = {"Program", "orange"},
        [PT_CODE_LIBRARY] = {"Library", "green"},
        [PT_CODE_KERNEL] = {"Kernel", "blue"},
    };
    const struct pt_profile *profile = timeline->report->profile;
    json_t *kinds = json_array(), *entries = json_array();

    for (int kind = 0; kind < PT_CODE_KINDS; kind++)
        json_array_append_new(kinds, json_pack("{ss ss s[s]}", "name", categories[kind][0], "color",
                                               categories[kind][1], "subcategories", "Other"));
    add_entry(entries, "Metric", timeline->metric->name);
    for (uint32_t id = 0; id < pt_profile_count(profile, PT_TABLE_NOTES); id++)
        add_entry(entries, "Note", pt_profile_note(profile, id)->text);
    return json_pack(
        "{si si ss sf si si si sb sb sb sb so s{ss ss ss} s[{ss s[sss] s[]}] s[{ss so}]}",
        "preprocessedProfileVersion", PROCESSED_VERSION, "version", GECKO_VERSION, "product",
        pt_profile_title(profile), "interval",
        (double)pt_timeline_interval(timeline) / PT_MILLISECOND, "startTime", 0, "processType", 0,
        "stackwalk", 1, "symbolicated", true, "symbolicationNotSupported", true,
        "usesOnlyOneStackType", true, "sourceCodeIsNotOnSearchfox", true, "categories", kinds,
        "sampleUnits", "time", "ms", "eventDelay", "ms", "threadCPUDelta", "ns", "markerSchema",
        "name", "Wait", "display", "marker-chart", "marker-table", "timeline-overview", "data",
        "extra", "label", "prof-top", "entries", entries);
}

static json_t *describe_libraries(const struct pt_profile *profile)
{
    json_t *list = json_array();

    for (uint32_t id = 0; id < pt_profile_count(profile, PT_TABLE_IMAGES); id++) {
        const struct pt_image *image = pt_profile_image(profile, id);

        json_array_append_new(list, json_pack("{ss ss ss ss ss ss ss}", "name", image->name, "path",
                                              image->path, "debugName", image->name, "debugPath",
                                              image->path, "codeId", image->build_id, "breakpadId",
                                              "", "arch", ""));
    }
    return list;
}

struct pt_error *pt_write_firefox(const struct pt_report *report)
{
    g_autoptr(pt_timeline) timeline = pt_timeline_create(report);
    json_auto_t *head = json_pack("{so so s[]}", "meta", describe_run(timeline), "libs",
                                  describe_libraries(report->profile), "pages");
    uint32_t written = 0;

    fputc('{', report->out);
    json_dumpf(head, report->out, JSON_COMPACT | JSON_EMBED);
    fputs(",\n\"threads\":[", report->out);
    pt_timeline_each_track(timeline, write_track, &written);
    fputs("]}\n", report->out);
    return NULL;
}
