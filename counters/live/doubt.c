#include "counters/live/doubt.h"

#include "counters/live/mappings.h"
#include "src/base/clock.h"

struct recent_mapping {
    uint64_t time;
    uint64_t start;
    uint64_t length;
    uint32_t pid;
};

struct rereading {
    struct pt_sink sink;
    struct pt_sink *outlet;
    uint64_t time;
};

void pt_doubt_init(struct pt_doubt *doubt)
{
    *doubt = (struct pt_doubt){.recent = g_array_new(false, false, sizeof(struct recent_mapping))};
}

void pt_doubt_deinit(struct pt_doubt *doubt)
{
    g_array_unref(doubt->recent);
}

void pt_doubt_note_mapping(struct pt_doubt *doubt, const struct pt_event *event)
{
    const struct pt_mapping_event *mapping = &event->mapping;
    struct recent_mapping recent = {event->time, mapping->start, mapping->length, event->pid};

    if (mapping->executable && (mapping->inode || mapping->build_id_size))
        g_array_append_val(doubt->recent, recent);
}

void pt_doubt_pass(struct pt_doubt *doubt, uint64_t horizon)
{
    for (guint i = doubt->recent->len; i-- > 0;)
        if (g_array_index(doubt->recent, struct recent_mapping, i).time <= horizon)
            g_array_remove_index_fast(doubt->recent, i);
}

static void emit_twice(struct pt_sink *sink, const struct pt_event *event)
{
    const struct rereading *rereading = (struct rereading *)sink;
    struct pt_event copy = *event;

    copy.mapping.doubt = PT_DOUBT_IF_CHANGED;
    rereading->outlet->emit(rereading->outlet, &copy);
    copy.mapping.doubt = PT_DOUBT_NONE;
    copy.time = rereading->time;
    rereading->outlet->emit(rereading->outlet, &copy);
}

/* /proc does not show what a range held before its latest record. */
static void doubt_recent_ranges(const struct pt_doubt *doubt, struct pt_census *census)
{
    for (guint i = 0; i < doubt->recent->len; i++) {
        const struct recent_mapping *recent =
            &g_array_index(doubt->recent, struct recent_mapping, i);
        const struct pt_census_process *process = pt_census_find_process(census, recent->pid);

        if (process && process->space_since < recent->time)
            census->sink->emit(census->sink, &(struct pt_event){
                                                 .kind = PT_EVENT_MAPPING,
                                                 .pid = recent->pid,
                                                 .tid = recent->pid,
                                                 .time = process->space_since,
                                                 .mapping = {recent->start, recent->length,
                                                             .path = "", .doubt = PT_DOUBT_ALL},
                                             });
    }
}

void pt_doubt_resolve(struct pt_doubt *doubt, struct pt_census *census, uint64_t horizon)
{
    for (guint i = 0; i < census->processes->len; i++) {
        struct pt_census_process *process = census->processes->pdata[i];
        const struct pt_census_thread *first = pt_census_first(process);
        struct rereading rereading = {{.emit = emit_twice}, census->sink, pt_now()};

        if (process->gone || !first || first->awaits_exec)
            continue;
        process->maps_digest = 0;
        process->maps_stale = false;
        pt_emit_mappings(process->pid, process->space_since, census->with_data_mappings,
                         &process->maps_digest, &rereading.sink);
        census->drain(census->context);
    }
    pt_doubt_pass(doubt, horizon);
    doubt_recent_ranges(doubt, census);
}
