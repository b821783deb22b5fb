/* What the overflow program writes into a ring, just ahead of the sample that it ran for: the
 * registers if that is precise, a struct pt_stack_page for each page that has changed, and then a
 * summary. Their sizes tell them apart. */
#pragma once

#include "src/base/stack_page.h"

#define PT_AGENT_SLOTS 4 /* each has a program and an output */

/* An unreadable page comes without its words. */
#define PT_DEEP_HOLE_SIZE __builtin_offsetof(struct pt_stack_page, words)

/* Why a stack was not read. */
enum pt_deep_limit {
    PT_DEEP_CPU_SHARE,      /* this CPU had spent its share of time */
    PT_DEEP_INTERRUPT_TIME, /* the PMU's interrupts would have grown too long */
    PT_DEEP_LIMITS
};

/* The thread's as the interrupt found them, in the order of x86-64's struct pt_regs. */
struct pt_deep_registers {
    __u64 r15, r14, r13, r12, bp, bx, r11, r10, r9, r8, ax, cx, dx, si, di;
    __u64 orig_ax, pc, cs, flags, sp, ss;
};

struct pt_deep_summary {
    __u64 sp;
    __u64 top;    /* 0 if it was not read */
    __u64 limit;  /* an enum pt_deep_limit, in that case */
    __u64 digest; /* the sum of the fingerprints of all pages from sp to top */
    __u64 epoch;
};

/* prof-top tells the program of gaps through a table, with a row for each top of a stack. */
#define PT_DEEP_GAP_ROWS 256

static inline __u64 pt_deep_gap_row(__u64 top)
{
    return top * 0x9e3779b97f4a7c15ULL >> 56;
}
