/* Why a thread blocks, from its system call and the functions that made it. */
#pragma once

#include <stddef.h>

#include "agents/pthread/futex/records.h"
#include "agents/pthread/level.h"

/* More frames than lie between the kernel and the caller of any known primitive. */
#define PT_FUTEX_REASON_FRAMES 6

enum pt_futex_layout {
    PT_FUTEX_PLAIN,  /* the futex is all that we know of */
    PT_FUTEX_MUTEX,  /* glibc's, which names its holder */
    PT_FUTEX_RWLOCK, /* glibc's, which has two futexes */
};

struct pt_futex_reason {
    enum pt_wait_reason wait;
    enum pt_futex_layout layout;
    bool guessed; /* a lock only by the value waited on, which a counter may have by chance */
};

/* @frames go from the innermost outwards. There may be none. */
struct pt_futex_reason pt_futex_reason_of(const struct pt_futex_call *call,
                                          const struct pt_agent_native_frame *frames, size_t count);

/* Where the lock begins to which the futex at @address belongs. */
uint64_t pt_futex_lock_address(enum pt_futex_layout layout, uint64_t address);
