#include "counters/perf/lost_mappings.h"

#include "counters/threads/mappings.h"
#include "src/base/clock.h"

struct recent_mapping {
    uint64_t time;
    uint64_t start;
    uint64_t length;
    uint32_t pid;
};

struct rereading {
    struct pt_sink sink;
    struct pt_sink *output;
    uint64_t time;
};

GArray *pt_lost_mappings_create(void)
{
    return g_array_new(false, false, sizeof(struct recent_mapping));
}

void pt_lost_mappings_note(GArray *ranges, const struct pt_event *event)
{
    const struct pt_mapping_event *mapping = &event->mapping;
    struct recent_mapping recent = {event->time, mapping->start, mapping->length, event->pid};

    if (mapping->executable && (mapping->inode || mapping->build_id_size))
        g_array_append_val(ranges, recent);
}

void pt_lost_mappings_pass(GArray *ranges, uint64_t horizon)
{
    for (guint i = ranges->len; i-- > 0;)
        if (g_array_index(ranges, struct recent_mapping, i).time <= horizon)
            g_array_remove_index_fast(ranges, i);
}

static void emit_twice(struct pt_sink *sink, const struct pt_event *event)
{
    const struct rereading *rereading = (struct rereading *)sink;
    struct pt_event copy = *event;

    copy.mapping.doubt = PT_DOUBT_IF_CHANGED;
    rereading->output->emit(rereading->output, &copy);
    copy.mapping.doubt = PT_DOUBT_NONE;
    copy.time = rereading->time;
    rereading->output->emit(rereading->output, &copy);
}

/* /proc does not show what a range held before its latest record. */
static void doubt_recent_ranges(const GArray *ranges, struct pt_thread_list *list)
{
    for (guint i = 0; i < ranges->len; i++) {
        const struct recent_mapping *recent = &g_array_index(ranges, struct recent_mapping, i);
        const struct pt_listed_process *process = pt_thread_list_find_process(list, recent->pid);

        if (process && process->space_since < recent->time)
            list->sink->emit(list->sink, &(struct pt_event){
                                             .kind = PT_EVENT_MAPPING,
                                             .pid = recent->pid,
                                             .tid = recent->pid,
                                             .time = process->space_since,
                                             .mapping = {recent->start, recent->length, .path = "",
                                                         .doubt = PT_DOUBT_ALL},
                                         });
    }
}

void pt_lost_mappings_reread(GArray *ranges, struct pt_thread_list *list, uint64_t horizon)
{
    for (guint i = 0; i < list->processes->len; i++) {
        struct pt_listed_process *process = list->processes->pdata[i];
        const struct pt_listed_thread *first = pt_first_thread(process);
        struct rereading rereading = {{.emit = emit_twice}, list->sink, pt_now()};

        if (process->gone || !first || first->awaits_exec)
            continue;
        process->maps_digest = 0;
        process->maps_stale = false;
        pt_emit_mappings(process->pid, process->space_since, list->with_data_mappings,
                         &process->maps_digest, &rereading.sink);
        list->drain(list->context);
    }
    pt_lost_mappings_pass(ranges, horizon);
    doubt_recent_ranges(ranges, list);
}
