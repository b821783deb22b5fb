#include "agents/hotspot/threads.h"

#define MAX_THREADS 32768
#define MAX_LIGHT_LOCKS 8

/* 0 for a member that this release lacks. */
static uint64_t member(struct pt_memory_cache *cache, uint64_t thread, uint64_t offset)
{
    uint64_t word = 0;

    return offset && pt_memory_cache_read(cache, thread + offset, &word, sizeof(word)) ? word : 0;
}

struct pt_jvm_thread pt_jvm_read_thread(const struct pt_memory *memory,
                                        const struct pt_jvm_layout *layout, uint64_t address)
{
    struct pt_memory_cache cache = {.source = memory};
    struct pt_jvm_thread thread = {.address = address};
    uint64_t anchor = layout->thread.anchor;

    /* In this order, one read serves all. */
    thread.os_thread = member(&cache, address, layout->thread.os_thread);
    thread.stack_base = member(&cache, address, layout->thread.stack_base);
    thread.stack_size = member(&cache, address, layout->thread.stack_size);
    thread.platform_object = layout->has_handles
                                 ? member(&cache, address, layout->thread.platform_object)
                                 : address + layout->thread.platform_object;
    thread.object = member(&cache, address, layout->thread.object) ?: thread.platform_object;
    thread.anchor.sp = member(&cache, address, anchor + layout->anchor.sp);
    thread.anchor.pc = member(&cache, address, anchor + layout->anchor.pc);
    thread.anchor.frame_pointer = member(&cache, address, anchor + layout->anchor.frame_pointer);
    thread.pending_monitor = member(&cache, address, layout->thread.pending_monitor);
    thread.waiting_monitor = member(&cache, address, layout->thread.waiting_monitor);
    thread.owner_id = member(&cache, address, layout->thread.owner_id);
    return thread;
}

/* Each points to the one that was started before it. */
static void follow_chain(const struct pt_memory *memory, const struct pt_jvm_layout *layout,
                         uint64_t thread, GArray *threads)
{
    g_array_set_size(threads, 0);
    for (; thread && threads->len < MAX_THREADS;
         thread = pt_memory_pointer(memory, thread + layout->thread.next))
        g_array_append_val(threads, thread);
    if (thread)
        g_array_set_size(threads, 0);

    uint64_t *items = (uint64_t *)threads->data;
    for (guint i = 0; i < threads->len / 2; i++) {
        thread = items[i];
        items[i] = items[threads->len - 1 - i];
        items[threads->len - 1 - i] = thread;
    }
}

void pt_jvm_list_threads(const struct pt_memory *memory, const struct pt_jvm_layout *layout,
                         GArray *threads)
{
    uint64_t list = pt_memory_pointer(memory, layout->statics.threads);

    if (layout->thread.next) {
        follow_chain(memory, layout, list, threads);
        return;
    }

    uint64_t count = pt_memory_number(memory, list + layout->thread_list.length, 4);
    uint64_t items = pt_memory_pointer(memory, list + layout->thread_list.items);

    g_array_set_size(threads, MIN(count, MAX_THREADS));

    /* The JVM replaces the list, and frees the old one, whenever a thread starts or ends. */
    if (!pt_memory_read(memory, items, threads->data, threads->len * PT_WORD) ||
        pt_memory_pointer(memory, layout->statics.threads) != list)
        g_array_set_size(threads, 0);
}

uint32_t pt_jvm_own_tid(const struct pt_memory *memory, const struct pt_jvm_layout *layout,
                        uint64_t os_thread)
{
    return os_thread ? pt_memory_number(memory, os_thread + layout->os_thread.id, 4) : 0;
}

bool pt_jvm_has_light_lock(const struct pt_memory *memory, const struct pt_jvm_layout *layout,
                           const struct pt_jvm_thread *thread, uint64_t object)
{
    uint64_t first = layout->lock_stack.first;
    struct pt_memory_struct stack;

    if (!object || !layout->thread.lock_stack ||
        !pt_memory_read_struct(memory, thread->address + layout->thread.lock_stack,
                               first + MAX_LIGHT_LOCKS * PT_WORD, &stack))
        return false;

    /* Its top is counted from the start of the thread. */
    uint64_t end = pt_memory_field(&stack, layout->lock_stack.top, 4) - layout->thread.lock_stack;
    for (uint64_t at = first; at < MIN(end, stack.size); at += PT_WORD) {
        if (pt_memory_field(&stack, at, PT_WORD) == object)
            return true;
    }
    return false;
}

void pt_jvm_copy_stack(const struct pt_memory *memory, const struct pt_jvm_layout *layout,
                       const struct pt_jvm_thread *thread, struct pt_jvm_stack_copy *copy,
                       struct pt_agent_message *message)
{
    uint64_t sp = thread->anchor.sp;
    uint64_t size = MIN(thread->stack_base - sp, sizeof(copy->bytes));

    if (!pt_jvm_is_on_stack(thread, sp))
        return;

    /* The JVM notes the pc only where it is not the return address of the call that left Java. */
    uint64_t pc = thread->anchor.pc ?: pt_memory_pointer(memory, sp - PT_WORD);
    if (!pt_memory_read(memory, sp, copy->bytes, size))
        return;

    struct pt_jvm_thread after = pt_jvm_read_thread(memory, layout, thread->address);
    if (after.anchor.sp != sp || after.pending_monitor != thread->pending_monitor)
        return;
    copy->registers[PT_REGISTER_SP] = sp;
    copy->registers[PT_REGISTER_PC] = pc;
    copy->registers[PT_REGISTER_FP] = thread->anchor.frame_pointer;
    message->register_mask = UINT64_C(1) << PT_REGISTER_SP | UINT64_C(1) << PT_REGISTER_PC |
                             UINT64_C(1) << PT_REGISTER_FP;
    message->registers = copy->registers;
    message->stack = copy->bytes;
    message->stack_size = size;
}
