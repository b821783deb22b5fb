/* The levels above the first that this build has. */
#pragma once

#include "agents/pthread/level.h"

/* The best first, and then NULL. */
extern const struct pt_pthread_level *const pt_pthread_levels[];
