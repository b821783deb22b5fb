/* Takes the stack of toy.c, which has one thread. */
#pragma once

#include "agents/lib/stack_reader.h"

struct toy_layout {
    int version[2];
    unsigned caller, name, is_entry;
};

struct toy_walk {
    const struct pt_stack_reader *reader;
    __u64 frame;
};

static inline long take_frame(__u32 index, struct toy_walk *walk)
{
    const struct pt_stack_reader *reader = walk->reader;
    const struct toy_layout *layout = reader->layout;
    struct pt_raw_frame frame = {.code = pt_fetch_word(reader, walk->frame + layout->name),
                                 .is_entry = pt_fetch_word(reader, walk->frame + layout->is_entry)};

    walk->frame = pt_fetch_word(reader, walk->frame + layout->caller);
    reader->stack->whole = !walk->frame;
    return !pt_add_frame(reader, frame) || !walk->frame;
}

PT_INLINE bool read_stack(const struct pt_stack_reader *reader)
{
    struct toy_walk walk = {reader, pt_fetch_word(reader, reader->vm)};

    if (!walk.frame)
        return false;
    PT_REPEAT(PT_MAX_RAW_FRAMES, take_frame, &walk);
    return true;
}

PT_INLINE __u32 stamp_frame(const struct pt_stack_reader *reader, const struct pt_raw_frame *frame)
{
    return (__u32)pt_fetch_word(reader, frame->code);
}
