#include "counters/events/pebs_ibs_events.h"

#include "counters/events/family.h"

#define INTEL_EVENT_AND_MASK 0xffff
#define AMD_CYCLES 0x76
#define AMD_RETIRED_OPS 0xc1

static bool intel_has_pebs(const struct perf_event_attr *attr, bool gives_data_address)
{
    /* What the kernel's generic events stand for. */
    static const uint16_t codes[PERF_COUNT_HW_MAX] = {
        [PERF_COUNT_HW_BRANCH_INSTRUCTIONS] = 0x00c4, [PERF_COUNT_HW_BRANCH_MISSES] = 0x00c5};
    uint32_t generic = attr->config; /* the upper half names a hybrid CPU's PMU */

    if (attr->type == PERF_TYPE_HW_CACHE)
        return false;
    if (attr->type != PERF_TYPE_HARDWARE)
        return gives_data_address || pt_native_is_precise(attr->config & INTEL_EVENT_AND_MASK);
    /* For these two the kernel takes a precise event of the same meaning. */
    if (generic == PERF_COUNT_HW_CPU_CYCLES || generic == PERF_COUNT_HW_INSTRUCTIONS)
        return true;
    return generic < PERF_COUNT_HW_MAX && codes[generic] && pt_native_is_precise(codes[generic]);
}

/* The kernel hands these over to IBS. */
static bool amd_has_ibs(const struct perf_event_attr *attr)
{
    if (attr->type == PERF_TYPE_HARDWARE)
        return attr->config == PERF_COUNT_HW_CPU_CYCLES;
    return attr->type == PERF_TYPE_RAW &&
           (attr->config == AMD_CYCLES || attr->config == AMD_RETIRED_OPS);
}

bool pt_precision_is_known(const struct pt_machine *machine, const struct pt_counter *counter)
{
    bool known = pt_machine_is_x86(machine) &&
                 (counter->precision_named || counter->most_precise || counter->gives_data_address);

    for (guint i = 0; known && i < counter->encodings->len; i++) {
        const struct perf_event_attr *attr = &pt_counter_encoding(counter, i)->attr;

        known = pt_machine_counts_in_core(machine, attr) &&
                (machine->family == PT_CPU_INTEL ? intel_has_pebs(attr, counter->gives_data_address)
                                                 : amd_has_ibs(attr));
    }
    return known;
}
