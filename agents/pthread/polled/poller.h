/* Asks /proc, on listen()'s thread, which futexes threads sleep on. */
#pragma once

#include <glib.h>
#include <pthread.h>
#include <stdatomic.h>

#include "agents/lib/poll_pace.h"
#include "agents/pthread/futex/wait_reason.h"
#include "src/os/blocked_thread.h"

enum pt_poll_wish {
    PT_POLL_NOTHING,
    PT_POLL_CALL,  /* and the stack, if it sleeps on a futex at another place than before */
    PT_POLL_STACK, /* likewise, even at the same place */
};

/* The caller owns it, and sets the first three. The rest are the poller's, and start as zeros. */
struct pt_polled_thread {
    uint32_t pid;
    uint32_t tid;
    _Atomic enum pt_poll_wish wish;

    struct pt_blocked_call stack_call; /* of its latest stack */
    uint64_t polled_at;
    uint64_t polled_in; /* these two are numbers of polls */
    uint64_t shown_in;  /* as a holder */
    bool is_hidden;
};

/* The bytes of a message, which concerns a thread that is blocked. */
struct pt_poll_report {
    uint64_t poll;  /* its number */
    bool is_holder; /* it may hold a lock that is about to be reported, and only its stack counts */
    bool after_gap; /* the previous poll left this thread out */
    uint64_t length; /* since its previous poll */
    struct pt_blocked_call call;
    uint32_t words[PT_FUTEX_WORDS]; /* as pt_futex_holder() takes them */
};

struct pt_futex_poller {
    bool counts; /* its reports are for measuring, and not for deadlocks alone */
    pthread_mutex_t lock;
    GHashTable *threads; /* by id */
    struct pt_poll_pace pace;
    uint64_t poll;
    uint32_t stacks_left;
};

void pt_futex_poller_init(struct pt_futex_poller *poller, bool counts);
void pt_futex_poller_deinit(struct pt_futex_poller *poller);

/* These two may run beside listen(). */
void pt_futex_poller_add(struct pt_futex_poller *poller, struct pt_polled_thread *thread);
void pt_futex_poller_remove(struct pt_futex_poller *poller, struct pt_polled_thread *thread);

/* Whether a poll takes the stack of a thread in @call, as soon as its ration allows. */
bool pt_futex_poller_wants_stack(const struct pt_futex_poller *poller,
                                 const struct pt_blocked_call *call);

uint64_t pt_futex_poller_listen(struct pt_futex_poller *poller, struct pt_agent_outbox *outbox);
