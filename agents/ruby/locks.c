#include "agents/ruby/locks.h"

#include "agents/lib/frame_cache.h"
#include "agents/lib/late_read.h"
#include "agents/ruby/read_stack.h"
#include "agents/ruby/threads.h"

struct stack_space {
    struct pt_reader_buffers buffers;
    struct pt_raw_stack waiters, holders;
};

struct ruby_locks {
    struct pt_vm *vm;         /* for the host's thread only */
    struct pt_ruby_heap heap; /* with the poll's memory */
    struct pt_lock_poll *poll;
    struct stack_space *space; /* once a thread has waited */
};

static uint64_t word_at(const struct ruby_locks *locks, uint64_t address)
{
    return pt_memory_pointer(&locks->poll->memory, address);
}

static uint32_t tid_of(const struct ruby_locks *locks, const struct pt_ruby_thread *thread)
{
    uint32_t own_tid = pt_ruby_own_tid(&locks->heap, thread);
    uint32_t tid = own_tid ? pt_lock_poll_find_tid(locks->poll, own_tid) : 0;

    return !tid && pt_ruby_is_main_thread(&locks->heap, thread) ? locks->poll->pid : tid;
}

/* Gives the reader that has the stack, which is empty if it cannot be read. */
static struct pt_stack_reader take_stack(struct ruby_locks *locks, uint64_t fiber, bool of_holder)
{
    struct stack_space *space = locks->space = locks->space ?: g_new0(struct stack_space, 1);
    struct pt_stack_reader reader = {.layout = locks->heap.layout,
                                     .vm = locks->heap.vm,
                                     .time = locks->poll->time,
                                     .buffers = &space->buffers,
                                     .stack = of_holder ? &space->holders : &space->waiters,
                                     .pid = locks->poll->pid,
                                     .memory = &locks->poll->memory};

    memset(reader.stack, 0, PT_RAW_STACK_SIZE(0));
    if (fiber)
        read_fiber(&reader, fiber);
    return reader;
}

/* Stamps take long, so they come after all that may change. */
static struct pt_agent_message party_of(const struct ruby_locks *locks,
                                        const struct pt_ruby_thread *thread,
                                        const struct pt_stack_reader *reader)
{
    pt_stamp_stack(&pt_ruby_interpreter, reader);
    return (struct pt_agent_message){.tid = tid_of(locks, thread),
                                     .bytes = reader->stack,
                                     .size = PT_RAW_STACK_SIZE(reader->stack->count)};
}

/* For both kinds, a lock's address is that of the word that names its @owner. The holder is @fiber
 * of the thread at @holder_address, or with 0 that thread's current one. */
static void post_lock(struct ruby_locks *locks, struct pt_polled_lock lock, uint64_t owner,
                      uint64_t holder_address, uint64_t fiber)
{
    struct pt_ruby_thread thread;
    struct pt_agent_message holder = {0};
    bool is_known = owner && pt_ruby_read_thread(&locks->heap, holder_address, &thread);
    struct pt_stack_reader stack = take_stack(locks, is_known ? fiber ?: thread.fiber : 0, true);

    lock.place = "Ruby";
    lock.is_free = !owner || word_at(locks, lock.address) != owner;
    if (is_known && !lock.is_free)
        holder = party_of(locks, &thread, &stack);
    pt_lock_poll_post_lock(locks->poll, &lock, &holder);
}

static void post_waiter(struct ruby_locks *locks, const struct pt_ruby_thread *thread,
                        const struct pt_stack_reader *stack, uint64_t lock)
{
    struct pt_agent_message waiter = party_of(locks, thread, stack);

    if (thread->shares_native && !waiter.tid)
        pt_lock_poll_post_threadless_waiter(locks->poll, lock, thread->address, &waiter);
    else
        pt_lock_poll_post_waiter(locks->poll, lock, 0, &waiter);
}

/* No header has the structs of a Mutex or a Fiber. Up to 3.4, a Mutex starts with the Fiber that
 * holds it, whose context is at the same place as the waiter's. Since then it starts with that
 * context's serial number and its thread. */
static void post_mutex(struct ruby_locks *locks, const struct pt_ruby_thread *waiter,
                       uint64_t mutex, uint64_t owner)
{
    const struct pt_ruby_layout *layout = locks->heap.layout;
    struct pt_polled_lock lock = {mutex, .name = "Mutex"};

    if (layout->fiber_serial) {
        post_lock(locks, lock, owner, word_at(locks, mutex + PT_WORD), 0);
        return;
    }

    uint64_t fiber = owner + (waiter->fiber - word_at(locks, waiter->fiber + layout->fiber_object));
    bool fits = word_at(locks, fiber + layout->fiber_object) == owner;
    post_lock(locks, lock, owner, fits ? word_at(locks, fiber + layout->fiber_thread) : 0, fiber);
}

/* False if only the GVL keeps the thread from taking the Mutex. */
static bool post_mutex_wait(struct ruby_locks *locks, const struct pt_ruby_thread *thread)
{
    const struct pt_ruby_layout *layout = locks->heap.layout;
    uint64_t mutex = word_at(locks, thread->wanted_mutex + layout->object_data);
    uint64_t owner = word_at(locks, mutex);
    uint64_t own = word_at(locks, thread->fiber + (layout->fiber_serial ?: layout->fiber_object));

    if (!mutex || owner == own || (!owner && thread->wants_gvl))
        return false;

    struct pt_stack_reader stack = take_stack(locks, thread->fiber, false);
    if (!pt_lock_poll_has_lock(locks->poll, mutex))
        post_mutex(locks, thread, mutex, owner);
    post_waiter(locks, thread, &stack, mutex);
    return true;
}

static void poll_thread(void *user, const struct pt_ruby_thread *thread)
{
    struct ruby_locks *locks = user;
    uint64_t gvl = thread->ractor + locks->heap.layout->ractor_gvl_owner; /* each has its own */

    if ((thread->wanted_mutex && post_mutex_wait(locks, thread)) || !thread->wants_gvl)
        return;

    struct pt_stack_reader stack = take_stack(locks, thread->fiber, false);
    uint64_t owner = word_at(locks, gvl);
    if (owner == thread->address)
        return;
    if (!pt_lock_poll_has_lock(locks->poll, gvl))
        post_lock(locks, (struct pt_polled_lock){gvl, .name = "GVL"}, owner, owner, 0);
    post_waiter(locks, thread, &stack, gvl);
}

static bool poll_vm(void *state, struct pt_lock_poll *poll)
{
    struct ruby_locks *locks = state;

    locks->poll = poll;
    locks->heap.memory = &poll->memory;
    pt_ruby_each_thread(&locks->heap, poll_thread, locks);
    return true;
}

static pt_agent_context_id context_of(void *state, const void *bytes, size_t size)
{
    struct pt_vm *vm = ((struct ruby_locks *)state)->vm;
    const struct pt_raw_stack *raw = bytes;
    struct pt_logical_stack stack;

    if (size < PT_RAW_STACK_SIZE(0) || raw->count > PT_MAX_RAW_FRAMES ||
        size < PT_RAW_STACK_SIZE(raw->count))
        return 0;
    pt_name_stack(vm, raw, true, &stack);
    return pt_vm_context(vm, &stack);
}

static void destroy(void *state)
{
    g_free(((struct ruby_locks *)state)->space);
    g_free(state);
}

void pt_ruby_poll_locks(struct pt_ruby_vm *vm, struct pt_lock_poller *poller)
{
    static const struct pt_polled_runtime ruby = {"Ruby", poll_vm, context_of, destroy};
    struct ruby_locks locks = {&vm->base, .heap = vm->heap};

    pt_lock_poller_add(poller, vm->base.process, &ruby, g_memdup2(&locks, sizeof(locks)));
}
