/* What the states of threads are called. */
#pragma once

#include <stdbool.h>

#include "src/base/stored_enums.h"

/* Such as "running" or "pipe"; "" for an unknown state. */
const char *pt_thread_state_name(enum pt_thread_state state);

/* The frame that ends a stack in that state, such as "[pipe]"; or NULL. */
const char *pt_thread_state_marker(enum pt_thread_state state);

bool pt_thread_state_is_blocked(enum pt_thread_state state);

static inline bool pt_thread_state_is_on_cpu(enum pt_thread_state state)
{
    return state == PT_THREAD_RUNNING || state == PT_THREAD_SPINNING;
}

static inline bool pt_thread_state_is_queued(enum pt_thread_state state)
{
    return state == PT_THREAD_RUNNABLE || state == PT_THREAD_THROTTLED;
}

static inline bool pt_thread_state_is_io(enum pt_thread_state state)
{
    return state == PT_THREAD_IN_IO || state == PT_THREAD_ON_PIPE || state == PT_THREAD_ON_SOCKET ||
           state == PT_THREAD_ON_FILE || state == PT_THREAD_ON_POLL;
}
