/* A Ruby stack as it is taken, before anything has a name. BPF writes these too. */
#pragma once

#include <linux/types.h>

#define PT_RUBY_MAX_FRAMES 1000

struct pt_ruby_frame {
    __u64 pc; /* 0 where no Ruby code runs */
    __u64 iseq;
    __u64 entry; /* of the method that it belongs to; may be anything where there is none */
    __u32 flags; /* Ruby's own */
    __u32 within_block_method : 1; /* the entry was made by define_method */
    __u32 stamp : 31;              /* tells it from other code at the same addresses */
};

struct pt_ruby_stack {
    __u32 tag; /* PT_RUBY_TAG_STACK */
    __u16 count;
    __u16 whole;
    __u64 native_base;                               /* where the fiber's native stack begins */
    struct pt_ruby_frame frames[PT_RUBY_MAX_FRAMES]; /* innermost first; only count are sent */
};

#define PT_RUBY_STACK_SIZE(count)                                                                  \
    (__builtin_offsetof(struct pt_ruby_stack, frames) + (count) * sizeof(struct pt_ruby_frame))

/* Every message to this agent starts with one of these, in 32 bits. */
enum pt_ruby_tag {
    PT_RUBY_TAG_STACK = 1,
    PT_RUBY_TAG_METHOD_ENTRY,
    PT_RUBY_TAG_METHOD_RETURN,
    PT_RUBY_TAG_C_ENTRY,
    PT_RUBY_TAG_C_RETURN,
    PT_RUBY_TAG_RAISE,
    PT_RUBY_TAG_REPORT,       /* taken in the signal handler */
    PT_RUBY_TAG_LATER_REPORT, /* taken when Ruby next looked for interrupts */
    PT_RUBY_TAG_LABEL,
};
