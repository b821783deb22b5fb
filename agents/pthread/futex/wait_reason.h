/* Why a thread blocks, from its system call and the functions that made it. */
#pragma once

#include "agents/pthread/futex/records.h"
#include "agents/pthread/level.h"

#define PT_FUTEX_WORDS 6

enum pt_futex_layout {
    PT_FUTEX_PLAIN,  /* the futex lies at a fixed offset in the lock */
    PT_FUTEX_MUTEX,  /* the C library's, which may name its holder */
    PT_FUTEX_RWLOCK, /* glibc's, which has two futexes */
    PT_FUTEX_PARKED, /* each waiter has a futex of its own, apart from the lock */
};

struct pt_futex_reason {
    enum pt_wait_reason wait;
    enum pt_futex_layout layout;
    uint64_t lock;   /* if plain, the futex's offset in it; if parked, its address */
    bool guessed;    /* a lock only by the value waited on, which a counter may have by chance */
    bool interposed; /* the call came through the preloaded library */
};

/* Remembers what it has learnt of names and places. */
struct pt_futex_judge;

struct pt_futex_judge *pt_futex_judge_create(struct pt_agent_host *host);
void pt_futex_judge_destroy(struct pt_futex_judge *judge);

/* @context is the stack that the host's message_frame() describes now, or 0 if there is none. */
struct pt_futex_reason pt_futex_reason_of(struct pt_futex_judge *judge,
                                          const struct pt_agent_process *process,
                                          const struct pt_futex_call *call,
                                          pt_agent_context_id context);

/* Where the lock begins for which a thread waits on the futex at @address. */
uint64_t pt_futex_lock_address(const struct pt_futex_reason *reason, uint64_t address);

/* The thread that a lock names as its holder, by the id that its process knows; or 0. @words are
 * the memory from the futex's address, rounded down to a multiple of 8. */
uint32_t pt_futex_holder(const struct pt_futex_reason *reason, const struct pt_futex_call *call,
                         const uint32_t words[PT_FUTEX_WORDS]);
