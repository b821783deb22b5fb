/* The built-in derived metrics: ipc, miss rates, misses per thousand instructions, and top-down
 * shares. */
#pragma once

#include "counters/events/plan.h"
#include "src/base/source.h"

/* Intel's shares of slots, as sysfs names them: level 1, and then the first part of each. */
extern const char *const pt_slots_events[8];

/*
 * Every formula whose operands are among the metrics @names, as a new array of struct
 * pt_planned_formula. Operands pair only where they count the same code, so cycles:u goes with
 * instructions:u. The first pair gives "ipc", and a further one "ipc:k".
 */
GPtrArray *pt_formulas_for(const char *const *names, size_t count, enum pt_cpu_family family);

/* The same for an array of struct pt_counter, which must also count on the same kinds of core. */
GPtrArray *pt_formulas_for_counters(const GPtrArray *counters);

/* Takes @name and @formula over. */
struct pt_planned_formula *pt_formula_create(char *name, char *formula, enum pt_unit unit);
void pt_formula_destroy(void *formula);
void pt_formula_replace(struct pt_planned_formula *formula, const char *part, const char *with);

void pt_formula_announce(const struct pt_planned_formula *formula, uint32_t number, uint64_t time,
                         struct pt_sink *sink);

/* Whether @event is one of the many names of the cycle counter. */
bool pt_event_counts_cycles(const char *event);

/* Whether two events are confined to the same PMU and levels, as cycles:u and branches:up are. */
bool pt_events_count_same_code(const char *one, const char *other);
