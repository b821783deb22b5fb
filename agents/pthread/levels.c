#include "agents/pthread/levels.h"

#include "agents/pthread/interposed/level.h"

const struct pt_pthread_level *const pt_pthread_levels[] = {
    &pt_interposed_level,
    NULL,
};
