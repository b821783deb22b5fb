/* The rows of `prof-top list`: every event, and whether it works here. */
#pragma once

#include "counters/events/machine.h"

struct pt_catalog_row {
    char *name;        /* as -e takes it, or a form with capitals to fill in, such as rNNNN */
    const char *kind;  /* set, hardware, software, cache, raw, breakpoint, pmu, tracepoint, native
                          or preset; rows of a kind are adjacent */
    char *description; /* may be empty */
    bool works;        /* this user can sample it on this machine now */
    char *reason;      /* why not, in a few words; NULL when it works */
};

/*
 * A new array of struct pt_catalog_row: those whose name, kind or description contains @pattern in
 * any letter case, with * and ? as wildcards; or all, for NULL. @machine is NULL for this one.
 */
GPtrArray *pt_catalog_search(const struct pt_machine *machine, const char *pattern);
