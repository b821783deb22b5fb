#include "agents/ruby/threads.h"

#define MOST_VISITED 16384 /* threads and ractors together */
#define LARGEST_THREAD 1024

struct thread_copy {
    uint8_t bytes[LARGEST_THREAD];
};

static uint64_t word_in(const struct thread_copy *copy, uint32_t offset)
{
    uint64_t word = 0;

    if (offset <= sizeof(copy->bytes) - sizeof(word))
        memcpy(&word, copy->bytes + offset, sizeof(word));
    return word;
}

/* *next follows it in its ractor's list. */
static bool read_linked(const struct pt_ruby_heap *heap, uint64_t address,
                        struct pt_ruby_thread *thread, uint64_t *next)
{
    const struct pt_ruby_layout *layout = heap->layout;
    struct thread_copy copy = {0};

    if (!pt_memory_read(heap->memory, address, copy.bytes,
                        MIN(layout->thread_name + PT_WORD, sizeof(copy.bytes))) ||
        word_in(&copy, layout->thread_vm) != heap->vm)
        return false;

    /* A link that is shared also serves a list of threads that are being interrupted in a call. */
    uint64_t queued_before = word_in(&copy, layout->thread_queue_link);
    bool is_interrupted =
        layout->queue_link_is_shared && word_in(&copy, layout->thread_interrupter);
    *thread = (struct pt_ruby_thread){
        .address = address,
        .ractor = word_in(&copy, layout->thread_ractor),
        .fiber = word_in(&copy, layout->thread_fiber),
        .native = layout->thread_native ? word_in(&copy, layout->thread_native) : address,
        .name = word_in(&copy, layout->thread_name),
        .wanted_mutex = word_in(&copy, layout->thread_wanted_mutex),
        .wants_gvl = queued_before && queued_before != address + layout->thread_queue_link &&
                     !is_interrupted,
        .shares_native = layout->flag_dedicated & ~word_in(&copy, layout->thread_flags)};
    *next = word_in(&copy, layout->thread_link);
    return true;
}

bool pt_ruby_read_thread(const struct pt_ruby_heap *heap, uint64_t address,
                         struct pt_ruby_thread *thread)
{
    return read_linked(heap, address, thread, &(uint64_t){0});
}

uint32_t pt_ruby_each_thread(const struct pt_ruby_heap *heap,
                             void (*visit)(void *user, const struct pt_ruby_thread *thread),
                             void *user)
{
    const struct pt_ruby_layout *layout = heap->layout;
    uint64_t ractors = heap->vm + layout->vm_ractors;
    uint32_t count = 0;

    for (uint64_t link = pt_ruby_word(heap, ractors);
         link && link != ractors && count++ < MOST_VISITED; link = pt_ruby_word(heap, link)) {
        uint64_t head = link - layout->ractor_link + layout->ractor_threads;
        uint64_t next = pt_ruby_word(heap, head);
        struct pt_ruby_thread thread;

        while (next != head && count++ < MOST_VISITED &&
               read_linked(heap, next - layout->thread_link, &thread, &next)) {
            visit(user, &thread);
            if (next == thread.address + layout->thread_link)
                break;
        }
    }
    return count;
}

uint32_t pt_ruby_own_tid(const struct pt_ruby_heap *heap, const struct pt_ruby_thread *thread)
{
    return thread->native ? pt_ruby_half_word(heap, thread->native + heap->layout->thread_tid) : 0;
}

bool pt_ruby_is_main_thread(const struct pt_ruby_heap *heap, const struct pt_ruby_thread *thread)
{
    return thread->address == pt_ruby_word(heap, heap->vm + heap->layout->vm_main_thread);
}
