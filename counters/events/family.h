/* A family is one way of naming events. To add one, write a file and a row in resolve.c. */
#pragma once

#include "counters/events/machine.h"
#include "counters/events/syntax.h"

struct pt_name_visitor {
    /* @kind is a literal; the other strings last for the call. */
    void (*visit)(struct pt_name_visitor *visitor, const char *name, const char *kind,
                  const char *description);
};

struct pt_family {
    /* Adds encodings to @counter, or none when the name belongs to another family. It takes out of
     * @spelling any modifier to which it gives a meaning of its own. */
    struct pt_error *(*encode)(const struct pt_machine *machine, struct pt_spelling *spelling,
                               struct pt_counter *counter);
    void (*list)(const struct pt_machine *machine, struct pt_name_visitor *visitor);
};

extern const struct pt_family pt_generic_family;
extern const struct pt_family pt_breakpoint_family;
extern const struct pt_family pt_pmu_family;
extern const struct pt_family pt_tracepoint_family;
extern const struct pt_family pt_native_family;

/* @pmu restricts the encoding to its CPUs, and may be NULL. */
void pt_counter_add_encoding(struct pt_counter *counter, const struct perf_event_attr *attr,
                             const struct pt_pmu *pmu);

/* Whether any CPU that libpfm4 knows has an event of this name. */
bool pt_native_exists(const char *name);

/* Whether libpfm4 calls this CPU's event with this code and mask, as in 0x20d1, precise. */
bool pt_native_is_precise(uint16_t code);

/* The names of the tracepoints that @pattern matches, if it has wildcards, as sched:* does. */
GPtrArray *pt_tracepoint_expand(const struct pt_machine *machine, const char *pattern);

/* The error for what looks like a tracepoint while tracefs cannot be read; otherwise NULL. */
struct pt_error *pt_tracepoint_explain(const struct pt_machine *machine,
                                       const struct pt_spelling *spelling);

/* The errors for an event that exists, but not here. */
struct pt_error *pt_no_pmu(const char *name);
struct pt_error *pt_cpu_lacks(const char *name);
