#include "counters/events/branch_records.h"

#include <errno.h>

#include "counters/events/family.h"

/* Zen 3 takes records only for its count of taken branches, and only at a fixed period. This one
 * gives about a thousand samples a second. */
#define ZEN3_EVENT "r00c4/period=500009,name=taken-branches/"

static bool is_refusal_of_records(int refusal)
{
    /* The sampler says better than we could why nothing may be opened. */
    return refusal && refusal != EACCES && refusal != EPERM && refusal != ENOSYS;
}

/* The kernel gives the records the event's own privilege levels. */
static bool ask_for_records(const struct pt_machine *machine, struct pt_plan *plan,
                            struct pt_counter *counter)
{
    guint accepted = 0;

    for (guint i = 0; i < counter->encodings->len; i++) {
        struct pt_encoding *encoding = pt_counter_encoding(counter, i);

        encoding->attr.branch_sample_type = PERF_SAMPLE_BRANCH_ANY;
        if (is_refusal_of_records(machine->try_open(encoding)))
            encoding->attr.branch_sample_type = 0;
        else
            accepted++;
    }
    if (accepted && accepted < machine->cores->len)
        g_ptr_array_add(plan->notes, g_strdup("some kinds of core give no branch records, so the "
                                              "branches taken there are missed"));
    return accepted;
}

/* Records at the samples of another event, such as branch-misses, would have its bias. AMD's
 * precise cycles go to IBS, which has no records. */
static struct pt_counter *find_sampled_cycles(const struct pt_machine *machine,
                                              const struct pt_plan *plan)
{
    const struct pt_counter *leader = NULL;

    for (guint i = 0; i < plan->counters->len; i++) {
        struct pt_counter *counter = plan->counters->pdata[i];

        if (!leader || !counter->follows_leader)
            leader = counter;
        if (counter->tracks_time && pt_machine_counts_in_core(machine, pt_counter_attr(counter)) &&
            !counter->counts_only && (counter == leader || !leader->reads_group) &&
            (machine->family == PT_CPU_INTEL || !counter->can_be_precise))
            return counter;
    }
    return NULL;
}

static bool add_event(const struct pt_machine *machine, struct pt_plan *plan, const char *event,
                      uint64_t frequency)
{
    g_autoptr(pt_plan) added = NULL;

    pt_error_destroy(pt_plan_create_for(machine, event, &added));
    if (!added || !ask_for_records(machine, added, added->counters->pdata[0]))
        return false;
    pt_plan_append(plan, added, frequency);
    return true;
}

static struct pt_error *explain_absence(const struct pt_machine *machine)
{
    if (!machine->cores->len)
        return pt_error_advise(
            pt_error_create("this machine has no branch records: it has no hardware counters "
                            "(PMU), like most virtual machines"),
            "leave out --branches, and see which instructions take the time with: "
            "prof-top report FILE --format annotate");
    return pt_error_advise(
        pt_error_create("this CPU has no branch records, or its kernel or hypervisor hides them: "
                        "they take Intel, AMD from Zen 3, or Arm's BRBE with Linux 6.17"),
        "sample the mispredictions instead: -e branch");
}

struct pt_error *pt_plan_add_branch_records(const struct pt_machine *machine, struct pt_plan *plan,
                                            uint64_t frequency)
{
    struct pt_counter *cycles = find_sampled_cycles(machine, plan);
    const char *own_cycles =
        pt_plan_find_counter(plan, "cycles") ? "cycles/name=cycles-with-branches/" : "cycles";

    if (cycles ? ask_for_records(machine, plan, cycles)
               : add_event(machine, plan, own_cycles, frequency))
        return NULL;
    if (machine->family != PT_CPU_ZEN || !add_event(machine, plan, ZEN3_EVENT, 0))
        return explain_absence(machine);
    g_ptr_array_add(plan->notes, g_strdup("this CPU's branch records tell neither mispredictions "
                                          "nor cycles: -e branch samples the mispredictions"));
    return NULL;
}
