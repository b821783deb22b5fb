#include "src/profile/thread_states.h"

#include <stddef.h>

static const struct {
    const char *name;
    const char *marker;
} states[PT_THREAD_STATES] = {
    [PT_THREAD_UNKNOWN] = {"", NULL},
    [PT_THREAD_RUNNING] = {"running", NULL},
    [PT_THREAD_SPINNING] = {"spins", NULL},
    [PT_THREAD_RUNNABLE] = {"run queue", NULL},
    [PT_THREAD_THROTTLED] = {"CPU quota", "[CPU quota]"},
    [PT_THREAD_ON_LOCK] = {"lock", "[lock]"},
    [PT_THREAD_ON_CONDITION] = {"condition", "[condition]"},
    [PT_THREAD_WAITING] = {"waiting", "[unclassified futex]"},
    [PT_THREAD_ON_PIPE] = {"pipe", "[pipe]"},
    [PT_THREAD_ON_SOCKET] = {"socket", "[socket]"},
    [PT_THREAD_ON_FILE] = {"file", "[file]"},
    [PT_THREAD_ON_POLL] = {"poll", "[poll]"},
    [PT_THREAD_IN_IO] = {"in I/O", "[I/O]"},
    [PT_THREAD_ON_CHILD] = {"child", "[child]"},
    [PT_THREAD_SLEEPING] = {"asleep", "[sleep]"},
    [PT_THREAD_STOPPED] = {"stopped", "[stopped]"},
    [PT_THREAD_BLOCKED] = {"unclassified", "[unclassified]"},
    [PT_THREAD_EXITED] = {"exited", NULL},
    [PT_THREAD_RENAMED] = {"renamed", NULL},
};

const char *pt_thread_state_name(enum pt_thread_state state)
{
    return states[state].name;
}

const char *pt_thread_state_marker(enum pt_thread_state state)
{
    return states[state].marker;
}

bool pt_thread_state_is_blocked(enum pt_thread_state state)
{
    return states[state].marker && state != PT_THREAD_THROTTLED;
}
