#include "agents/pthread/levels.h"

#include "agents/pthread/futex/level.h"
#include "agents/pthread/interposed/level.h"

const struct pt_pthread_level *const pt_pthread_levels[] = {
    &pt_interposed_level,
#ifdef PT_HAVE_BPF
    &pt_futex_level,
#endif
    NULL,
};
