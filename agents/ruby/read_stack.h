/*
 * Takes a Ruby stack, in BPF or in prof-top itself. A raw frame's code is its iseq, and its method
 * is its method entry, or anything at all where it has none. A C method's pc is 0.
 *
 * A thread is known by its native stack pointer, which lies in the stack of its current fiber.
 * Unlike the thread ids that Ruby keeps, that holds in a container and after a fork.
 */
#pragma once

#include "agents/lib/stack_reader.h"
#include "agents/ruby/layout.h"

#define MOST_THREADS 1024
#define DEEPEST_NESTING 12 /* of blocks within a method */
#define FRAME_WORDS 8      /* hold all that we want of a frame */
#define UNKNOWN_PC 1
#define MIXER 0x9e3779b97f4a7c15ULL

/* A raw frame's flags. */
enum {
    PT_RUBY_OWN_SCOPE = 1,           /* unlike a block's frame */
    PT_RUBY_BLOCK_METHOD = 2,        /* it runs a method that define_method made */
    PT_RUBY_WITHIN_BLOCK_METHOD = 4, /* likewise, or a block within one */
    PT_RUBY_COLLECTING = 8,          /* in the innermost: its thread runs the garbage collector */
};

/* The thread's current fiber if that is the sampled one, or else 0. */
PT_INLINE __u64 sampled_fiber(const struct pt_stack_reader *reader, __u64 thread)
{
    const struct pt_ruby_layout *layout = reader->layout;
    if (!thread)
        return 0;

    __u64 fiber = pt_fetch_word(reader, thread + layout->thread_fiber);
    __u64 depth = pt_fetch_word(reader, fiber + layout->fiber_native_base) - reader->sp;
    return depth < pt_fetch_word(reader, fiber + layout->fiber_native_size) ? fiber : 0;
}

/* A place in the lists of every ractor's threads. */
struct thread_search {
    const struct pt_stack_reader *reader;
    __u64 ractor_link;
    __u64 thread_link; /* equals ractor_link between two ractors */
};

static inline long try_next_thread(__u32 index, struct thread_search *search)
{
    const struct pt_stack_reader *reader = search->reader;
    const struct pt_ruby_layout *layout = reader->layout;
    bool between = search->thread_link == search->ractor_link;

    if (between)
        search->ractor_link = pt_fetch_word(reader, search->ractor_link);
    if (!search->ractor_link || search->ractor_link == reader->vm + layout->vm_ractors)
        return 1;

    __u64 head = search->ractor_link - layout->ractor_link + layout->ractor_threads;
    __u64 link = pt_fetch_word(reader, between ? head : search->thread_link);
    bool at_end = !link || link == head;

    search->thread_link = at_end ? search->ractor_link : link;
    if (at_end || !sampled_fiber(reader, link - layout->thread_link))
        return 0;
    reader->hint->thread = link - layout->thread_link;
    return 1;
}

PT_INLINE __u64 find_fiber(const struct pt_stack_reader *reader)
{
    __u64 ractors = reader->vm + ((const struct pt_ruby_layout *)reader->layout)->vm_ractors;
    struct thread_search search = {reader, ractors, ractors};
    __u64 fiber = sampled_fiber(reader, reader->hint->thread);

    if (fiber || !pt_begin_search(reader))
        return fiber;
    PT_REPEAT(MOST_THREADS, try_next_thread, &search);
    return sampled_fiber(reader, reader->hint->thread);
}

/* A method that has set $~ or $_ keeps its entry with those, which die when it returns. The cache
 * holds addresses that were lately seen to hold method entries, which live long. */
PT_INLINE __u64 unwrap_entry(const struct pt_stack_reader *reader, __u64 object)
{
    const struct pt_ruby_layout *layout = reader->layout;
    __u64 *slot = &reader->buffers->cache[object / 8 % PT_CACHE_WORDS];

    if (!object || *slot == object)
        return object;

    __u64 kind = pt_fetch_word(reader, object) & layout->memo_mask;
    if (kind == layout->memo_entry)
        *slot = object;
    return kind == layout->memo_specials ? pt_fetch_word(reader, object + layout->specials_entry)
                                         : object;
}

struct scope {
    __u64 entry;
    __u64 enclosing;
    __u64 flags;
};

/* A scope's pointer is to its last word. */
PT_INLINE bool fetch_scope(const struct pt_stack_reader *reader, __u64 pointer, struct scope *scope)
{
    return pt_fetch_from(reader, &reader->buffers->values, pointer + 8 - sizeof(*scope),
                         (__u64 *)scope, sizeof(*scope));
}

struct frame_range {
    const struct pt_stack_reader *reader;
    __u64 first;
    __u64 last; /* the outermost, which is a dummy */
};

static inline long take_next_frame(__u32 index, const struct frame_range *range)
{
    const struct pt_stack_reader *reader = range->reader;
    const struct pt_ruby_layout *layout = reader->layout;
    __u64 address = range->first + (__u64)index * layout->frame_size;
    __u64 words[FRAME_WORDS];
    struct scope scope;

    reader->stack->whole = address >= range->last;
    if (address >= range->last ||
        !pt_fetch_from(reader, &reader->buffers->frames, address, words, sizeof words) ||
        !fetch_scope(reader, words[layout->frame_scope / 8 % FRAME_WORDS], &scope))
        return 1;

    struct pt_raw_frame frame = {.pc = words[layout->frame_pc / 8 % FRAME_WORDS],
                                 .code = words[layout->frame_iseq / 8 % FRAME_WORDS]};
    __u64 magic = scope.flags & layout->magic_mask;

    /* Generated code sets its frame's pc only when it calls out, and never a C method's. */
    if (magic == layout->magic_c_method)
        frame.pc = 0;
    if (!index && (magic == layout->magic_method || magic == layout->magic_block) &&
        (!frame.pc || words[layout->frame_jit_return / 8 % FRAME_WORDS]))
        frame.pc = UNKNOWN_PC;
    /* Ruby's own backtraces leave these out. */
    if (!frame.pc && (frame.code || magic != layout->magic_c_method))
        return 0;
    frame.is_entry = frame.pc && scope.flags & layout->flag_finish;
    frame.flags = (scope.flags & layout->flag_local ? PT_RUBY_OWN_SCOPE : 0) |
                  (scope.flags & layout->flag_defined_by_block ? PT_RUBY_BLOCK_METHOD : 0);

    /* A block finds its method in the scope that encloses it. */
    for (int i = 0; i < DEEPEST_NESTING; i++) {
        if (scope.flags & (layout->flag_local | layout->flag_defined_by_block) ||
            !fetch_scope(reader, scope.enclosing & ~3ULL, &scope))
            break;
    }
    frame.flags |= scope.flags & layout->flag_defined_by_block ? PT_RUBY_WITHIN_BLOCK_METHOD : 0;
    frame.method = frame.pc ? unwrap_entry(reader, scope.entry) : scope.entry;
    return !pt_add_frame(reader, frame);
}

/* Values grow up from the bottom of a fiber's stack, and frames down from its end. */
PT_INLINE bool read_fiber(const struct pt_stack_reader *reader, __u64 fiber)
{
    const struct pt_ruby_layout *layout = reader->layout;
    __u64 bottom = pt_fetch_word(reader, fiber + layout->fiber_stack);
    __u64 last =
        bottom + 8 * pt_fetch_word(reader, fiber + layout->fiber_stack_words) - layout->frame_size;
    __u64 first = pt_fetch_word(reader, fiber + layout->fiber_frame);
    __u64 top = pt_fetch_word(reader, first + layout->frame_sp) + PT_MARGIN(1024);

    first = first > bottom + PT_MARGIN(2048) ? first - PT_MARGIN(2048) : bottom;
    top = top < last ? top : last;
    pt_place_window(&reader->buffers->frames, first,
                    last + 8ULL * FRAME_WORDS - layout->frame_size);
    pt_place_window(&reader->buffers->values,
                    top > bottom + PT_WINDOW_SIZE ? top - PT_WINDOW_SIZE : bottom, top);

    struct frame_range range = {reader, pt_copy_windows(reader, fiber + layout->fiber_frame), last};
    if (!range.first)
        return false;
    reader->stack->native_base = pt_fetch_word(reader, fiber + layout->fiber_native_base);
    PT_REPEAT(PT_MAX_RAW_FRAMES + 1, take_next_frame, &range);
    return true;
}

/* The collector runs on a thread that holds its ractor's GVL, and with several ractors the VM's
 * lock too. Others may be running C code meanwhile. */
PT_INLINE bool is_collecting(const struct pt_stack_reader *reader, __u64 fiber)
{
    const struct pt_ruby_layout *layout = reader->layout;

    if (!(pt_fetch_word(reader, layout->collector_flags) & layout->flag_collecting))
        return false;

    __u64 thread = pt_fetch_word(reader, fiber + layout->fiber_thread);
    __u64 ractor = pt_fetch_word(reader, thread + layout->thread_ractor);
    __u64 lock_owner = pt_fetch_word(reader, reader->vm + layout->vm_lock_owner);
    return pt_fetch_word(reader, ractor + layout->ractor_gvl_owner) == thread &&
           (!lock_owner || lock_owner == ractor);
}

PT_INLINE bool read_stack(const struct pt_stack_reader *reader)
{
    __u64 fiber = find_fiber(reader);
    bool collects = fiber && is_collecting(reader, fiber);

    if (!fiber || !read_fiber(reader, fiber))
        return false;
    if (collects)
        reader->stack->frames[0].flags |= PT_RUBY_COLLECTING;
    return true;
}

/* Folds the three words at @address into @hash. */
PT_INLINE __u64 fold_words(const struct pt_stack_reader *reader, __u64 hash, __u64 address)
{
    __u64 words[3];

    if (!pt_fetch(reader, address, words, sizeof words))
        return hash;
    for (int i = 0; i < 3; i++)
        hash = (hash ^ hash >> 32 ^ words[i]) * MIXER;
    return hash;
}

/* Ruby frees code and reuses its addresses without a sign, and names are read later than stacks.
 * Each definition of a method has a serial number. Other code is known by its place in the source:
 * the objects of its path and label, which hold the start of the text if it is short, and its line.
 */
PT_INLINE __u32 stamp_frame(const struct pt_stack_reader *reader, const struct pt_raw_frame *frame)
{
    const struct pt_ruby_layout *layout = reader->layout;
    __u64 words[4];
    __u64 hash = 0;

    if (pt_fetch(reader, frame->method, words, sizeof words) &&
        (words[0] & layout->memo_mask) == layout->memo_entry) {
        __u64 definition = words[layout->entry_definition / 8 % 4];

        hash = (definition + pt_fetch_word(reader, definition + layout->definition_serial)) * MIXER;
        if (frame->flags & PT_RUBY_OWN_SCOPE)
            return hash >> 32;
    }
    if (!frame->pc)
        return hash >> 32;

    __u64 body = pt_fetch_word(reader, frame->code + layout->iseq_body);
    if (!pt_fetch(reader, body + layout->body_path, words, sizeof words))
        return 0;

    __u64 label = words[(layout->body_label - layout->body_path) / 8 % 4];
    __u64 line = words[(layout->body_first_line - layout->body_path) / 8 % 4];
    hash = fold_words(reader, hash + line, words[0] + layout->string_length);
    return fold_words(reader, hash, label + layout->string_length) >> 32;
}
