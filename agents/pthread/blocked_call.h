/* What the arguments of a blocked thread's futex call say. */
#pragma once

#include "agents/pthread/futex/records.h"
#include "src/os/blocked_thread.h"

/* As the BPF program would tell it. */
struct pt_futex_call pt_blocked_call_futex(const struct pt_blocked_call *call);

/* Whether it is a futex wait that pthread_join makes in a thread of process @pid. */
bool pt_blocked_call_is_join(const struct pt_blocked_call *call, uint32_t pid);

/* Where the holder's thread id is if it waits for a glibc mutex; 0 if it cannot be that. */
uint64_t pt_blocked_call_owner_address(const struct pt_blocked_call *call);

bool pt_blocked_call_has_timeout(const struct pt_blocked_call *call);

/* Whether only another thread of the process can end it: a private futex wait with no timeout. */
bool pt_blocked_call_needs_sibling(const struct pt_blocked_call *call);
