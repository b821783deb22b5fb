/* What the tests of filtered events on every CPU share. */
#pragma once

#include "tests/counters/perf/rig.h"

#define ON_EVERY_CPU "sampling on every CPU"
#define SHORT_CHILDREN "repeat=100,children=1,end,join,end"

struct rig *attach_as(enum pt_cpu_wide_mode mode, const struct child *target); /* by cpu-clock */

/* No part of the target. Once let go, it runs, maps code, takes a name and starts children. */
struct child *start_stranger(void);
void run_beside(struct rig *rig, struct child *target, int step, struct child *stranger);
void check_no_trace_of(const struct child *stranger, const struct rig *rig);
