#include "tests/model/schedule.h"

#include "tests/model/driver.h"
#include "tests/model/settings.h"

static GList *contenders; /* the enabled groups that need counters, oldest first */
static bool one_has_left;

static int by_choice(const void *one, const void *other)
{
    return __builtin_popcountll((*(struct model_event *const *)one)->counters) -
           __builtin_popcountll((*(struct model_event *const *)other)->counters);
}

static bool offcore_registers_suffice(const GPtrArray *events)
{
    uint64_t held[2] = {0};

    for (guint i = 0; i < events->len; i++) {
        uint64_t wanted = ((struct model_event *)events->pdata[i])->offcore_response;

        if (!wanted || wanted == held[0] || wanted == held[1])
            continue;
        if (held[1])
            return false;
        held[held[0] != 0] = wanted;
    }
    return true;
}

/* Haswell's memory events leak into the sibling thread's counters, so each gets half of them. */
static bool must_leave_half(const struct model_pmu *pmu, const GPtrArray *events)
{
    for (guint i = 0; pmu->corrupts_sibling && model_settings.smt && i < events->len; i++)
        if ((((struct model_event *)events->pdata[i])->code & 0xfc) == 0xd0)
            return true;
    return false;
}

/* Neither driver goes back on a choice. x86 serves the events with the least choice first. */
bool model_counters_suffice(const struct model_pmu *pmu, const GPtrArray *events, bool running)
{
    uint64_t all = (model_settings.smt ? pmu->counters_with_smt : 0) ?: pmu->counters;
    uint64_t taken = 0;
    g_autoptr(GPtrArray) queue = g_ptr_array_copy((GPtrArray *)events, NULL, NULL);

    if (!pmu->is_arm)
        g_ptr_array_sort(queue, by_choice);
    for (guint i = 0; i < queue->len; i++) {
        uint64_t vacant = ((struct model_event *)queue->pdata[i])->counters & all & ~taken;
        uint64_t preferred = vacant & ~ALL_GENERAL ?: vacant;

        if (!vacant)
            return false;
        taken |= preferred & -preferred;
    }
    if (running && must_leave_half(pmu, events) &&
        2 * __builtin_popcountll(taken & ALL_GENERAL) > __builtin_popcountll(all & ALL_GENERAL))
        return false;
    return offcore_registers_suffice(events);
}

/* Adds the group's events to those @on the PMU, if they all fit. */
static bool admit(const struct model_group *group, GPtrArray *on)
{
    guint before = on->len;

    if (before && (model_member(group, 0)->attr.exclusive ||
                   ((struct model_event *)on->pdata[0])->attr.exclusive))
        return false;
    for (guint i = 0; i < group->members->len; i++)
        if (model_member(group, i)->pmu)
            g_ptr_array_add(on, model_member(group, i));
    if (model_counters_suffice(group->pmu, on, true))
        return true;
    g_ptr_array_set_size(on, (int)before);
    return false;
}

/* A group that follows its thread everywhere is judged on one CPU. */
static bool competes_with(const struct model_group *rival, const struct model_group *group)
{
    int cpu = group->cpu == ANY ? group->pmu->cores == OTHER_CORES : group->cpu;

    return rival->pmu == group->pmu && !rival->evicted &&
           (rival->tid == group->tid || rival->tid == ANY) &&
           (rival->cpu == cpu || rival->cpu == ANY);
}

/* Pinned groups come first. The others queue, and go on until one does not fit; at each tick the
 * first moves to the back. */
static void find_share(struct model_group *group)
{
    struct model_event watchdog = model_driver_watchdog(group->pmu);
    g_autoptr(GPtrArray) on = g_ptr_array_new();
    g_autoptr(GPtrArray) queue = g_ptr_array_new();

    if (model_settings.watchdog && watchdog.counters)
        g_ptr_array_add(on, &watchdog);
    for (GList *link = contenders; link; link = link->next) {
        struct model_group *rival = link->data;

        if (!competes_with(rival, group))
            continue;
        if (!model_member(rival, 0)->attr.pinned)
            g_ptr_array_add(queue, rival);
        else if (!admit(rival, on))
            rival->evicted = true;
    }
    if (model_member(group, 0)->attr.pinned) {
        group->share = !group->evicted;
        return;
    }

    guint pinned = on->len, turns = 0;
    for (guint tick = 0; tick < queue->len; tick++) {
        g_ptr_array_set_size(on, (int)pinned);
        for (guint i = 0; i < queue->len && admit(queue->pdata[(tick + i) % queue->len], on); i++)
            turns += queue->pdata[(tick + i) % queue->len] == group;
    }
    group->share = (double)turns / queue->len;
}

void model_schedule_update(struct model_group *group)
{
    bool contends = group->pmu && group->enabled;

    if (!contends) {
        one_has_left |= g_list_find(contenders, group) != NULL;
        contenders = g_list_remove(contenders, group);
        return;
    }
    if (!g_list_find(contenders, group))
        contenders = g_list_append(contenders, group);
    for (GList *link = contenders; link; link = link->next)
        if (group->tid == ANY || group->tid == ((struct model_group *)link->data)->tid)
            find_share(link->data);
}

/* Groups are stopped one after another, and the last must not seem to have had the PMU alone. So
 * those that remain gain only once one of them is seen to run on. */
double model_schedule_share(struct model_group *group)
{
    if (one_has_left && group->enabled && group->pmu) {
        one_has_left = false;
        for (GList *link = contenders; link; link = link->next)
            find_share(link->data);
    }
    return group->share;
}
