/*
 * The steps of taking a Ruby stack, which BPF and prof-top itself share. The includer defines
 * struct pt_ruby_source, and pt_ruby_fetch() to read the target through it.
 *
 * A thread is known by its native stack pointer, which lies in the stack of its current fiber.
 * Unlike the thread ids that Ruby keeps, that holds in a container and after a fork.
 */
#pragma once

#include <stdbool.h>

#include "agents/ruby/layout.h"
#include "agents/ruby/stack.h"

#define PT_RUBY_STEP static inline __attribute__((always_inline))
#define PT_RUBY_MAX_THREADS 1024
#define PT_RUBY_MAX_NESTING 12       /* of blocks within a method */
#define PT_RUBY_FRAME_WORDS 8        /* hold all that we want of a frame */
#define PT_RUBY_SEARCH_PAUSE 2000000 /* nanoseconds, for a thread that Ruby did not know */
#define PT_RUBY_MIXER 0x9e3779b97f4a7c15ULL

/* What the latest search for a thread found. */
struct pt_ruby_hint {
    __u64 thread; /* or 0 */
    __u64 searched_at;
};

struct pt_ruby_source;
PT_RUBY_STEP bool pt_ruby_fetch(struct pt_ruby_source *source, __u64 address, void *bytes,
                                __u32 size);

PT_RUBY_STEP __u64 pt_ruby_fetch_word(struct pt_ruby_source *source, __u64 address)
{
    __u64 word = 0;

    return pt_ruby_fetch(source, address, &word, sizeof word) ? word : 0;
}

/* The thread's current fiber if that runs at @sp, or else 0. */
PT_RUBY_STEP __u64 pt_ruby_fiber_at(struct pt_ruby_source *source,
                                    const volatile struct pt_ruby_layout *layout, __u64 thread,
                                    __u64 sp)
{
    __u64 fiber = pt_ruby_fetch_word(source, thread + layout->thread_fiber);
    __u64 base = pt_ruby_fetch_word(source, fiber + layout->fiber_native_base);

    return sp <= base && base - sp < pt_ruby_fetch_word(source, fiber + layout->fiber_native_size)
               ? fiber
               : 0;
}

/* A place in the lists of every ractor's threads. Start with both at the VM's list of ractors. */
struct pt_ruby_search {
    __u64 ractor_link;
    __u64 thread_link; /* equals ractor_link between two ractors */
};

/* Returns the next thread; or 0, with ractor_link 0 too once there are no more. */
PT_RUBY_STEP __u64 pt_ruby_next_thread(struct pt_ruby_source *source,
                                       const volatile struct pt_ruby_layout *layout, __u64 vm,
                                       struct pt_ruby_search *search)
{
    bool between = search->thread_link == search->ractor_link;

    if (between) {
        search->ractor_link = pt_ruby_fetch_word(source, search->ractor_link);
        if (search->ractor_link == vm + layout->vm_ractors)
            search->ractor_link = 0;
    }

    __u64 head = search->ractor_link - layout->ractor_link + layout->ractor_threads;
    __u64 link = pt_ruby_fetch_word(source, between ? head : search->thread_link);
    if (!link || link == head) {
        search->thread_link = search->ractor_link;
        return 0;
    }
    search->thread_link = link;
    return link - layout->thread_link;
}

/* The address of the outermost frame, which is a dummy. */
PT_RUBY_STEP __u64 pt_ruby_last_frame(struct pt_ruby_source *source,
                                      const volatile struct pt_ruby_layout *layout, __u64 fiber)
{
    return pt_ruby_fetch_word(source, fiber + layout->fiber_stack) +
           8 * pt_ruby_fetch_word(source, fiber + layout->fiber_stack_words) - layout->frame_size;
}

/* A scope's pointer is to the last of these. */
struct pt_ruby_scope {
    __u64 entry;
    __u64 enclosing;
    __u64 flags;
};

/* Addresses that were lately seen to hold method entries, which live long. */
#define PT_RUBY_SEEN_ENTRIES 512
struct pt_ruby_seen {
    __u64 entries[PT_RUBY_SEEN_ENTRIES];
};

/* A method that has set $~ or $_ keeps its entry with those, which die when it returns. */
PT_RUBY_STEP __u64 pt_ruby_unwrap_entry(struct pt_ruby_source *source,
                                        const volatile struct pt_ruby_layout *layout,
                                        struct pt_ruby_seen *seen, __u64 object)
{
    __u64 *slot = &seen->entries[object / 8 % PT_RUBY_SEEN_ENTRIES];

    if (!object || *slot == object)
        return object;

    __u64 kind = pt_ruby_fetch_word(source, object) & layout->memo_mask;
    if (kind == layout->memo_entry)
        *slot = object;
    return kind == layout->memo_specials
               ? pt_ruby_fetch_word(source, object + layout->specials_entry)
               : object;
}

PT_RUBY_STEP bool pt_ruby_take_frame(struct pt_ruby_source *source,
                                     const volatile struct pt_ruby_layout *layout,
                                     struct pt_ruby_seen *seen, __u64 address,
                                     struct pt_ruby_frame *frame)
{
    __u64 words[PT_RUBY_FRAME_WORDS];
    struct pt_ruby_scope scope;
    const __u64 before = __builtin_offsetof(struct pt_ruby_scope, flags);

    if (!pt_ruby_fetch(source, address, words, sizeof words) ||
        !pt_ruby_fetch(source, words[layout->frame_scope / 8 % PT_RUBY_FRAME_WORDS] - before,
                       &scope, sizeof scope))
        return false;
    frame->pc = words[layout->frame_pc / 8 % PT_RUBY_FRAME_WORDS];
    frame->iseq = words[layout->frame_iseq / 8 % PT_RUBY_FRAME_WORDS];
    frame->flags = (__u32)scope.flags;

    /* A block finds its method in the scope that encloses it. */
    for (int i = 0; i < PT_RUBY_MAX_NESTING; i++) {
        if (scope.flags & (layout->flag_local | layout->flag_defined_by_block) ||
            !pt_ruby_fetch(source, (scope.enclosing & ~3ULL) - before, &scope, sizeof scope))
            break;
    }
    frame->within_block_method = (scope.flags & layout->flag_defined_by_block) != 0;
    frame->entry =
        frame->pc ? pt_ruby_unwrap_entry(source, layout, seen, scope.entry) : scope.entry;
    return true;
}

/* Folds the three words at @address into @hash. */
PT_RUBY_STEP __u64 pt_ruby_fold(struct pt_ruby_source *source, __u64 hash, __u64 address)
{
    __u64 words[3];

    if (!pt_ruby_fetch(source, address, words, sizeof words))
        return hash;
    for (int i = 0; i < 3; i++)
        hash = (hash ^ hash >> 32 ^ words[i]) * PT_RUBY_MIXER;
    return hash;
}

/* Ruby frees code and reuses its addresses without a sign, and names are read later than stacks.
 * Each definition of a method has a serial number. Other code is known by its place in the source:
 * the objects of its path and label, which hold the text itself if it is short, and its line. */
PT_RUBY_STEP __u32 pt_ruby_stamp(struct pt_ruby_source *source,
                                 const volatile struct pt_ruby_layout *layout,
                                 const struct pt_ruby_frame *frame)
{
    __u64 words[4];
    __u64 hash = 0;

    if (pt_ruby_fetch(source, frame->entry, words, sizeof words) &&
        (words[0] & layout->memo_mask) == layout->memo_entry) {
        __u64 definition = words[layout->entry_definition / 8 % 4];

        hash = pt_ruby_fetch_word(source, definition + layout->definition_serial) * PT_RUBY_MIXER;
        if (frame->flags & layout->flag_local)
            return hash >> 33;
    }
    if (!frame->pc)
        return hash >> 33;

    __u64 body = pt_ruby_fetch_word(source, frame->iseq + layout->iseq_body);
    if (!pt_ruby_fetch(source, body + layout->body_path, words, sizeof words))
        return 0;

    __u64 label = words[(layout->body_label - layout->body_path) / 8 % 4];
    __u64 line = words[(layout->body_first_line - layout->body_path) / 8 % 4];
    hash = pt_ruby_fold(source, hash + line, words[0] + layout->string_embedded);
    return pt_ruby_fold(source, hash, label + layout->string_embedded) >> 33;
}
