/*
 * What the BPF program and prof-top both know. Each CPU has a ring in an array that both map. That
 * takes no lock and no call of a helper, which together would cost as much as the rest of the
 * program.
 */
#pragma once

#include <linux/types.h>

/* Set in each word of a record in every other lap of the ring, beginning with the first. A BPF
 * program cannot order its stores, so this is how a record is known to be whole. */
#define PT_SCHEDULER_LAP (1ull << 63)

#define PT_SCHEDULER_WAKE (1ull << 62)      /* in .first: it is woken, by the second */
#define PT_SCHEDULER_PREEMPTED (1ull << 61) /* in .first of a switch */
#define PT_SCHEDULER_ID_BITS 24             /* the kernel's ids have at most 22 */

/* A thread is its pid above its tid, or 0 for one that is not followed. In a switch, the first
 * leaves the CPU and the second gets it. */
struct pt_scheduler_record {
    __u64 time;
    __u64 first;
    __u64 second;
};

/* Each side writes a cache line of its own. */
struct pt_scheduler_cursor {
    __u64 written;
    __u64 dropped;
    __u64 program_padding[6];
    __u64 read;
    __u64 reader_padding[7];
};
