/*
 * Takes a Python stack, in BPF or in prof-top itself. In a raw frame:
 *
 *   code     the code object
 *   pc       the address of the instruction, or before 3.11 its offset in bytes
 *   flags    which copy of the bytecode that is in, where each thread has its own
 *   method   for an entry, an address within the native frame of the loop that runs it; or 0
 *
 * A thread is known by the id in the C library's descriptor of it. Unlike Python's own copy of that
 * id, it is there in every version, and right after a fork.
 */
#pragma once

#include "agents/lib/stack_reader.h"
#include "agents/python/layout.h"

#define PT_PYTHON_MOST_THREADS 4096

enum pt_python_stack_flag {
    PT_PYTHON_HAS_ADDRESSES = PT_STACK_OWN_FLAG,      /* every entry has one */
    PT_PYTHON_IN_COLLECTION = PT_STACK_OWN_FLAG << 1, /* some thread is collecting garbage */
    PT_PYTHON_RUNS_ALONE = PT_STACK_OWN_FLAG << 2,    /* with that: no other may run Python now */
};

#define COPY_WORDS 16 /* hold all that we want of a frame, or of a code object */
#define TEXT_WORDS 8
#define CODE_TAG_BITS 3ULL
#define CODE_IS_FUNCTION 2 /* CO_NEWLOCALS */
#define MIXER 0x9e3779b97f4a7c15ULL

/* From 3.11 on. Higher owners mark a frame that runs no code, and lies on the native stack. */
enum {
    OWNED_BY_THREAD = 0,
    OWNED_BY_INTERPRETER = 3
};

PT_INLINE __u64 field_of(const __u64 *words, __u32 offset)
{
    return words[offset / 8 % COPY_WORDS] >> offset % 8 * 8;
}

PT_INLINE __u32 fetch_int(const struct pt_stack_reader *reader, __u64 address)
{
    __u32 number = 0;

    return pt_fetch(reader, address, &number, sizeof number) ? number : 0;
}

/* Older verifiers follow only the first turn of a loop, and remove the code that it cannot reach.
 * So what changes from turn to turn starts as a 0 that they do not know. */
PT_INLINE __u64 unknown_zero(const struct pt_stack_reader *reader)
{
    return *(volatile __u16 *)&reader->stack->count;
}

PT_INLINE __u64 innermost_frame(const struct pt_stack_reader *reader, __u64 thread)
{
    const struct pt_python_layout *layout = reader->layout;

    if (!layout->thread_frame)
        return pt_fetch_word(reader, pt_fetch_word(reader, thread + layout->thread_cframe) +
                                         layout->cframe_frame);

    __u64 frame = pt_fetch_word(reader, thread + layout->thread_frame);
    return layout->thread_base_frame &&
                   frame == pt_fetch_word(reader, thread + layout->thread_base_frame)
               ? 0
               : frame;
}

/* A place in the lists of every interpreter's threads. */
struct state_search {
    const struct pt_stack_reader *reader;
    __u64 interpreter; /* the next one */
    __u64 thread;
};

/* A thread has a state in each interpreter that it has entered, and for a moment one for each
 * thread that it starts. The newest interpreter comes first, and was most likely entered last. */
static inline long try_next_thread(__u32 index, struct state_search *search)
{
    const struct pt_stack_reader *reader = search->reader;
    const struct pt_python_layout *layout = reader->layout;
    __u64 thread = search->thread;

    if (!thread) {
        if (!search->interpreter)
            return 1;
        search->thread = pt_fetch_word(reader, search->interpreter + layout->interpreter_threads);
        search->interpreter = pt_fetch_word(reader, search->interpreter + layout->interpreter_next);
        return 0;
    }
    search->thread = pt_fetch_word(reader, thread + layout->thread_next);

    __u64 pthread = pt_fetch_word(reader, thread + layout->thread_pthread);
    if (fetch_int(reader, pthread + layout->pthread_tid) != reader->own_tid)
        return 0;
    reader->hint->thread = thread;
    reader->hint->proof = pthread;
    return innermost_frame(reader, thread) != 0;
}

PT_INLINE __u64 find_thread(const struct pt_stack_reader *reader)
{
    const struct pt_python_layout *layout = reader->layout;
    __u64 thread = reader->hint->thread;
    bool is_still_it =
        thread && innermost_frame(reader, thread) &&
        pt_fetch_word(reader, thread + layout->thread_pthread) == reader->hint->proof;

    if (!thread && !pt_begin_search(reader))
        return 0;

    struct state_search search = {
        reader, .interpreter = pt_fetch_word(reader, reader->vm + layout->runtime_interpreters),
        .thread = unknown_zero(reader)};
    if (is_still_it &&
        pt_fetch_word(reader, thread + layout->thread_interpreter) == search.interpreter)
        return thread;
    *reader->hint = (struct pt_thread_hint){.searched_at = reader->time};
    PT_REPEAT(PT_PYTHON_MOST_THREADS, try_next_thread, &search);
    return reader->hint->thread;
}

struct frame_walk {
    const struct pt_stack_reader *reader;
    __u64 frame;
    __u64 root_cframe;
    __u64 cframe;       /* 3.10 and 3.11: the local variable of the loop that runs the frame */
    __u64 outer_cframe; /* 3.11: that of the next loop out, and the frame that it runs */
    __u64 outer_frame;
    __u64 callee_is_inline;
};

PT_INLINE void enter_cframe(struct frame_walk *walk, __u64 cframe)
{
    const struct pt_stack_reader *reader = walk->reader;
    const struct pt_python_layout *layout = reader->layout;

    walk->cframe = cframe;
    walk->outer_cframe =
        cframe == walk->root_cframe ? 0 : pt_fetch_word(reader, cframe + layout->cframe_previous);
    walk->outer_frame = walk->outer_cframe && layout->cframe_frame
                            ? pt_fetch_word(reader, walk->outer_cframe + layout->cframe_frame)
                            : 0;
}

PT_INLINE struct pt_raw_frame *latest_frame(const struct pt_stack_reader *reader)
{
    __u64 index = reader->stack->count - 1ULL;

    asm volatile("" : "+r"(index)); /* or the verifier would see only the count checked */
    return index < PT_MAX_RAW_FRAMES ? &reader->stack->frames[index] : 0;
}

/* Before 3.11 each frame has a loop of its own, unless throw() has only linked it in. */
PT_INLINE bool is_entry_before_3_12(const struct frame_walk *walk, __u8 state)
{
    const struct pt_python_layout *layout = walk->reader->layout;

    if (layout->minor == 11)
        return walk->frame == walk->outer_frame;
    return !walk->reader->stack->count || state == (layout->minor == 9);
}

static inline long take_next_frame(__u32 index, struct frame_walk *walk)
{
    const struct pt_stack_reader *reader = walk->reader;
    const struct pt_python_layout *layout = reader->layout;
    __u64 words[COPY_WORDS] = {0};
    __u64 address = walk->frame;
    __u64 size = (__u32)layout->frame_size;

    asm volatile("" : "+r"(size));
    if (!address || size > sizeof words || !pt_fetch(reader, address, words, size))
        return 1;
    walk->frame = field_of(words, layout->frame_previous);

    __u8 state = field_of(words, layout->frame_state);
    if (layout->minor >= 12 && state >= OWNED_BY_INTERPRETER) {
        struct pt_raw_frame *entry = latest_frame(reader);

        if (entry && !entry->is_entry) {
            entry->is_entry = true;
            entry->method = address;
        }
        walk->callee_is_inline = false;
        return 0;
    }

    /* A frame that is running has no saved stack top, so what seems its callee has returned. */
    if (walk->callee_is_inline && layout->frame_stack_top &&
        (__s32)field_of(words, layout->frame_stack_top) < 0)
        reader->stack->flags |= PT_STACK_TORN;

    struct pt_raw_frame frame = {
        .pc = field_of(words, layout->frame_instruction),
        .code = field_of(words, layout->frame_code) & ~CODE_TAG_BITS,
        .flags = layout->frame_copy_index ? field_of(words, layout->frame_copy_index) : 0};
    if (layout->minor < 11)
        frame.pc = (__s64)(__s32)frame.pc * (layout->minor == 10 ? 2 : 1);
    frame.is_entry = layout->minor < 12 && is_entry_before_3_12(walk, state);
    if (frame.is_entry && layout->thread_cframe) {
        if (!walk->outer_cframe)
            reader->stack->flags &= ~PT_PYTHON_HAS_ADDRESSES;
        frame.method = walk->cframe;
        enter_cframe(walk, walk->outer_cframe ?: walk->root_cframe);
    }
    walk->callee_is_inline = !frame.is_entry && state == OWNED_BY_THREAD;
    return !pt_add_frame(reader, frame);
}

PT_INLINE bool runs_alone(const struct pt_stack_reader *reader, __u64 interpreter, __u64 thread)
{
    const struct pt_python_layout *layout = reader->layout;

    if (layout->is_free_threaded)
        return (!pt_fetch_word(reader, thread + layout->thread_previous) &&
                !pt_fetch_word(reader, thread + layout->thread_next)) ||
               pt_fetch_word(reader, interpreter + layout->interpreter_own_gil +
                                         layout->own_gil_to_stopper) == thread;

    __u64 gil = layout->runtime_gil ? reader->vm + layout->runtime_gil
                                    : pt_fetch_word(reader, interpreter + layout->interpreter_gil);
    return pt_fetch_word(reader, gil + layout->gil_holder) == thread &&
           fetch_int(reader, gil + layout->gil_is_locked) == 1;
}

PT_INLINE __u8 collection_flags(const struct pt_stack_reader *reader, __u64 thread)
{
    const struct pt_python_layout *layout = reader->layout;
    __u64 interpreter = pt_fetch_word(reader, thread + layout->thread_interpreter);

    if (fetch_int(reader,
                  interpreter + layout->interpreter_collector + layout->collector_is_active) != 1)
        return 0;
    return PT_PYTHON_IN_COLLECTION |
           (runs_alone(reader, interpreter, thread) ? PT_PYTHON_RUNS_ALONE : 0);
}

PT_INLINE bool read_stack(const struct pt_stack_reader *reader)
{
    const struct pt_python_layout *layout = reader->layout;
    struct pt_raw_stack *stack = reader->stack;
    __u64 thread = find_thread(reader);

    if (!thread)
        return false;

    struct frame_walk walk = {reader, innermost_frame(reader, thread),
                              .root_cframe = thread + layout->thread_root_cframe,
                              .callee_is_inline = unknown_zero(reader)};
    bool has_cframes = layout->minor == 10 || layout->minor == 11;
    if (has_cframes)
        enter_cframe(&walk, pt_fetch_word(reader, thread + layout->thread_cframe));
    stack->flags = layout->minor >= 10 ? PT_PYTHON_HAS_ADDRESSES : 0;
    PT_REPEAT(2 * PT_MAX_RAW_FRAMES + 2, take_next_frame, &walk);

    /* A loop that is starting or ending has its cframe, but no frame. */
    if (has_cframes && !walk.frame && walk.cframe != walk.root_cframe)
        stack->flags &= ~PT_PYTHON_HAS_ADDRESSES;

    const struct pt_raw_frame *outermost = latest_frame(reader);
    stack->whole = !walk.frame && (!outermost || outermost->is_entry);
    if (!stack->whole && stack->count < PT_MAX_RAW_FRAMES)
        stack->flags |= PT_STACK_TORN;
    stack->flags |= collection_flags(reader, thread);
    return true;
}

/* Folds the length of a string into @hash, and its first 32 characters if they are ASCII. */
PT_INLINE __u64 fold_string(const struct pt_stack_reader *reader, __u64 hash, __u64 string)
{
    const struct pt_python_layout *layout = reader->layout;
    __u32 first = (__u32)(layout->string_ascii_data - layout->string_length) / 8;
    __u64 words[TEXT_WORDS];

    if (!pt_fetch(reader, string + layout->string_length, words, sizeof words))
        return hash;

    __u64 left = words[0];
    hash = (hash ^ hash >> 32 ^ left) * MIXER;
    for (__u32 i = 0; i < 4; i++, left -= 8) {
        __u64 word = words[(first + i) % TEXT_WORDS];

        if (left < 8)
            return (hash ^ hash >> 32 ^ (word & ((1ULL << left * 8) - 1))) * MIXER;
        hash = (hash ^ hash >> 32 ^ word) * MIXER;
    }
    return hash;
}

/* The addresses of freed code are used again, together with those of its strings, and names are
 * read later than stacks. The code of a module or a class is freed as soon as it has run. */
PT_INLINE __u32 stamp_frame(const struct pt_stack_reader *reader, const struct pt_raw_frame *frame)
{
    const struct pt_python_layout *layout = reader->layout;
    __u32 start = layout->code_flags & ~7;
    __u64 words[COPY_WORDS];

    if (!pt_fetch(reader, frame->code + start, words, sizeof words))
        return 0;

    __u64 name = field_of(words, layout->code_name - start);
    __u64 file = field_of(words, layout->code_file - start);
    __u64 hash = (__u32)field_of(words, layout->code_first_line - start);
    hash = ((hash * MIXER + name) * MIXER + file) * MIXER;
    hash = fold_string(reader, hash + field_of(words, layout->code_lines - start), name);
    if (!(field_of(words, layout->code_flags - start) & CODE_IS_FUNCTION))
        hash = fold_string(reader, hash, file);
    return hash >> 32 | 1;
}
