/* The Trace Event Format of Perfetto and Chrome: a flame chart for each thread, and one for its
 * waits. Slices are pairs of events, since readers may swap nested complete events of one length.
 */
#include <inttypes.h>

#include "src/base/int_map.h"
#include "src/report/json.h"
#include "src/report/names.h"
#include "src/report/timeline.h"

/* No id of Linux reaches this. */
#define FIRST_SPARE_ID 10000000

struct open_slice {
    uint32_t node;
    uint64_t sum_before;
};

struct trace_file {
    struct pt_timeline *timeline;
    FILE *out;
    char *metric;   /* as a JSON string */
    char **modules; /* likewise, by image */
    uint32_t *pids; /* by process; 0 until it is declared */
    struct pt_int_map taken_ids;
    uint32_t spare_id;
    const char *separator;

    /* Of the lane that is being written. */
    uint32_t pid;
    uint32_t tid;
    const char *value_name;
    GArray *open;
    uint64_t sum;
};

/* One id may stand for several tracks: a thread's waits, its other names, or another host's. */
static uint32_t unique_id(struct trace_file *file, bool of_thread, uint32_t id)
{
    uint32_t fresh = file->taken_ids.count + 1;

    if (id && id < FIRST_SPARE_ID &&
        pt_int_map_intern(&file->taken_ids, pt_int_pair(of_thread, id), fresh) == fresh)
        return id;
    return file->spare_id++;
}

static void begin_event(struct trace_file *file, char phase, uint64_t time)
{
    fprintf(file->out, "%s\n{\"ph\":\"%c\",\"pid\":%u,\"tid\":%u,\"ts\":%" PRIu64, file->separator,
            phase, file->pid, file->tid, time / PT_MICROSECOND);
    file->separator = ",";
}

static void write_name(struct trace_file *file, const char *kind, const char *name)
{
    g_autofree char *quoted = pt_json_quote(name);

    begin_event(file, 'M', 0);
    fprintf(file->out, ",\"cat\":\"__metadata\",\"name\":\"%s\",\"args\":{\"name\":%s}}", kind,
            quoted);
}

static void begin_slice_event(struct trace_file *file, char phase, uint64_t time, uint32_t node)
{
    uint32_t function = file->timeline->tree->nodes[node].function;
    uint32_t image = pt_profile_function(file->timeline->report->profile, function)->image;

    begin_event(file, phase, time);
    fprintf(file->out, ",\"cat\":%s,\"name\":%s", file->modules[image],
            file->timeline->names[function]);
}

static void close_slices(struct trace_file *file, uint32_t kept, uint64_t time)
{
    for (guint depth = file->open->len; depth-- > kept;) {
        const struct open_slice *slice = &g_array_index(file->open, struct open_slice, depth);

        begin_slice_event(file, 'E', time, slice->node);
        fprintf(file->out, ",\"args\":{%s:%" PRIu64 "}}", file->value_name,
                file->sum - slice->sum_before);
    }
    g_array_set_size(file->open, kept);
}

static void write_lane(struct trace_file *file, const GArray *lane)
{
    uint64_t end = 0;

    for (guint at = 0; at < lane->len && !ferror(file->out); at++) {
        const struct pt_timed_stack *span = pt_span_at(lane, at);
        const uint32_t *nodes;
        uint32_t depth = pt_timeline_stack(file->timeline, span->node, &nodes), kept = 0;

        while (span->begin == end && kept < MIN(depth, file->open->len) &&
               g_array_index(file->open, struct open_slice, kept).node == nodes[kept])
            kept++;
        close_slices(file, kept, end);
        for (; kept < depth; kept++) {
            struct open_slice slice = {nodes[kept], file->sum};

            g_array_append_val(file->open, slice);
            begin_slice_event(file, 'B', span->begin, slice.node);
            fputc('}', file->out);
        }
        file->sum += span->value;
        end = span->end;
    }
    close_slices(file, 0, end);
}

static void write_track(struct pt_timeline *timeline, const struct pt_track *track, void *user)
{
    struct trace_file *file = user;
    const struct pt_thread *thread = pt_profile_thread(timeline->report->profile, track->thread);
    const struct pt_process *process =
        pt_profile_process(timeline->report->profile, thread->process);

    for (int lane = 0; lane < PT_LANES; lane++) {
        if (!track->lanes[lane]->len)
            continue;

        bool waits = lane == PT_LANE_WAITS;
        g_autofree char *name = g_strconcat(track->label, waits ? " waits" : "", NULL);

        file->tid = unique_id(file, true, thread->tid);
        file->pid = file->pids[thread->process];
        if (!file->pid) {
            file->pid = file->pids[thread->process] = unique_id(file, false, process->pid);
            write_name(file, "process_name", process->name);
        }
        write_name(file, "thread_name", name);
        file->value_name = waits ? "\"waited\"" : file->metric;
        write_lane(file, track->lanes[lane]);
    }
}

struct pt_error *pt_write_trace(const struct pt_report *report)
{
    const struct pt_profile *profile = report->profile;
    uint32_t images = pt_profile_count(profile, PT_TABLE_IMAGES);
    g_autoptr(pt_timeline) timeline = pt_timeline_create(report);
    g_autofree char *metric = pt_json_quote(timeline->metric->name);
    g_auto(GStrv) modules = g_new0(char *, images + 1);
    g_autofree uint32_t *pids = g_new0(uint32_t, pt_profile_count(profile, PT_TABLE_PROCESSES));
    g_autoptr(GArray) open = g_array_new(false, false, sizeof(struct open_slice));
    json_auto_t *about =
        json_pack("{so so}", "facts", pt_json_facts(profile), "notes", pt_json_notes(profile));
    struct trace_file file = {timeline,        report->out, metric,
                              modules,         pids,        .spare_id = FIRST_SPARE_ID,
                              .separator = "", .open = open};

    for (uint32_t id = 0; id < images; id++) {
        const char *name = pt_profile_image(profile, id)->name;

        modules[id] = pt_json_quote(*name ? name : "other");
    }
    fputs("{\"traceEvents\":[", report->out);
    pt_timeline_each_track(timeline, write_track, &file);
    fputs("\n],\"otherData\":", report->out);
    json_dumpf(about, report->out, JSON_COMPACT);
    fputs("}\n", report->out);
    pt_int_map_clear(&file.taken_ids);
    return NULL;
}
