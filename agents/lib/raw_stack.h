/* An interpreter's stack as it is read, before anything has a name. BPF writes these too. */
#pragma once

#include <linux/types.h>

#define PT_MAX_RAW_FRAMES 1000
#define PT_RAW_STACK_TAG 1 /* the agent's own messages start with other numbers */

/* The first four members are the interpreter's to fill as it likes. */
struct pt_raw_frame {
    __u64 pc;
    __u64 code;
    __u64 method;
    __u16 flags;
    __u16 is_entry; /* native code called the entry function to run it */
    __u32 stamp;    /* tells its code from other code that comes to lie at the same addresses */
};

enum pt_raw_stack_flag {
    PT_STACK_TORN = 1,     /* read_stack() found frames that cannot have been there together */
    PT_STACK_STEADY = 2,   /* a late read found the same frames twice */
    PT_STACK_AT_BLOCK = 4, /* BPF took it as the thread left its CPU, so it is not late at all */
    PT_STACK_OWN_FLAG = 8, /* this and higher ones are the interpreter's */
};

struct pt_raw_stack {
    __u32 tag;
    __u16 count;
    __u8 whole;
    __u8 flags;
    __u64 native_base;                             /* where the native stack begins, or 0 */
    struct pt_raw_frame frames[PT_MAX_RAW_FRAMES]; /* innermost first; only count are sent */
};

#define PT_RAW_STACK_SIZE(count)                                                                   \
    (__builtin_offsetof(struct pt_raw_stack, frames) + (count) * sizeof(struct pt_raw_frame))
