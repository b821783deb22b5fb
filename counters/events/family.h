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
    /* Adds encodings to @counter, or none when the name belongs to another family. */
    struct pt_error *(*encode)(const struct pt_machine *machine, const struct pt_spelling *spelling,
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

/* Whether @term is one that every event takes: period, freq or name. */
bool pt_is_common_term(const char *term);

/* For a name that no family took: why it may be real all the same, or NULL. */
struct pt_error *pt_native_explain(const struct pt_spelling *spelling);
struct pt_error *pt_tracepoint_explain(const struct pt_machine *machine,
                                       const struct pt_spelling *spelling);

/* The errors for an event that exists, but not here. */
struct pt_error *pt_no_pmu(const char *name);
struct pt_error *pt_cpu_lacks(const char *name);
