/* Scripts rely on this format: add members, but never rename one or change its meaning. */
#include "src/report/json.h"

#include <math.h>

#include "src/profile/deadlocks.h"
#include "src/profile/derived.h"
#include "src/profile/locks.h"
#include "src/profile/totals.h"
#include "src/report/branches.h"
#include "src/report/data.h"
#include "src/report/listing.h"
#include "src/report/names.h"
#include "src/report/topdown.h"

#define FORMAT_VERSION 1
#define DUMP_FLAGS JSON_REAL_PRECISION(9)

static json_t *whole_number(uint64_t number)
{
    return json_integer(MIN(number, INT64_MAX));
}

/* For the figures where 0 means that there is none. */
static json_t *number_or_null(uint64_t number)
{
    return number ? whole_number(number) : json_null();
}

static json_t *text_or_null(const char *text)
{
    return *text ? json_string(text) : json_null();
}

static json_t *real_or_null(double number)
{
    return isfinite(number) ? json_real(number) : json_null();
}

/* Counted from the start, as --from and --to are. */
static json_t *time_or_null(const struct pt_profile *profile, uint64_t time)
{
    return time ? whole_number(time - MIN(time, pt_profile_start(profile))) : json_null();
}

static void add_count(json_t *entry, const struct pt_profile *profile, uint32_t id,
                      struct pt_total total)
{
    if (total.basis != PT_TOTAL_COUNTED)
        return;
    if (pt_is_derived(profile, id)) {
        json_object_set_new(entry, "counted", real_or_null(total.value));
        return;
    }
    json_object_set_new(entry, "counted", whole_number(total.counted));
    json_object_set_new(entry, "not_sampled", whole_number(total.not_sampled));
}

static json_t *describe_metrics(const struct pt_profile *profile, const struct pt_cell *whole,
                                const struct pt_quality *quality)
{
    static const char *const kinds[] = {
        [PT_METRIC_EVENT] = "event",
        [PT_METRIC_SAMPLES] = "samples",
        [PT_METRIC_AGENT] = "agent",
        [PT_METRIC_DERIVED] = "derived",
    };
    G_STATIC_ASSERT(G_N_ELEMENTS(kinds) == PT_METRIC_KINDS);
    json_t *list = json_array();

    for (uint32_t id = 0; id < pt_profile_count(profile, PT_TABLE_METRICS); id++) {
        const struct pt_metric *metric = pt_profile_metric(profile, id);
        bool is_event = metric->kind == PT_METRIC_EVENT;
        double enabled = quality->counters[id].enabled;
        bool is_read = is_event && !pt_metric_takes_samples(profile, id);
        json_t *entry = json_pack(
            "{ss so so so}", "name", metric->name, "unit", pt_json_unit(metric->unit), "samples",
            pt_is_derived(profile, id) ? json_null()
                                       : whole_number(is_read ? 0 : whole[id].samples),
            "total", pt_json_value(profile, id, whole));

        add_count(entry, profile, id, pt_total_of(profile, quality, whole, id));
        json_object_set_new(entry, "kind", json_string(kinds[metric->kind]));
        json_object_set_new(entry, "formula", text_or_null(metric->formula));
        json_object_set_new(entry, "frequency", number_or_null(metric->frequency));
        json_object_set_new(entry, "period", number_or_null(metric->period));
        json_object_set_new(entry, "precise",
                            is_event ? json_boolean(metric->precise) : json_null());
        json_object_set_new(
            entry, "running_share",
            real_or_null(enabled > 0 ? MIN(1, quality->counters[id].running / enabled) : NAN));
        json_object_set_new(entry, "throttled",
                            is_event ? whole_number(quality->counters[id].throttled) : json_null());
        json_object_set_new(entry, "blurred", json_boolean(pt_metric_is_blurred(profile, id)));
        json_object_set_new(entry, "estimated", json_boolean(pt_locks_are_estimated(profile, id)));
        json_object_set_new(entry, "silent", is_event ? json_boolean(metric->silent) : json_null());
        json_object_set_new(entry, "since", time_or_null(profile, metric->since));
        json_object_set_new(entry, "until", time_or_null(profile, metric->until));
        json_object_set_new(entry, "dropped",
                            is_event ? json_boolean(metric->dropped) : json_null());
        json_array_append_new(list, entry);
    }
    return list;
}

/* Takes @entry. */
static void stream_thread(const struct pt_report *report, uint32_t id, json_t *entry, bool is_first)
{
    fputs(is_first ? "\n  {" : ",\n  {", report->out);
    json_dumpf(entry, report->out, DUMP_FLAGS | JSON_EMBED);
    json_decref(entry);
    if (report->options->per_thread) {
        struct pt_filter filter = report->options->filter;

        filter.thread = id;

        g_autoptr(pt_listing) listing = pt_listing_create(report, &filter, false);

        pt_json_stream_functions(report, listing);
    }
    fputc('}', report->out);
}

static json_t *describe_thread(const struct pt_report *report, uint32_t id,
                               const struct pt_cell *total, uint64_t cpu_time)
{
    const struct pt_profile *profile = report->profile;
    const struct pt_thread *thread = pt_profile_thread(profile, id);
    const struct pt_process *process = pt_profile_process(profile, thread->process);
    g_autofree char *name = pt_thread_name(profile, id);
    uint64_t samples = 0;

    for (uint32_t metric = 0; metric < pt_profile_count(profile, PT_TABLE_METRICS); metric++)
        if (pt_metric_takes_samples(profile, metric))
            samples += total[metric].samples;

    json_t *entry =
        json_pack("{so so so so so so so so so}", "tid", whole_number(thread->tid), "name",
                  text_or_null(name), "pid", whole_number(process->pid), "process",
                  text_or_null(process->name), "host", text_or_null(process->host), "rank",
                  process->rank == PT_NONE ? json_null() : whole_number(process->rank), "samples",
                  whole_number(samples), "cpu_time", number_or_null(cpu_time), "total",
                  pt_json_by_metric(profile, total));

    json_object_set_new(entry, "command", text_or_null(process->command));
    return entry;
}

/* Those with samples, busiest first, and then those that ran unseen. */
static void stream_threads(const struct pt_report *report)
{
    static const struct pt_cell nothing[PT_MAX_METRICS];
    const struct pt_filter *filter = &report->options->filter;
    g_autoptr(pt_rows) sampled = pt_rows_of_threads(report->profile, filter);
    g_autofree struct pt_thread_usage *usage = pt_thread_usage_measure(report->profile, filter, 0);
    uint32_t written = 0;

    fputs(",\"threads\": [", report->out);
    pt_rows_sort(sampled, report->profile, report->options->metric, true);
    for (uint32_t at = 0; at < sampled->count; at++) {
        const struct pt_row *row = &sampled->rows[at];

        stream_thread(report, row->id,
                      describe_thread(report, row->id, row->total, usage[row->id].cpu_time),
                      !written++);
        usage[row->id].cpu_time = 0;
    }
    for (uint32_t id = 0; id < pt_profile_count(report->profile, PT_TABLE_THREADS); id++)
        if (usage[id].cpu_time && pt_filter_takes_thread(filter, report->profile, id))
            stream_thread(report, id, describe_thread(report, id, nothing, usage[id].cpu_time),
                          !written++);
    fputs("\n ]", report->out);
}

static void stream_program(const struct pt_report *report, const struct pt_filter *filter,
                           const struct pt_row *program, void *written)
{
    g_autoptr(pt_listing) listing = pt_listing_create(report, filter, false);
    json_t *entry = json_pack("{so so}", "name", text_or_null(filter->program), "total",
                              pt_json_by_metric(report->profile, program->total));

    fputs((*(uint32_t *)written)++ ? ",\n  {" : "\n  {", report->out);
    json_dumpf(entry, report->out, DUMP_FLAGS | JSON_EMBED);
    json_decref(entry);
    pt_json_stream_functions(report, listing);
    fputc('}', report->out);
}

static void stream_programs(const struct pt_report *report)
{
    fputs(",\"programs\": [", report->out);
    pt_report_each_part(report, stream_program, &(uint32_t){0});
    fputs("\n ]", report->out);
}

static json_t *describe_party(const struct pt_profile *profile, uint32_t id, uint32_t context)
{
    if (id == PT_NONE)
        return json_null();

    const struct pt_thread *thread = pt_profile_thread(profile, id);
    g_autofree char *name = pt_thread_name(profile, id);
    g_autofree const char **names = pt_deadlock_stack(profile, context, false);
    json_t *stack = json_array();

    for (const char **each = names; context != PT_CONTEXT_ROOT && *each; each++)
        json_array_append_new(stack, json_string(*each));
    return json_pack("{so so ss so}", "tid", whole_number(thread->tid), "pid",
                     whole_number(pt_profile_process(profile, thread->process)->pid), "name", name,
                     "stack", stack);
}

static json_t *describe_deadlocks(const struct pt_profile *profile, const struct pt_filter *filter)
{
    g_autoptr(GPtrArray) deadlocks = pt_deadlocks_find(profile, filter);
    json_t *list = json_array();

    for (uint32_t i = 0; i < deadlocks->len; i++) {
        const struct pt_deadlock *deadlock = deadlocks->pdata[i];
        json_t *waits = json_array();

        for (const struct pt_deadlocked_wait *wait = deadlock->waits;
             wait < deadlock->waits + deadlock->count; wait++)
            json_array_append_new(
                waits,
                json_pack("{so so so}", "lock",
                          wait->lock ? json_string(pt_profile_datum(profile, wait->lock)->name)
                                     : json_null(),
                          "waiter", describe_party(profile, wait->thread, wait->context), "holder",
                          describe_party(profile, wait->holder, wait->holder_context)));
        json_array_append_new(list, json_pack("{so sb so}", "since",
                                              time_or_null(profile, deadlock->since), "circle",
                                              deadlock->is_circle, "waits", waits));
    }
    return list;
}

json_t *pt_json_facts(const struct pt_profile *profile)
{
    json_t *facts = json_object();

    for (uint32_t id = 0; id < pt_profile_count(profile, PT_TABLE_FACTS); id++)
        json_object_set_new(facts, pt_profile_fact(profile, id)->key,
                            json_string(pt_profile_fact(profile, id)->value));
    return facts;
}

json_t *pt_json_notes(const struct pt_profile *profile)
{
    json_t *list = json_array();

    for (uint32_t id = 0; id < pt_profile_count(profile, PT_TABLE_NOTES); id++) {
        const struct pt_note *note = pt_profile_note(profile, id);

        json_array_append_new(list,
                              json_pack("{ss ss so}", "level",
                                        note->level == PT_NOTE_WARNING ? "warning" : "info", "text",
                                        note->text, "remedy", text_or_null(note->remedy)));
    }
    return list;
}

static void add_quality(json_t *root, const struct pt_profile *profile,
                        const struct pt_quality *quality)
{
    double seen = pt_quality_seen_share(profile, quality);

    json_object_set_new(root, "samples", whole_number(quality->samples));
    json_object_set_new(root, "lost", whole_number(quality->lost));
    json_object_set_new(root, "truncated", whole_number(quality->truncated));
    json_object_set_new(root, "unnamed", whole_number(quality->unnamed));
    json_object_set_new(root, "duration", whole_number(quality->duration));
    json_object_set_new(root, "cpu_time", number_or_null(quality->cpu_time));
    json_object_set_new(root, "seen_share", real_or_null(seen));
    json_object_set_new(root, "not_sampled",
                        isnan(seen) ? json_null()
                                    : whole_number(pt_quality_not_sampled(profile, quality)));
    json_object_set_new(root, "own_time", number_or_null(quality->own_time));
}

struct pt_error *pt_write_json(const struct pt_report *report)
{
    const struct pt_profile *profile = report->profile;
    g_autoptr(pt_listing) listing = pt_listing_create(report, &report->options->filter, false);
    json_auto_t *root = json_pack("{si}", "version", FORMAT_VERSION);
    struct pt_quality quality;

    pt_quality_measure(profile, &listing->filter, &quality);
    add_quality(root, profile, &quality);
    json_object_set_new(root, "facts", pt_json_facts(profile));
    json_object_set_new(root, "notes", pt_json_notes(profile));
    json_object_set_new(root, "metrics", describe_metrics(profile, listing->whole, &quality));
    json_object_set_new(root, "topdown", pt_topdown_json(report, listing)); /* NULL adds nothing */
    json_object_set_new(root, "deadlocks", describe_deadlocks(profile, &listing->filter));
    pt_json_add_data(root, report);
    fputc('{', report->out);
    json_dumpf(root, report->out, DUMP_FLAGS | JSON_INDENT(1) | JSON_EMBED);
    stream_threads(report);
    if (report->options->per_program)
        stream_programs(report);
    pt_json_stream_functions(report, listing);
    pt_branches_stream_json(report);
    fputs("\n}\n", report->out);
    return NULL;
}
