#include "agents/ruby/locks.h"

#include "agents/lib/frame_cache.h"
#include "agents/lib/late_read.h"
#include "agents/ruby/read_stack.h"

#define MOST_POLLED 16384 /* threads and ractors together */

struct ruby_thread {
    uint64_t address, fiber, wanted_mutex;
    uint32_t own_tid;
    bool wants_gvl;
};

struct stack_space {
    struct pt_reader_buffers buffers;
    struct pt_raw_stack waiters, holders;
};

struct ruby_locks {
    struct pt_vm *vm; /* for the host's thread only */
    const struct pt_ruby_layout *layout;
    uint64_t vm_address;
    struct pt_lock_poll *poll;
    struct stack_space *space; /* once a thread has waited */
};

static uint64_t word_at(const struct ruby_locks *locks, uint64_t address)
{
    return pt_memory_pointer(&locks->poll->memory, address);
}

/* False if there is no thread, as when it has just ended. *next follows it in its ractor's list. */
static bool read_thread(const struct ruby_locks *locks, uint64_t address,
                        struct ruby_thread *thread, uint64_t *next)
{
    const struct pt_ruby_layout *layout = locks->layout;
    struct pt_memory_struct copy;

    if (!pt_memory_read_struct(&locks->poll->memory, address, layout->thread_wanted_mutex + PT_WORD,
                               &copy) ||
        pt_memory_field(&copy, layout->thread_vm, PT_WORD) != locks->vm_address)
        return false;

    /* The same link also serves a list of threads that are being interrupted in a call. */
    uint64_t queued_before = pt_memory_field(&copy, layout->thread_queue_link, PT_WORD);
    *thread = (struct ruby_thread){
        .address = address,
        .fiber = pt_memory_field(&copy, layout->thread_fiber, PT_WORD),
        .wanted_mutex = pt_memory_field(&copy, layout->thread_wanted_mutex, PT_WORD),
        .own_tid = pt_memory_field(&copy, layout->thread_tid, 4),
        .wants_gvl = queued_before && queued_before != address + layout->thread_queue_link &&
                     !pt_memory_field(&copy, layout->thread_interrupter, PT_WORD)};
    if (next)
        *next = pt_memory_field(&copy, layout->thread_link, PT_WORD);
    return true;
}

/* After a fork, the main thread keeps the id that it had in the parent. */
static uint32_t tid_of(const struct ruby_locks *locks, const struct ruby_thread *thread)
{
    uint32_t tid = pt_lock_poll_find_tid(locks->poll, thread->own_tid);

    if (!tid &&
        thread->address == word_at(locks, locks->vm_address + locks->layout->vm_main_thread))
        return locks->poll->pid;
    return tid;
}

/* Gives the reader that has the stack, which is empty if it cannot be read. */
static struct pt_stack_reader take_stack(struct ruby_locks *locks, uint64_t fiber, bool of_holder)
{
    struct stack_space *space = locks->space = locks->space ?: g_new0(struct stack_space, 1);
    struct pt_stack_reader reader = {.layout = locks->layout,
                                     .vm = locks->vm_address,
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
                                        const struct ruby_thread *thread,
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
    struct ruby_thread thread;
    struct pt_agent_message holder = {0};
    bool is_known = owner && read_thread(locks, holder_address, &thread, NULL);
    struct pt_stack_reader stack = take_stack(locks, is_known ? fiber ?: thread.fiber : 0, true);

    lock.place = "Ruby";
    lock.is_free = !owner || word_at(locks, lock.address) != owner;
    if (is_known && !lock.is_free)
        holder = party_of(locks, &thread, &stack);
    pt_lock_poll_post_lock(locks->poll, &lock, &holder);
}

static void post_waiter(struct ruby_locks *locks, const struct ruby_thread *thread,
                        const struct pt_stack_reader *stack, uint64_t lock)
{
    struct pt_agent_message waiter = party_of(locks, thread, stack);

    pt_lock_poll_post_waiter(locks->poll, lock, 0, &waiter);
}

/* False if only the GVL keeps the thread from taking the Mutex. */
static bool post_mutex_wait(struct ruby_locks *locks, const struct ruby_thread *thread)
{
    const struct pt_ruby_layout *layout = locks->layout;

    /* No header has the structs of a Mutex or a Fiber. The first starts with the Fiber that holds
     * it, and the second has its context at the same place as the waiter's does. */
    uint64_t mutex = word_at(locks, thread->wanted_mutex + layout->object_data);
    uint64_t owner = word_at(locks, mutex);
    uint64_t own = word_at(locks, thread->fiber + layout->fiber_object);
    if (!mutex || owner == own || (!owner && thread->wants_gvl))
        return false;

    struct pt_stack_reader stack = take_stack(locks, thread->fiber, false);
    if (!pt_lock_poll_has_lock(locks->poll, mutex)) {
        uint64_t fiber = owner + (thread->fiber - own);
        bool fits = word_at(locks, fiber + layout->fiber_object) == owner;

        post_lock(locks, (struct pt_polled_lock){mutex, .name = "Mutex"}, owner,
                  fits ? word_at(locks, fiber + layout->fiber_thread) : 0, fiber);
    }
    post_waiter(locks, thread, &stack, mutex);
    return true;
}

static void poll_thread(struct ruby_locks *locks, const struct ruby_thread *thread, uint64_t gvl)
{
    if ((thread->wanted_mutex && post_mutex_wait(locks, thread)) || !thread->wants_gvl)
        return;

    struct pt_stack_reader stack = take_stack(locks, thread->fiber, false);
    if (!pt_lock_poll_has_lock(locks->poll, gvl)) {
        uint64_t owner = word_at(locks, gvl);

        post_lock(locks, (struct pt_polled_lock){gvl, .name = "GVL"}, owner, owner, 0);
    }
    post_waiter(locks, thread, &stack, gvl);
}

/* Each ractor has a GVL of its own. */
static bool poll_vm(void *state, struct pt_lock_poll *poll)
{
    struct ruby_locks *locks = state;
    const struct pt_ruby_layout *layout = locks->layout;
    uint64_t ractors = locks->vm_address + layout->vm_ractors;
    uint32_t count = 0;

    locks->poll = poll;
    for (uint64_t link = word_at(locks, ractors); link && link != ractors && count++ < MOST_POLLED;
         link = word_at(locks, link)) {
        uint64_t ractor = link - layout->ractor_link;
        uint64_t head = ractor + layout->ractor_threads;
        struct ruby_thread thread;

        for (uint64_t next = word_at(locks, head), latest = 0;
             next != head && next != latest && count++ < MOST_POLLED;) {
            latest = next;
            if (read_thread(locks, latest - layout->thread_link, &thread, &next))
                poll_thread(locks, &thread, ractor + layout->ractor_gvl_owner);
        }
    }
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
    struct ruby_locks locks = {&vm->base, vm->base.layout, .vm_address = vm->base.address};

    pt_lock_poller_add(poller, vm->base.process, &ruby, g_memdup2(&locks, sizeof(locks)));
}
