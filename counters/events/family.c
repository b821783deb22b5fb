#include "counters/events/family.h"

void pt_counter_add_encoding(struct pt_counter *counter, const struct perf_event_attr *attr,
                             const struct pt_pmu *pmu)
{
    struct pt_encoding encoding = {*attr, pmu && pmu->cpus ? g_array_ref(pmu->cpus) : NULL};

    encoding.attr.size = sizeof encoding.attr;
    g_array_append_val(counter->encodings, encoding);
}

struct pt_error *pt_no_pmu(const char *name)
{
    return pt_error_advise(
        pt_error_create("cannot count %s: this machine has no hardware counters (PMU)", name),
        "use -e cpu-clock, or in a virtual machine have the host pass its PMU through");
}

struct pt_error *pt_cpu_lacks(const char *name)
{
    return pt_error_advise(pt_error_create("this CPU has no event %s", name),
                           "see what it has with: prof-top list");
}
