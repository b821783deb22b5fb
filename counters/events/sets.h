/* Named sets, such as -e cache, which stand for whichever fitting events this CPU has. */
#pragma once

#include "counters/events/family.h"

#define PT_MAX_SET_MEMBERS 4
#define PT_TOPDOWN_SET "topdown"

struct pt_set {
    const char *name;
    const char *description;
    /* For each family that differs from PT_CPU_OTHER; see pt_set_members. */
    const char *members[PT_CPU_FAMILIES][PT_MAX_SET_MEMBERS + 1];
};

const struct pt_set *pt_set_find(const char *name); /* NULL if it is no set */

/* Up to a NULL. Each lists alternatives, best first and parted by '|'. One that is written
 * NAME=EVENT goes by NAME. Instructions are counted beside them, for the rates. */
const char *const *pt_set_members(const struct pt_set *set, const struct pt_machine *machine);

void pt_set_list(struct pt_name_visitor *visitor);
