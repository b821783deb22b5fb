/* Level 3: a library that is preloaded into a launched program reports its waits exactly. */
#pragma once

#include "agents/pthread/level.h"

extern const struct pt_pthread_level pt_interposed_level;
