/* speedscope's own format: a sampled profile for each thread, and one for its waits. */
#include <inttypes.h>

#include "src/report/json.h"
#include "src/report/names.h"
#include "src/report/timeline.h"

struct speedscope_file {
    uint32_t profiles;
    uint32_t busiest; /* the one that opens first */
    uint64_t most;
};

static bool ends_run(const GArray *lane, guint at)
{
    return at + 1 == lane->len || pt_span_at(lane, at)->node != pt_span_at(lane, at + 1)->node;
}

static void write_stacks(struct pt_timeline *timeline, const GArray *lane, FILE *out)
{
    for (guint at = 0; at < lane->len && !ferror(out); at++) {
        const uint32_t *nodes;

        if (!ends_run(lane, at))
            continue;

        uint32_t depth = pt_timeline_stack(timeline, pt_span_at(lane, at)->node, &nodes);
        for (uint32_t i = 0; i < depth; i++)
            fprintf(out, "%c%u", i ? ',' : '[', timeline->tree->nodes[nodes[i]].function);
        fputs(at + 1 < lane->len ? "],\n" : "]", out);
    }
}

/* Returns their sum. */
static uint64_t write_weights(const GArray *lane, FILE *out)
{
    uint64_t sum = 0, written = 0;

    for (guint at = 0; at < lane->len; at++) {
        sum += pt_span_at(lane, at)->value;
        if (ends_run(lane, at)) {
            fprintf(out, "%" PRIu64 "%s", sum - written, at + 1 < lane->len ? "," : "");
            written = sum;
        }
    }
    return sum;
}

static void write_track(struct pt_timeline *timeline, const struct pt_track *track, void *user)
{
    struct speedscope_file *file = user;
    FILE *out = timeline->report->out;

    for (int lane = 0; lane < PT_LANES; lane++) {
        if (!track->lanes[lane]->len)
            continue;

        bool waits = lane == PT_LANE_WAITS;
        g_autofree char *title =
            g_strdup_printf("%s: %s", track->label, waits ? "waits" : timeline->metric->name);
        g_autofree char *name = pt_json_quote(title);

        fprintf(out,
                "%s\n{\"type\":\"sampled\",\"name\":%s,\"unit\":\"%s\",\"startValue\":0,"
                "\"samples\":[\n",
                file->profiles ? "," : "", name,
                waits || timeline->metric->unit == PT_UNIT_NANOSECONDS ? "nanoseconds" : "none");
        write_stacks(timeline, track->lanes[lane], out);
        fputs("],\n\"weights\":[", out);

        uint64_t sum = write_weights(track->lanes[lane], out);
        fprintf(out, "],\"endValue\":%" PRIu64 "}", sum);
        if (!waits && sum > file->most) {
            file->most = sum;
            file->busiest = file->profiles;
        }
        file->profiles++;
    }
}

struct pt_error *pt_write_speedscope(const struct pt_report *report)
{
    g_autoptr(pt_timeline) timeline = pt_timeline_create(report);
    g_autofree char *name = pt_json_quote(pt_profile_title(report->profile));
    struct speedscope_file file = {0};

    fprintf(report->out,
            "{\"$schema\":\"https://www.speedscope.app/file-format-schema.json\","
            "\"exporter\":\"prof-top\",\"name\":%s,\"shared\":{\"frames\":[",
            name);
    for (uint32_t id = 0; timeline->names[id]; id++) {
        g_autofree char *module = pt_json_quote(pt_module_name(report->profile, id));

        fprintf(report->out, "%s\n{\"name\":%s,\"file\":%s}", id ? "," : "", timeline->names[id],
                module);
    }
    fputs("]},\n\"profiles\":[", report->out);
    pt_timeline_each_track(timeline, write_track, &file);
    fprintf(report->out, "],\n\"activeProfileIndex\":%u}\n", file.busiest);
    return NULL;
}
