/* A deep stack travels as the pages that have changed. BPF programs include this too. */
#pragma once

#include <linux/types.h>

#define PT_STACK_PAGE_SIZE 4096
#define PT_MAX_STACK_PAGES 2049 /* 8 MiB, wherever in a page it begins */
#define PT_MAX_DEEP_PAGES 16385 /* 64 MiB, which only the signal engine can reach */

struct pt_stack_page {
    __u64 fingerprint; /* of its bytes and its index */
    __u32 index;       /* 0 is the page that ends at the top of the stack */
    __u32 readable;    /* or else it was never touched, or is swapped out */
    __u64 words[PT_STACK_PAGE_SIZE / sizeof(__u64)];
};

#define PT_MAX_STACK_GAPS 4

/* The inside of a very large frame: local arrays, which no walk reads. It holds while the word at
 * @anchor, that frame's return address, is @anchor_value. */
struct pt_stack_gap {
    __u64 start;
    __u64 end;
    __u64 anchor; /* 0 if there is no gap */
    __u64 anchor_value;
};
