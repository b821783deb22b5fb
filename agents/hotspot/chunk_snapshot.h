/* The chunks of a virtual thread as BPF copies them, within the counter's overflow. */
#pragma once

#include <linux/types.h>

#define PT_JVM_SNAPSHOT_TAG 0x6b6e6863
#define PT_JVM_SNAPSHOT_WORDS 1920

/* What BPF must know of a JVM. Members are offsets, apart from the first three. */
struct pt_jvm_chunk_layout {
    __u64 heap_base;
    __u32 heap_shift, reference_size;
    __u32 stack_base, stack_size, platform_object, object, anchor_sp, state; /* in a JavaThread */
    __u32 continuation;                                                      /* in its object */
    __u32 tail;                                                              /* in that */
    __u32 parent, size, sp, bottom, arguments, first_word;                   /* in a chunk */
};

struct pt_jvm_chunk_snapshot {
    __u32 tag;
    __u32 count; /* of the words, or 0 if they did not fit */
    __u64 continuation;
    __u64 words[]; /* as from pt_jvm_copy_chunks() */
};
