#include "tests/model/driver.h"

#include <errno.h>

#include "tests/model/records.h"
#include "tests/model/schedule.h"
#include "tests/model/settings.h"

static bool is_generic(const struct perf_event_attr *attr)
{
    return attr->type == PERF_TYPE_HARDWARE || attr->type == PERF_TYPE_HW_CACHE;
}

static bool is_in_range(uint32_t type, uint64_t config)
{
    if (type == PERF_TYPE_HARDWARE)
        return config < PERF_COUNT_HW_MAX;
    return (config & 0xff) < PERF_COUNT_HW_CACHE_MAX &&
           (config >> 8 & 0xff) < PERF_COUNT_HW_CACHE_OP_MAX &&
           (config >> 16 & 0xff) < PERF_COUNT_HW_CACHE_RESULT_MAX;
}

int model_driver_map(struct model_event *event)
{
    const struct model_pmu *pmu = event->pmu;
    const struct model_generic *generic = NULL;

    if (is_generic(&event->attr)) {
        uint64_t config = event->attr.config & PERF_HW_EVENT_MASK;

        if (!is_in_range(event->attr.type, config))
            return EINVAL;
        generic = model_find_generic(pmu, event->attr.type, config);
        if (!generic)
            return ENOENT;
        if (generic->code == INVALID_CODE)
            return EINVAL;
    }
    event->code = generic ? generic->code : event->attr.config & pmu->code_mask;
    event->meaning =
        generic && generic->meaning ? generic->meaning : model_meaning_of(pmu, event->code);

    const struct model_constraint *limit = model_find_constraint(pmu->constraints, event->code);
    event->counters = limit ? limit->counters : ALL_GENERAL;
    return 0;
}

struct model_event model_driver_watchdog(const struct model_pmu *pmu)
{
    struct model_event event = {.pmu = pmu, .attr.config = PERF_COUNT_HW_CPU_CYCLES};

    /* It cannot fail but on a PMU without cycles, where it rightly leaves no need for a counter. */
    model_driver_map(&event);
    return event;
}

/* Arm's driver overlooks a member that is disabled, so its groups can be a leader too large. */
static bool is_overlooked(const struct model_event *member)
{
    bool leads = member == model_leader(member);

    return member->pmu->is_arm && member->attr.disabled && !member->attr.enable_on_exec &&
           !(leads && member->group->enabled);
}

/* A group is tried on an empty PMU, whoever else is using it. */
static int validate_group(struct model_event *event)
{
    const struct model_group *group = event->group;
    g_autoptr(GPtrArray) events = g_ptr_array_new();

    if (group->pmu && group->pmu != event->pmu)
        return EINVAL;
    for (guint i = 0; i <= group->members->len; i++) {
        struct model_event *member = i < group->members->len ? model_member(group, i) : event;

        if (member->pmu && !is_overlooked(member))
            g_ptr_array_add(events, member);
    }
    return model_counters_suffice(event->pmu, events, false) ? 0 : EINVAL;
}

static int try_pmu(struct model_event *event, const struct model_pmu *pmu)
{
    if (event->group->cpu != ANY && !model_pmu_has_cpu(pmu, event->group->cpu))
        return ENOENT;
    event->pmu = pmu;
    return pmu->configure(event) ?: model_check_branch_records(event) ?: validate_group(event);
}

static bool is_offered_to(const struct perf_event_attr *attr, const struct model_pmu *pmu)
{
    uint32_t extended_type = attr->config >> PERF_PMU_TYPE_SHIFT;

    if (!is_generic(attr))
        return attr->type == pmu->type || (attr->type == PERF_TYPE_RAW && pmu->is_arm);
    if (!extended_type)
        return pmu->generics[0];
    return extended_type == pmu->type && pmu->generics[0] &&
           !(pmu->is_arm ? model_kernel_is_before(6, 6) : model_kernel_is_before(5, 13));
}

static bool is_too_new(const struct perf_event_attr *attr)
{
    return (attr->inherit && attr->sample_type & PERF_SAMPLE_READ &&
            model_kernel_is_before(6, 12)) ||
           (attr->read_format & PERF_FORMAT_LOST && model_kernel_is_before(6, 0)) ||
           (attr->build_id && model_kernel_is_before(5, 12));
}

int model_driver_accept(struct model_event *event)
{
    const struct model_cpu *cpu = model_settings.cpu;
    bool is_hardware = is_generic(&event->attr) || event->attr.type == PERF_TYPE_RAW;

    if (is_too_new(&event->attr))
        return EINVAL;
    if (!cpu)
        return 0;

    /* ENOENT passes the event on to the next PMU. */
    for (size_t i = 0; i < G_N_ELEMENTS(cpu->pmus) && cpu->pmus[i]; i++) {
        if (!is_offered_to(&event->attr, cpu->pmus[i]))
            continue;

        int refusal = try_pmu(event, cpu->pmus[i]);
        if (refusal != ENOENT)
            return refusal;
        is_hardware = true;
    }
    return is_hardware ? ENOENT : 0;
}
