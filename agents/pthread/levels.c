#include "agents/pthread/levels.h"

const struct pt_pthread_level *const pt_pthread_levels[] = {
    NULL,
};
