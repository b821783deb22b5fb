/* What the BPF program and prof-top both know. */
#pragma once

#include <linux/types.h>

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
