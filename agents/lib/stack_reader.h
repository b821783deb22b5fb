/* What an interpreter's read_stack() works with. That function is written once, in a header, and
 * compiled twice: for BPF, which runs at the sample, and for prof-top, which reads just after. */
#pragma once

#include <stdbool.h>

#include "agents/lib/raw_stack.h"

#define PT_INLINE static inline __attribute__((always_inline)) /* as the verifier needs */
#define PT_SEARCH_PAUSE 2000000 /* nanoseconds, for a thread that the interpreter did not know */
#define PT_LARGEST_FETCH 64
#define PT_LARGEST_LAYOUT 512
#define PT_CACHE_WORDS 512
#define PT_FORK_GENERATIONS 2 /* through which a new process is read as its ancestor is */

/* In prof-top the target runs on, so a window needs a margin for what is pushed meanwhile. There a
 * stamp takes several system calls, so it also serves the samples of the next 10 ms. */
#ifdef __bpf__
#define PT_WINDOW_SIZE 12288
#define PT_STAMPS 64
#define PT_STAMP_LIFETIME 0
#define PT_MARGIN(bytes) 0
#else
#include "agents/lib/memory.h"
#define PT_WINDOW_SIZE (128 << 10)
#define PT_STAMPS 4096
#define PT_STAMP_LIFETIME 10000000
#define PT_MARGIN(bytes) (bytes)
#endif

/* What a reader is told of a process. */
struct pt_vm_record {
    __u64 address;
    __u8 layout[PT_LARGEST_LAYOUT];
};

/* What the latest search found for the sampled thread. It may be out of date. */
struct pt_thread_hint {
    __u64 thread; /* or 0 */
    __u64 searched_at;
    __u64 proof; /* the interpreter's own, to tell that it is still the same thread */
};

/* A read costs far more than its bytes do, so stretches of the target are copied whole. */
struct pt_window {
    __u64 start;
    __u64 size;
    __u64 words[(PT_WINDOW_SIZE + PT_LARGEST_FETCH) / 8];
};

struct pt_cached_stamp {
    __u64 code;
    __u64 method;
    __u64 time;
    __u32 pid;
    __u32 stamp;
};

struct pt_reader_buffers {
    struct pt_window frames;
    struct pt_window values;
    struct pt_cached_stamp stamps[PT_STAMPS];
    __u64 cache[PT_CACHE_WORDS]; /* the interpreter's own, kept from sample to sample */
};

struct pt_stack_reader {
    const void *layout;
    __u64 vm;
    __u64 sp; /* the thread's native one, at the sample */
    __u64 time;
    struct pt_thread_hint *hint;
    struct pt_reader_buffers *buffers;
    struct pt_raw_stack *stack; /* starts empty */
    __u32 pid;
    const struct pt_memory *memory; /* not in BPF */
    __u32 own_tid;                  /* the thread's id in its own PID namespace */
};

/*
 * pt_fetch() reads the target.
 * PT_REPEAT() calls `long function(__u32 index, context)` @count times, or until it gives 1.
 * pt_copy_windows() fills both windows and gives the word at @head, all at one moment; or gives 0.
 */
#ifdef __bpf__
#define PT_REPEAT(count, function, context) bpf_loop(count, function, context, 0)

PT_INLINE bool pt_fetch(const struct pt_stack_reader *reader, __u64 address, void *bytes,
                        __u32 size)
{
    return !bpf_probe_read_user(bytes, size, (const void *)address);
}

PT_INLINE __u64 pt_copy_windows(const struct pt_stack_reader *reader, __u64 head);
#else
#define PT_REPEAT(count, function, context)                                                        \
    for (__u32 turn = 0; turn < (count) && !function(turn, context); turn++)                       \
    continue

PT_INLINE bool pt_fetch(const struct pt_stack_reader *reader, __u64 address, void *bytes,
                        __u32 size)
{
    return pt_memory_read(reader->memory, address, bytes, size);
}

__u64 pt_copy_windows(const struct pt_stack_reader *reader, __u64 head);
#endif

PT_INLINE __u64 pt_fetch_word(const struct pt_stack_reader *reader, __u64 address)
{
    __u64 word = 0;

    return pt_fetch(reader, address, &word, sizeof word) ? word : 0;
}

/* Says what pt_copy_windows() is to copy. What does not fit is left off the end. */
PT_INLINE void pt_place_window(struct pt_window *window, __u64 start, __u64 end)
{
    __u64 size = end > start ? end - start : 0;

    window->start = start;
    window->size = size < PT_WINDOW_SIZE ? size : PT_WINDOW_SIZE;
}

/* Reads up to PT_LARGEST_FETCH bytes from @window, or from the target if it lacks them. */
PT_INLINE bool pt_fetch_from(const struct pt_stack_reader *reader, const struct pt_window *window,
                             __u64 address, __u64 *words, __u32 size)
{
    __u64 offset = address - window->start;
    __u64 index = offset / 8;

    asm volatile("" : "+r"(index)); /* or the verifier would see only the offset checked */
    if (index >= PT_WINDOW_SIZE / 8 || offset % 8 || offset + size > window->size)
        return pt_fetch(reader, address, words, size);
    __builtin_memcpy(words, &window->words[index], size);
    return true;
}

/* Clears the hint for a new search. False if one has only just found nothing. */
PT_INLINE bool pt_begin_search(const struct pt_stack_reader *reader)
{
    if (!reader->hint->thread && reader->time - reader->hint->searched_at < PT_SEARCH_PAUSE)
        return false;
    *reader->hint = (struct pt_thread_hint){.searched_at = reader->time};
    return true;
}

/* False if the stack is full. */
PT_INLINE bool pt_add_frame(const struct pt_stack_reader *reader, struct pt_raw_frame frame)
{
    __u64 count = reader->stack->count;

    if (count >= PT_MAX_RAW_FRAMES)
        return false;
    reader->stack->frames[count] = frame;
    reader->stack->count++;
    return true;
}

/* Where the stamp for @frame is kept. If that holds 0, the caller reads it and puts it there. */
PT_INLINE __u32 *pt_stamp_for(const struct pt_stack_reader *reader,
                              const struct pt_raw_frame *frame)
{
    struct pt_cached_stamp *known =
        &reader->buffers->stamps[(frame->code * 31 + frame->method) / 8 % PT_STAMPS];

    if (known->code != frame->code || known->method != frame->method || known->pid != reader->pid ||
        reader->time > known->time + PT_STAMP_LIFETIME)
        *known = (struct pt_cached_stamp){frame->code, frame->method, reader->time, reader->pid, 0};
    return &known->stamp;
}
