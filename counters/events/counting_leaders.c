#include "counters/events/counting_leaders.h"

#include "counters/events/attr.h"
#include "counters/events/resolve.h"

#define SLOTS 0x400
#define MEM_LOADS_AUX 0x8203
#define FIRST_METRIC 0x8000
#define METRIC_NUMBER 0xf00

static bool is_intel_code(const struct pt_machine *machine, const struct perf_event_attr *attr,
                          uint64_t code, uint64_t free_bits)
{
    return machine->family == PT_CPU_INTEL && !pt_attr_is_generic(attr) &&
           pt_machine_counts_in_core(machine, attr) && (attr->config & ~free_bits) == code;
}

bool pt_attr_is_slots_metric(const struct pt_machine *machine, const struct perf_event_attr *attr)
{
    return is_intel_code(machine, attr, FIRST_METRIC, METRIC_NUMBER);
}

static bool has_code(const struct pt_machine *machine, const struct pt_counter *counter,
                     uint64_t code, uint64_t free_bits)
{
    for (guint i = 0; i < counter->encodings->len; i++)
        if (is_intel_code(machine, &pt_counter_encoding(counter, i)->attr, code, free_bits))
            return true;
    return false;
}

static struct pt_error *add_sampling_member(const struct pt_machine *machine, struct pt_plan *plan,
                                            guint first)
{
    const struct pt_counter *leader = plan->counters->pdata[first];
    g_auto(pt_spelling) spelling = {0};
    struct pt_counter *cycles = NULL;

    pt_error_destroy(pt_spelling_parse(leader->event, &spelling));

    g_autofree char *event =
        g_strconcat("cycles", *spelling.modifiers ? ":" : "", spelling.modifiers, NULL);
    g_autofree char *name =
        pt_plan_find_counter(plan, "cycles") || pt_plan_find_counter(plan, event)
            ? g_strconcat(leader->name, "-cycles", NULL)
            : g_strdup("cycles");
    struct pt_error *error = pt_resolve(machine, event, "", name, &cycles);
    if (error)
        return error;
    cycles->event = g_steal_pointer(&event);
    cycles->family = machine->family;
    cycles->follows_leader = true;
    g_ptr_array_insert(plan->counters, (int)first + 1, cycles);
    return NULL;
}

static struct pt_error *mark_group(const struct pt_machine *machine, struct pt_plan *plan,
                                   guint first)
{
    struct pt_counter *leader = plan->counters->pdata[first];
    bool can_sample = false;

    for (guint i = first; i < plan->counters->len; i++) {
        struct pt_counter *member = plan->counters->pdata[i];

        if (i > first && !member->follows_leader)
            break;
        if (!has_code(machine, member, FIRST_METRIC, METRIC_NUMBER)) {
            can_sample |= i > first;
            continue;
        }
        if (!has_code(machine, leader, SLOTS, 0))
            return pt_error_as_usage(pt_error_advise(
                pt_error_create("%s counts only in a group that slots leads", member->name),
                "use -e topdown, or -e '{slots,%s}'", member->name));
        leader->counts_only = member->counts_only = member->may_stay_zero = true;
        leader->of_topdown = member->of_topdown = true;
    }
    if (can_sample && has_code(machine, leader, MEM_LOADS_AUX, 0))
        leader->counts_only = leader->auxiliary = true;
    return leader->counts_only && !can_sample && !machine->counting
               ? add_sampling_member(machine, plan, first)
               : NULL;
}

struct pt_error *pt_plan_mark_counting_leaders(const struct pt_machine *machine,
                                               struct pt_plan *plan)
{
    struct pt_error *error = NULL;

    for (guint i = 0; !error && i < plan->counters->len; i++)
        if (!((struct pt_counter *)plan->counters->pdata[i])->follows_leader)
            error = mark_group(machine, plan, i);
    return error;
}
