/* From one event's name to a counter, through the families. */
#pragma once

#include "counters/events/family.h"

typedef struct pt_counter pt_counter;

/*
 * Encodes @event, with its terms and modifiers, as a new counter called @name unless a term
 * renames it. *counter is NULL, with no error, when no family knows the event. A hardware event
 * that the kernel says it lacks is an error; matters of privilege are left to the sampler.
 *
 * @suffix continues @event with what a group, set or preset passes on, and may be empty. Its
 * letters have perf's meaning, even those to which the event's family gives another.
 */
struct pt_error *pt_resolve(const struct pt_machine *machine, const char *event, const char *suffix,
                            const char *name, struct pt_counter **counter);
void pt_counter_destroy(struct pt_counter *counter); /* NULL is fine */
G_DEFINE_AUTOPTR_CLEANUP_FUNC(pt_counter, pt_counter_destroy)

/* Visits every name that -e takes. It starts libpfm4 and PAPI. */
void pt_visit_names(const struct pt_machine *machine, struct pt_name_visitor *visitor);
