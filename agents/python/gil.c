#include "agents/python/gil.h"

#include <pthread.h>
#include <sys/syscall.h>

#include "agents/lib/capture.h"
#include "agents/python/codes.h"
#include "agents/python/read_stack.h"
#include "src/os/blocked_thread.h"

/* After the condition come a mutex, and a second condition. There a thread that was made to give
 * the GIL up waits until another has it, and then asks for it again. */
#define SECOND_CONDITION (sizeof(pthread_cond_t) + sizeof(pthread_mutex_t))
#define CONDITIONS_SIZE (SECOND_CONDITION + sizeof(pthread_cond_t))

struct gil_poll {
    struct pt_python_vm *vm; /* for the host's thread only */
    struct pt_vm_record record;
    struct pt_late_reader *reader;
    struct pt_lock_poll *poll;
    struct pt_python_heap heap;

    uint64_t calm_state; /* a hash of the GILs at the latest poll, if that found no waiter */
    bool told_of_other_locks;
};

static uint64_t gil_of(const struct gil_poll *gils, uint64_t interpreter)
{
    const struct pt_python_layout *layout = gils->heap.layout;

    return layout->runtime_gil ? gils->record.address + layout->runtime_gil
                               : pt_python_word(&gils->heap, interpreter + layout->interpreter_gil);
}

static void read_gil(const struct gil_poll *gils, uint64_t gil, struct pt_memory_struct *copy)
{
    if (!pt_memory_read_struct(gils->heap.memory, gil,
                               gils->heap.layout->gil_condition + CONDITIONS_SIZE, copy))
        copy->size = 0;
}

/* The previous holder stays there while the GIL is free. */
static uint64_t holder_in(const struct pt_python_layout *layout, const struct pt_memory_struct *gil)
{
    return pt_memory_field(gil, layout->gil_is_locked, 4) == 1
               ? pt_memory_field(gil, layout->gil_holder, PT_WORD)
               : 0;
}

static uint32_t tid_of(const struct gil_poll *gils, uint64_t thread)
{
    uint64_t pthread = pt_python_word(&gils->heap, thread + gils->heap.layout->thread_pthread);

    return pt_lock_poll_find_tid(gils->poll, pt_python_own_tid(&gils->heap, pthread));
}

/* Its bytes last until the next call. */
static struct pt_agent_message party_of(const struct gil_poll *gils, uint32_t tid)
{
    struct pt_agent_glance thread = {gils->poll->time, gils->poll->pid, .tid = tid};
    const struct pt_raw_stack *stack =
        tid ? pt_late_read_now(gils->reader, &gils->record, &thread) : NULL;

    return (struct pt_agent_message){
        .tid = tid, .bytes = stack, .size = stack ? PT_RAW_STACK_SIZE(stack->count) : 0};
}

/* The holder's stack counts only if it held the GIL both before and after that was read. Without a
 * stack the host would blame its next sample, which may be in code that has released the GIL. */
static void post_gil(const struct gil_poll *gils, uint64_t address)
{
    const struct pt_python_layout *layout = gils->heap.layout;
    struct pt_memory_struct before, after;

    read_gil(gils, address, &before);

    uint64_t thread = holder_in(layout, &before);
    struct pt_agent_message holder = party_of(gils, thread ? tid_of(gils, thread) : 0);
    read_gil(gils, address, &after);

    bool is_held = thread && holder_in(layout, &after) == thread &&
                   pt_memory_field(&after, layout->gil_switches, PT_WORD) ==
                       pt_memory_field(&before, layout->gil_switches, PT_WORD);
    pt_lock_poll_post_lock(gils->poll, &(struct pt_polled_lock){address, "GIL", "Python", !is_held},
                           holder.size > PT_RAW_STACK_SIZE(0) ? &holder : NULL);
}

static bool waits_for(const struct gil_poll *gils, uint32_t tid, uint64_t gil)
{
    struct pt_blocked_call call;

    if (!pt_blocked_call_read(gils->poll->pid, tid, &call) || call.number != SYS_futex)
        return false;

    uint64_t offset = call.arguments[0] - gil - gils->heap.layout->gil_condition;
    return offset < sizeof(pthread_cond_t) || offset - SECOND_CONDITION < sizeof(pthread_cond_t);
}

/* A thread may be in several interpreters, so those that have been @posted are left out. */
static void poll_interpreter(struct gil_poll *gils, uint64_t interpreter, GHashTable *posted)
{
    g_autoptr(GArray) threads = pt_python_threads(&gils->heap, interpreter);
    uint64_t gil = gil_of(gils, interpreter);

    for (uint32_t i = 0; i < threads->len; i++) {
        uint32_t tid = tid_of(gils, g_array_index(threads, uint64_t, i));

        if (!tid || !waits_for(gils, tid, gil) || !g_hash_table_add(posted, GUINT_TO_POINTER(tid)))
            continue;
        if (!pt_lock_poll_has_lock(gils->poll, gil))
            post_gil(gils, gil);

        struct pt_agent_message waiter = party_of(gils, tid);
        pt_lock_poll_post_waiter(gils->poll, gil, 0, &waiter);
    }
}

/* Each wait changes the conditions, so while this stays the same no thread need be looked at. */
static uint64_t hash_conditions(const struct gil_poll *gils, const GArray *interpreters)
{
    uint64_t hash = 1;

    for (uint32_t i = 0; i < interpreters->len; i++) {
        struct pt_memory_struct gil;

        read_gil(gils, gil_of(gils, g_array_index(interpreters, uint64_t, i)), &gil);
        for (uint32_t at = gils->heap.layout->gil_condition; at < gil.size; at += PT_WORD)
            hash = (hash ^ hash >> 32 ^ pt_memory_field(&gil, at, PT_WORD)) * MIXER;
    }
    return hash;
}

/* An Event or a Queue sleeps on just the same kind of object as a Lock does. */
static void tell_of_other_locks(struct gil_poll *gils, uint64_t interpreter)
{
    const struct pt_python_layout *layout = gils->heap.layout;
    uint64_t newest = pt_python_word(&gils->heap, interpreter + layout->interpreter_threads);

    gils->told_of_other_locks = newest && pt_python_word(&gils->heap, newest + layout->thread_next);
    if (gils->told_of_other_locks)
        pt_lock_poll_post_unseen(gils->poll, "Python's threading module");
}

static bool poll_gils(void *state, struct pt_lock_poll *poll)
{
    struct gil_poll *gils = state;

    gils->poll = poll;
    gils->heap = (struct pt_python_heap){(const void *)gils->record.layout, &poll->memory};

    g_autoptr(GArray) interpreters = pt_python_interpreters(&gils->heap, gils->record.address);
    uint64_t hash = hash_conditions(gils, interpreters);
    if (interpreters->len && !gils->told_of_other_locks)
        tell_of_other_locks(gils, g_array_index(interpreters, uint64_t, interpreters->len - 1));
    if (hash == gils->calm_state)
        return true;

    g_autoptr(GHashTable) posted = g_hash_table_new(NULL, NULL);
    for (uint32_t i = 0; i < interpreters->len; i++)
        poll_interpreter(gils, g_array_index(interpreters, uint64_t, i), posted);
    gils->calm_state = g_hash_table_size(posted) ? 0 : hash;
    return true;
}

static pt_agent_context_id context_of(void *state, const void *bytes, size_t size)
{
    struct pt_python_vm *vm = ((struct gil_poll *)state)->vm;
    const struct pt_raw_stack *raw = bytes;
    struct pt_python_stack stack;

    if (size < PT_RAW_STACK_SIZE(0) || raw->count > PT_MAX_RAW_FRAMES ||
        size < PT_RAW_STACK_SIZE(raw->count))
        return 0;
    pt_python_name_stack(vm, raw, raw->flags & PT_PYTHON_RUNS_ALONE && vm->code_in_collection < 2,
                         &stack);
    if (raw->count && raw->whole && !(raw->flags & PT_STACK_STEADY))
        stack.logical.frames[stack.logical.count++] = pt_vm_marker(&vm->base, PT_APPROXIMATE);
    return pt_vm_context(&vm->base, &stack.logical);
}

void pt_python_poll_gil(struct pt_python_vm *vm, struct pt_lock_poller *poller,
                        struct pt_late_reader *reader)
{
    static const struct pt_polled_runtime python = {"Python", poll_gils, context_of, g_free};
    struct gil_poll gils = {vm, pt_vm_record_of(&vm->base), .reader = reader};

    /* musl's waiters sleep on words of their own, which do not tell what they wait for. */
    if (vm->has_glibc)
        pt_lock_poller_add(poller, vm->base.process, &python, g_memdup2(&gils, sizeof(gils)));
}
