/* The system call in which a thread is blocked, as /proc/PID/task/TID/syscall tells it. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct pt_blocked_call {
    long number; /* -1 if it is blocked outside any, as in a page fault */
    uint64_t arguments[6];
    uint64_t sp;
    uint64_t pc;
};

/* False for "running", and for anything else that is no such line. */
bool pt_blocked_call_parse(const char *text, struct pt_blocked_call *call);

/* Whether it is a futex wait that pthread_join makes in a thread of process @pid. */
bool pt_blocked_call_is_join(const struct pt_blocked_call *call, uint32_t pid);

/* Where the holder's thread id is if it waits for a glibc mutex; 0 if it cannot be that. */
uint64_t pt_blocked_call_owner_address(const struct pt_blocked_call *call);

bool pt_blocked_call_has_timeout(const struct pt_blocked_call *call);

/* Whether only another thread of the process can end it: a private futex wait with no timeout. */
bool pt_blocked_call_needs_sibling(const struct pt_blocked_call *call);
