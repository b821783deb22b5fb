#include "counters/events/access_events.h"

#include "counters/events/attr.h"
#include "counters/events/resolve.h"
#include "src/os/kernel_version.h"
#include "src/os/sysfs.h"

#define INTEL_LOAD_LATENCY 0x01cd
#define INTEL_EVENT_AND_MASK 0xffff

/* In cycles. Nearly all faster loads hit level 1 or 2, and would crowd out those that stall. */
#define SLOW_LOAD "30"

#define ESTIMATES "--data estimates addresses from the registers, without latencies or cache levels"

static const struct pt_pmu *find_ibs(const struct pt_machine *machine)
{
    for (guint i = 0; i < machine->pmus->len; i++)
        if (g_str_equal(((struct pt_pmu *)machine->pmus->pdata[i])->name, "ibs_op"))
            return machine->pmus->pdata[i];
    return NULL;
}

static bool has_file(const struct pt_pmu *pmu, const char *path)
{
    g_autofree char *contents = pmu ? pt_sysfs_read(pmu->folder, path) : NULL;

    return contents;
}

static bool can_report(const struct pt_machine *machine, const struct pt_counter *counter)
{
    const struct perf_event_attr *attr = pt_counter_attr(counter);
    const struct pt_pmu *ibs = find_ibs(machine);

    if (machine->family == PT_CPU_INTEL)
        return counter->gives_data_address && pt_attr_is_hardware(attr);
    /* AMD's core counters hand their precise events over to IBS. */
    return ibs && (attr->type == ibs->type || counter->can_be_precise);
}

static bool needs_auxiliary(const struct pt_machine *machine, const struct pt_counter *counter)
{
    for (guint i = 0; i < counter->encodings->len; i++) {
        const struct perf_event_attr *attr = &pt_counter_encoding(counter, i)->attr;

        if ((attr->config & INTEL_EVENT_AND_MASK) == INTEL_LOAD_LATENCY &&
            has_file(pt_machine_find_pmu(machine, attr->type), "events/mem-loads-aux"))
            return true;
    }
    return false;
}

/* Some cores tell a load's source only behind mem-loads-aux. Puts that ahead of the counter at
 * *index, which then moves on. False for one in a group of the user's that lacks it. */
static bool provide_auxiliary(const struct pt_machine *machine, struct pt_plan *plan, guint *index)
{
    struct pt_counter **counters = (struct pt_counter **)plan->counters->pdata;
    struct pt_counter *loads = counters[*index], *auxiliary = NULL;
    g_autofree char *name = g_strconcat(loads->name, "-aux", NULL);
    guint leader = *index;

    while (counters[leader]->follows_leader)
        leader--;
    if (leader < *index ||
        (*index + 1 < plan->counters->len && counters[*index + 1]->follows_leader))
        return counters[leader]->auxiliary;

    pt_error_destroy(pt_resolve(machine, "mem-loads-aux", "", name, &auxiliary));
    if (!auxiliary)
        return false;
    auxiliary->event = g_strdup("mem-loads-aux");
    auxiliary->family = machine->family;
    auxiliary->cores =
        machine->cores->len > auxiliary->encodings->len ? g_strdup("cpu_core") : NULL;
    auxiliary->counts_only = auxiliary->auxiliary = auxiliary->optional = true;
    loads->follows_leader = true;
    g_ptr_array_insert(plan->counters, (int)(*index)++, auxiliary);
    return true;
}

/* False if no counter can. */
static bool ask_for_reports(const struct pt_machine *machine, struct pt_plan *plan)
{
    bool any = false;

    for (guint i = 0; i < plan->counters->len; i++) {
        struct pt_counter *counter = plan->counters->pdata[i];

        if (!can_report(machine, counter))
            continue;
        any = counter->gives_data_address = counter->can_be_precise = true;
        counter->reports_access =
            !needs_auxiliary(machine, counter) || provide_auxiliary(machine, plan, &i);
        if (!counter->reports_access)
            g_ptr_array_add(plan->notes,
                            g_strdup_printf("%s gives no latencies or cache levels in this group: "
                                            "mem-loads-aux must lead it",
                                            counter->name));
    }
    return any;
}

/* NULL if this machine lacks @event. */
static struct pt_counter *add_event(const struct pt_machine *machine, struct pt_plan *plan,
                                    const char *event, uint64_t frequency)
{
    g_autoptr(pt_plan) added = NULL;

    pt_error_destroy(pt_plan_create_for(machine, event, &added));
    if (!added)
        return NULL;

    struct pt_counter *counter = added->counters->pdata[0];
    counter->optional = true;
    pt_plan_append(plan, added, frequency);
    return counter;
}

/* They count nothing without precision, so they are better refused than opened without it. */
static bool add_pebs(const struct pt_machine *machine, struct pt_plan *plan, uint64_t frequency)
{
    bool has_loads =
        add_event(machine, plan, "mem-loads/ldlat=" SLOW_LOAD ",name=mem-loads/pp", frequency);

    if (has_loads)
        g_ptr_array_add(
            plan->notes,
            g_strdup("mem-loads samples the loads that took more than " SLOW_LOAD " cycles"));
    return add_event(machine, plan, "mem-stores/name=mem-stores/pp", frequency) || has_loads;
}

/* With swfilt the kernel leaves out its own samples, so that no privilege is needed. */
static bool add_ibs(const struct pt_machine *machine, struct pt_plan *plan, uint64_t frequency)
{
    const struct pt_pmu *ibs = find_ibs(machine);
    g_autofree char *event = g_strdup_printf("ibs_op/%s%sname=mem-ops/",
                                             has_file(ibs, "format/cnt_ctl") ? "cnt_ctl=1," : "",
                                             has_file(ibs, "format/swfilt") ? "swfilt=1," : "");
    struct pt_counter *counter = add_event(machine, plan, event, frequency);

    if (counter)
        counter->only_accesses = true;
    return counter;
}

void pt_plan_add_access_events(const struct pt_machine *machine, struct pt_plan *plan,
                               uint64_t frequency)
{
    bool has_ibs = find_ibs(machine);

    if (ask_for_reports(machine, plan))
        return;
    if (has_ibs && pt_kernel_version() < PT_LINUX(6, 2, 0))
        g_ptr_array_add(
            plan->notes,
            g_strdup("this CPU's reports of loads and stores (IBS) take Linux 6.2: " ESTIMATES));
    else if (has_ibs ? add_ibs(machine, plan, frequency)
                     : machine->family == PT_CPU_INTEL && add_pebs(machine, plan, frequency))
        ask_for_reports(machine, plan);
    else
        g_ptr_array_add(
            plan->notes,
            g_strdup("this machine has no reports of loads and stores (PEBS or IBS): " ESTIMATES));
}
