/* What -e topdown counts on each CPU, and how the shares follow from that. */
#pragma once

#include "counters/events/machine.h"

struct pt_topdown_member {
    const char *name;
    const char *event;
    uint64_t big_core_code; /* takes the place of a share of slots, which cannot sample; or 0 */
    bool leads;             /* a new group, which fits beside the watchdog's event */
    bool may_stay_zero;
};

struct pt_topdown_set {
    GArray *members;
    GPtrArray *formulas; /* of struct pt_planned_formula. Operands are in double quotes */
    const char *note;    /* or NULL */
};

typedef struct pt_topdown_set pt_topdown_set;

/* Fills in the zeroed @set, which the caller clears whatever the result. With @by_leader, the
 * members are slots and its shares, whose formulas are built in. */
struct pt_error *pt_topdown_set_choose(const struct pt_machine *machine, bool by_leader,
                                       struct pt_topdown_set *set);
void pt_topdown_set_clear(struct pt_topdown_set *set);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(pt_topdown_set, pt_topdown_set_clear)
