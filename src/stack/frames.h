/* The frames of the walk in progress. For this folder only. */
#pragma once

#include "src/stack/thread_stack.h"
#include "src/stack/walker.h"

struct pt_walk_frame {
    uint64_t runtime_addr;
    enum {
        PT_WALK_NATIVE,
        PT_WALK_NATIVE_GLUE,
        PT_WALK_KERNEL,
        PT_WALK_LATER_KERNEL_CODE, /* in the place of code that was unloaded */
        PT_WALK_LOCATION,
        PT_WALK_CONTEXT /* stands for all the frames of one */
    } kind;
    uint32_t id; /* of the location or the context */
    uint64_t sp; /* of a native frame */
};

struct pt_walker {
    const struct pt_target *target;
    struct pt_unwinder *unwinder;
    struct pt_runtime_stubs *stubs;
    struct pt_skid *skid;
    struct pt_walk_frame *frames; /* innermost first */
    uint32_t capacity;
    uint32_t era; /* how often contexts have been renumbered */
    GArray *addresses;
    bool told_of_32_bit_code;
};

/* The caller fills it in place: a copy would have to wait for each of the fields' stores. */
static inline struct pt_walk_frame *pt_walk_push(struct pt_walk *walk)
{
    struct pt_walker *walker = walk->walker;

    if (walk->frame_count == walker->capacity) {
        walker->capacity = MAX(256, walker->capacity * 2);
        walker->frames = g_renew(struct pt_walk_frame, walker->frames, walker->capacity);
    }
    return &walker->frames[walk->frame_count++];
}

static inline bool pt_walk_frame_is_native(const struct pt_walk_frame *frame)
{
    return frame->kind == PT_WALK_NATIVE || frame->kind == PT_WALK_NATIVE_GLUE;
}
