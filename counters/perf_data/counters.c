#include "counters/perf_data/counters.h"

#include <inttypes.h>

#include "counters/events/attr.h"
#include "counters/events/formulas.h"
#include "counters/events/generic.h"

#define KNOWN_READ_FORMATS (PERF_FORMAT_MAX - 1)
#define FIELDS_THAT_PLACE_ID                                                                       \
    (PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ADDR | PERF_SAMPLE_ID |     \
     PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU | PERF_SAMPLE_IDENTIFIER)

static const struct pt_recorded_event *event_at(const struct pt_description *description,
                                                uint32_t index)
{
    return description->events->pdata[index];
}

static bool is_dummy(const struct perf_event_attr *attr)
{
    return attr->type == PERF_TYPE_SOFTWARE && attr->config == PERF_COUNT_SW_DUMMY;
}

static bool can_tell_apart(const struct perf_event_attr *one, const struct perf_event_attr *other)
{
    if (one->sample_id_all != other->sample_id_all)
        return false;
    if (one->sample_type & other->sample_type & PERF_SAMPLE_IDENTIFIER)
        return true;
    return one->sample_type & PERF_SAMPLE_ID &&
           !((one->sample_type ^ other->sample_type) & FIELDS_THAT_PLACE_ID);
}

const char *pt_recorded_event_obstacle(const struct pt_description *description, uint32_t index)
{
    const struct perf_event_attr *attr = &event_at(description, index)->attr;

    if (index && !can_tell_apart(&event_at(description, 0)->attr, attr))
        return "its records do not say which of its events they belong to";
    if (attr->sample_type & PERF_SAMPLE_READ && attr->read_format & ~(uint64_t)KNOWN_READ_FORMATS)
        return "its samples hold counter readings of a newer kind";
    if (attr->sample_type & PERF_SAMPLE_READ && attr->write_backward)
        return "it combines --overwrite with counter readings";
    return NULL;
}

/* Only `wall` needs the time that a sample of cycles stands for. */
static bool tracks_time(const struct pt_description *description)
{
    const struct perf_event_attr *first = &event_at(description, 0)->attr;
    bool has_switches = false;

    for (uint32_t index = 0; index < description->events->len; index++)
        has_switches |= event_at(description, index)->attr.context_switch;
    return pt_attr_is_clock(first) || (has_switches && first->type == PERF_TYPE_HARDWARE &&
                                       (uint32_t)first->config == PERF_COUNT_HW_CPU_CYCLES);
}

void pt_recorded_event_register(const struct pt_description *description, uint32_t index,
                                struct pt_decoder *decoder)
{
    const struct pt_recorded_event *event = event_at(description, index);
    struct pt_layout layout = {
        .attr = event->attr,
        .counter = is_dummy(&event->attr) ? PT_NO_COUNTER : index,
        .tracks_time = index == 0 && tracks_time(description),
        .scale_by_times = event->on_cpu != event->on_thread,
    };

    if (event->on_cpu && !event->on_thread)
        layout.attr.inherit = false;

    uint32_t number = pt_decoder_add_layout(decoder, &layout);
    for (guint id = 0; id < event->ids->len; id++)
        pt_decoder_add_id(decoder, g_array_index(event->ids, uint64_t, id), number);
}

/* For a file that has lost its names, or is too old to have any. */
static char *name_from_attr(const struct perf_event_attr *attr)
{
    g_autofree char *generic = pt_generic_name(attr);
    g_autoptr(GString) modifiers = g_string_new(NULL);

    if (!generic)
        generic = g_strdup_printf("type%u-0x%" PRIx64, attr->type, (uint64_t)attr->config);
    if (attr->exclude_kernel || attr->exclude_user || attr->exclude_hv)
        g_string_printf(modifiers, "%s%s%s", attr->exclude_kernel ? "" : "k",
                        attr->exclude_user ? "" : "u", attr->exclude_hv ? "" : "h");
    g_string_append_len(modifiers, "ppp", attr->precise_ip);
    return g_strconcat(generic, modifiers->len ? ":" : "", modifiers->str, NULL);
}

/* perf allows one event twice, but two metrics of one name would be summed. */
static char *unique_name(const struct pt_recorded_event *event, GHashTable *uses)
{
    char *name = event->name ? g_strdup(event->name) : name_from_attr(&event->attr);
    char *key = g_ascii_strdown(name, -1);
    guint use = GPOINTER_TO_UINT(g_hash_table_lookup(uses, key)) + 1;

    g_hash_table_insert(uses, key, GUINT_TO_POINTER(use));
    if (use == 1)
        return name;

    char *numbered = g_strdup_printf("%s#%u", name, use);
    g_free(name);
    return numbered;
}

static bool is_precise(const struct perf_event_attr *attr)
{
    if (attr->type == PERF_TYPE_SOFTWARE)
        return !pt_attr_is_clock(attr);
    return attr->type == PERF_TYPE_BREAKPOINT || attr->type == PERF_TYPE_TRACEPOINT ||
           attr->precise_ip >= 2;
}

static void announce_formulas(const struct pt_description *description, const GPtrArray *names,
                              struct pt_sink *sink, uint64_t time)
{
    const char *cpu = g_hash_table_lookup(description->facts, "cpu") ?: "";
    bool is_zen = strstr(cpu, "Ryzen") || strstr(cpu, "EPYC");
    g_autoptr(GPtrArray) formulas = pt_formulas_for((const char *const *)names->pdata, names->len,
                                                    is_zen ? PT_CPU_ZEN : PT_CPU_OTHER);

    for (guint index = 0; index < formulas->len; index++)
        pt_formula_announce(formulas->pdata[index], PT_NO_COUNTER, time, sink);
}

void pt_recorded_events_announce(const struct pt_description *description, struct pt_sink *sink,
                                 uint64_t time)
{
    g_autoptr(GHashTable) uses = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(g_free);
    struct pt_event announcement = {.kind = PT_EVENT_COUNTER, .time = time};
    /* A leader such as slots only counts. The first metric must be the one that samples for it. */
    bool second_samples = description->events->len > 1 &&
                          !event_at(description, 0)->attr.sample_period &&
                          event_at(description, 1)->attr.sample_period;

    for (uint32_t turn = 0; turn < description->events->len; turn++) {
        uint32_t index = second_samples && turn < 2 ? 1 - turn : turn;
        const struct pt_recorded_event *event = event_at(description, index);
        const struct perf_event_attr *attr = &event->attr;

        if (is_dummy(attr))
            continue;

        char *name = unique_name(event, uses);
        g_ptr_array_add(names, name);
        announcement.counter = (struct pt_counter_event){
            .counter = index,
            .name = name,
            .unit = pt_attr_is_clock(attr) ? PT_UNIT_NANOSECONDS : PT_UNIT_COUNT,
            .frequency = attr->freq ? attr->sample_freq : 0,
            .period = attr->freq ? 0 : attr->sample_period,
            .precise = is_precise(attr),
        };
        sink->emit(sink, &announcement);
    }
    announce_formulas(description, names, sink, time);
}
