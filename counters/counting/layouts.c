#include "counters/counting/layouts.h"

#include "counters/perf/open_errors.h"
#include "counters/perf/open_fallbacks.h"
#include "src/os/cpus.h"

/* The slots of a counter are read one after another, which leaves a little slack. */
#define FULL_SHARE 0.995

struct counter_group {
    const struct pt_request *request;
    const GArray *online; /* CPUs */
    struct pt_active_counter **members;
    uint32_t first; /* the index of the first one's counter */
    uint32_t size;
};

static struct pt_event_layout *create_layout(const GPtrArray *counters, bool follows_thread)
{
    struct pt_event_layout layout = {g_array_new(false, false, sizeof(struct pt_event_slot)),
                                     counters, follows_thread};

    return g_memdup2(&layout, sizeof layout);
}

static void destroy_layout(void *data)
{
    struct pt_event_layout *layout = data;

    g_array_unref(layout->slots);
    g_free(layout);
}

static int cpu_at(const GArray *cpus, guint index)
{
    return (int)g_array_index(cpus, uint32_t, index);
}

/* The encoding for the PMU of @pattern. One that every CPU has goes with any. */
static const struct pt_encoding *encoding_like(const struct pt_counter *counter,
                                               const struct pt_encoding *pattern)
{
    for (guint i = 0; i < counter->encodings->len; i++) {
        const struct pt_encoding *encoding = pt_counter_encoding(counter, i);

        if (!encoding->cpus || encoding->cpus == pattern->cpus)
            return encoding;
    }
    return NULL;
}

/* Without a @pattern, the members are encoded for @cpu. The first that exists there leads. */
static void add_slots(struct pt_event_layout *layout, const struct counter_group *group,
                      const struct pt_encoding *pattern, int cpu)
{
    uint32_t leader = layout->slots->len;
    bool needs_hardware = false;

    for (uint32_t i = 0; i < group->size; i++)
        needs_hardware |= pt_active_counter_is_hardware(group->members[i]);
    for (uint32_t i = 0; i < group->size; i++) {
        const struct pt_active_counter *member = group->members[i];
        const struct pt_encoding *encoding = pattern ? encoding_like(member->counter, pattern)
                                                     : pt_encoding_on_cpu(member->counter, cpu);
        if (!encoding)
            continue;

        struct pt_event_slot slot = {pt_event_attr(group->request, member, encoding),
                                     group->first + i, leader, cpu, needs_hardware};
        slot.attr.disabled = layout->slots->len == leader;
        g_array_append_val(layout->slots, slot);
    }
}

/* An encoding for each kind of core that a member is bound to. */
static GPtrArray *kinds_of_core(const struct counter_group *group)
{
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    GPtrArray *kinds = g_ptr_array_new();

    for (uint32_t i = 0; i < group->size; i++) {
        const struct pt_counter *counter = group->members[i]->counter;

        for (guint k = 0; k < counter->encodings->len; k++) {
            struct pt_encoding *encoding = pt_counter_encoding(counter, k);

            if (encoding->cpus && g_hash_table_add(seen, encoding->cpus))
                g_ptr_array_add(kinds, encoding);
        }
    }
    return kinds;
}

/* Before Linux 6.6 an Arm CPU's generic event cannot name its PMU. Only its CPU then does. */
static bool needs_cpu(const struct counter_group *group, const struct pt_encoding *kind)
{
    for (uint32_t i = 0; i < group->size; i++) {
        const struct pt_encoding *encoding = encoding_like(group->members[i]->counter, kind);

        if (encoding && pt_attr_is_generic(&encoding->attr) &&
            !(encoding->attr.config >> PERF_PMU_TYPE_SHIFT))
            return true;
    }
    return false;
}

static void add_to_thread(struct pt_event_layout *layout, const struct counter_group *group)
{
    g_autoptr(GPtrArray) kinds = kinds_of_core(group);

    if (!kinds->len)
        add_slots(layout, group, NULL, PT_ANY_CPU);
    for (guint i = 0; i < kinds->len; i++) {
        const struct pt_encoding *kind = kinds->pdata[i];

        if (!needs_cpu(group, kind)) {
            add_slots(layout, group, kind, PT_ANY_CPU);
            continue;
        }
        for (guint k = 0; k < kind->cpus->len; k++)
            add_slots(layout, group, kind, cpu_at(kind->cpus, k));
    }
}

static void add_to_cpus(struct pt_count_layouts *layouts, const struct counter_group *group,
                        const struct pt_encoding *pattern, const GArray *cpus)
{
    for (guint i = 0; i < cpus->len; i++) {
        struct pt_event_layout *layout = create_layout(layouts->counters, false);

        add_slots(layout, group, pattern, cpu_at(cpus, i));
        g_ptr_array_add(layouts->cpus, layout);
    }
}

static void add_group(struct pt_count_layouts *layouts, const struct counter_group *group)
{
    if (group->members[0]->counter->outside_cores) {
        g_autoptr(GPtrArray) pmus = kinds_of_core(group);

        for (guint i = 0; i < pmus->len; i++)
            add_to_cpus(layouts, group, pmus->pdata[i],
                        ((const struct pt_encoding *)pmus->pdata[i])->cpus);
    } else if (group->request->whole_machine) {
        add_to_cpus(layouts, group, NULL, group->online);
    } else {
        add_to_thread(layouts->thread, group);
        for (guint i = 0; i < group->online->len; i++)
            add_slots(layouts->thread_by_cpu, group, NULL, cpu_at(group->online, i));
    }
}

/* Takes away what only samples need, and parts a group where it could not be opened together. */
static void adapt_to_counting(const GPtrArray *counters)
{
    const struct pt_counter *previous = NULL;

    for (guint i = 0; i < counters->len; i++) {
        struct pt_counter *counter = counters->pdata[i];

        counter->reads_group = counter->can_be_precise = counter->most_precise = false;
        counter->counts_only = counter->auxiliary = false;
        counter->follows_leader &= previous && previous->outside_cores == counter->outside_cores;
        for (guint k = 0; k < counter->encodings->len; k++)
            pt_counter_encoding(counter, k)->attr.precise_ip = 0;
        previous = counter;
    }
}

/* The first @lacking refusals are of events that this CPU lacks, which says less than the rest. */
static struct pt_error *explain_none(const struct pt_plan *plan, guint lacking)
{
    struct perf_event_attr dummy = pt_dummy_event_attr();
    const struct pt_refused_event *first = plan->refused->pdata[lacking % plan->refused->len];
    struct pt_error *error = pt_perf_event_try(&dummy, 0, PT_ANY_CPU) ? pt_explain_access() : NULL;

    if (error)
        return error;
    error = pt_error_create("%s", first->error->cause);
    error->remedy = g_strdup(first->error->remedy);
    return error;
}

struct pt_error *pt_count_layouts_create(struct pt_plan *plan, bool whole_machine,
                                         struct pt_sink *sink, struct pt_count_layouts **ret)
{
    g_autoptr(GPtrArray) opened = g_ptr_array_new_with_free_func(g_free);
    struct pt_request request = {.whole_machine = whole_machine, .counting = true};
    guint lacking = plan->refused->len;

    adapt_to_counting(plan->counters);
    struct pt_error *error =
        pt_trial_open(plan, &(struct pt_sampler_options){0}, &request, opened, sink);
    if (error || !opened->len)
        return error ?: explain_none(plan, lacking);

    g_autoptr(GArray) online = pt_cpus_online();
    struct pt_active_counter **members = (struct pt_active_counter **)opened->pdata;
    struct pt_count_layouts *layouts = g_new(struct pt_count_layouts, 1);
    layouts->counters = g_ptr_array_new();
    layouts->thread = create_layout(layouts->counters, true);
    layouts->thread_by_cpu = create_layout(layouts->counters, true);
    layouts->cpus = g_ptr_array_new_with_free_func(destroy_layout);
    for (uint32_t first = 0, end = 0; first < opened->len; first = end) {
        while (end < opened->len && members[end]->leader == members[first]->leader)
            g_ptr_array_add(layouts->counters, members[end++]->counter);
        add_group(layouts,
                  &(struct counter_group){&request, online, members + first, first, end - first});
    }
    *ret = layouts;
    return NULL;
}

void pt_count_layouts_destroy(struct pt_count_layouts *layouts)
{
    if (!layouts)
        return;
    g_ptr_array_unref(layouts->cpus);
    destroy_layout(layouts->thread_by_cpu);
    destroy_layout(layouts->thread);
    g_ptr_array_unref(layouts->counters);
    g_free(layouts);
}

unsigned pt_event_layout_count_slots(const struct pt_event_layout *layout, uint32_t counter)
{
    unsigned count = 0;

    for (guint i = 0; i < layout->slots->len; i++)
        count += pt_event_layout_slot(layout, i)->counter == counter;
    return count;
}

static bool may_share(const struct pt_event_layout *layout, uint32_t counter)
{
    for (guint i = 0; i < layout->slots->len; i++)
        if (pt_event_layout_slot(layout, i)->counter == counter)
            return pt_event_layout_slot(layout, i)->may_share;
    return false;
}

bool pt_event_layout_needs_hardware(const struct pt_event_layout *layout)
{
    for (guint i = 0; i < layout->slots->len; i++)
        if (pt_event_layout_slot(layout, i)->may_share)
            return true;
    return false;
}

void pt_event_layout_add_part(const struct pt_event_layout *layout, uint32_t counter,
                              struct pt_counter_totals part, struct pt_counts *counts)
{
    const struct pt_counter *planned = layout->counters->pdata[counter];
    unsigned slots = pt_event_layout_count_slots(layout, counter);

    if (!may_share(layout, counter) ||
        (slots > 1 && (double)part.running >= FULL_SHARE * (double)part.enabled))
        part.running = part.enabled;
    /* An event of one kind of core does not happen while its thread is on another. */
    if (slots)
        pt_count_add(&counts->of[counter], part, !(layout->follows_thread && planned->cores));
}

bool pt_counter_lacks_kernel(const struct pt_counter *counter)
{
    const struct perf_event_attr *attr = pt_counter_attr(counter);

    return attr->exclude_kernel && !counter->levels_named && !pt_attr_is_clock(attr);
}
