/* What the overflow program writes into a ring, just ahead of the sample that it ran for: a struct
 * pt_stack_page for each page that has changed, and then a summary. Their sizes tell them apart. */
#pragma once

#include "src/base/stack_page.h"

/* An unreadable page comes without its words. */
#define PT_DEEP_HOLE_SIZE __builtin_offsetof(struct pt_stack_page, words)

struct pt_deep_summary {
    __u64 sp;
    __u64 top;    /* 0 if nothing was read, since this CPU had spent its share of time */
    __u64 digest; /* the sum of the fingerprints of all pages from sp to top */
    __u64 epoch;
};

/* prof-top tells the program of gaps through a table, with a row for each top of a stack. */
#define PT_DEEP_GAP_ROWS 256

static inline __u64 pt_deep_gap_row(__u64 top)
{
    return top * 0x9e3779b97f4a7c15ULL >> 56;
}
