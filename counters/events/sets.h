/* Named sets, such as -e cache, which stand for whichever fitting events this CPU has. */
#pragma once

#include "counters/events/family.h"

struct pt_set {
    const char *name;
    const char *description;
    /* Up to a NULL. Each lists alternatives, best first and parted by '|'. Instructions are
     * counted beside them, for the rates. */
    const char *members[6];
};

const struct pt_set *pt_set_find(const char *name); /* NULL if it is no set */
void pt_set_list(struct pt_name_visitor *visitor);
