/* What the preloaded library tells prof-top through the channel. */
#pragma once

#include <stdint.h>

#define PT_LOCKS_LIBRARY "libprof-top-pthread.so"
#define PT_LOCKS_VARIABLE "PROF_TOP_PTHREAD_CHANNEL"
#define PT_LOCKS_STACK_LIMIT (UINT32_C(1) << 20)

enum pt_lock_event {
    PT_LOCK_LOADED,   /* the library is at work in this program */
    PT_LOCK_WAITING,  /* from now on */
    PT_LOCK_WOKEN,    /* that wait is over, after `length` */
    PT_LOCK_WAITED,   /* the sum of waits that came too fast to be announced */
    PT_LOCK_RELEASED, /* after others had waited through `length` of this hold */
    PT_LOCK_RESUMED,  /* has this mutex again, `length` after a signal or a timeout */
};

/* A signalled thread takes a while to wake, so a shorter hold does not keep it waiting. */
#define PT_LOCK_WAKING_TIME UINT64_C(100000)

enum pt_lock_kind {
    PT_LOCK_MUTEX,
    PT_LOCK_READ_WRITE,
    PT_LOCK_SPIN,
    PT_LOCK_SEMAPHORE,
    PT_LOCK_CONDITION, /* from here on, nobody holds it */
    PT_LOCK_BARRIER,
    PT_LOCK_JOIN,
    PT_LOCK_KINDS
};

/* The program's own frame, as it called the library. */
struct pt_lock_site {
    uint64_t return_address;
    uint64_t sp;
    uint64_t frame_pointer;
};

/* A report without a stack stands for the latest one that its thread sent from the same site. */
struct pt_lock_report {
    uint8_t event;
    uint8_t kind;
    uint16_t acquired; /* by the wait that is over */
    uint32_t holder;   /* for a wait that begins: the holder's thread id, or 0 */
    uint64_t lock;
    uint64_t length;
    struct pt_lock_site site;

    /* Only a release has these. */
    uint64_t unreported;       /* earlier holds of this lock by this thread, too short to report */
    struct pt_lock_site taken; /* where the hold began, or all zero */
};

/* The top @bits of a hash of @value. */
static inline uint32_t pt_lock_hash(uint64_t value, unsigned bits)
{
    return (uint32_t)(value * UINT64_C(0x9e3779b97f4a7c15) >> (64 - bits));
}

/* Both ends remember a thread's sites in tables of one shape, so they forget the same ones. */
#define PT_LOCK_SITE_BITS 5

static inline uint64_t pt_lock_site_key(const struct pt_lock_site *site)
{
    return site->return_address ^ (site->sp << 28 | site->sp >> 36);
}
