/* The scenes of `hazards`. What each prints must not depend on whether it is profiled. */
#pragma once

#include "tests/agents/runtime/programs/here.h"
#include "tests/workloads/burn.h"

void scene_results(void);
void scene_landings(void);
void scene_jumps(void);
void scene_coroutines(void);
void scene_backtraces(void);
void scene_unwinder(void);
void scene_forks(void);
void scene_signals(void);

/* Until it is called again with 0, has a sample taken after every @stride instructions. It does
 * nothing where a program cannot step through itself. */
void step_with_samples(int stride);
