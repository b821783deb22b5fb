/*
 * Says where followed threads block, and who wakes them from locks. How long they block comes from
 * the sampler's context switch records, so a block like the previous one needs no record at all,
 * and rationing the stacks changes no total.
 *
 * Only the scheduler is hooked. A hook on system calls would slow every program on the machine.
 */
#include "src/bpf/kernel.bpf.h"

#include <linux/futex.h>

#include "agents/lib/block_maps.h"
#include "agents/pthread/futex/callers.bpf.h"
#include "agents/pthread/futex/descriptor.bpf.h"
#include "agents/pthread/futex/registers.bpf.h"

/* Records with a stack go through the ring buffer, and the others through these. */
#define PT_RING_WORDS (sizeof(struct pt_futex_block) / 8)
#include "src/bpf/mapped_rings.bpf.h"

/* A stack uses up this many nanoseconds of an allowance, which can be overdrawn by the credit.
 * New sites get all of the CPU's credit, known ones half, and the rest a quarter. */
#define SITE_COST 10000000ull
#define SITE_CREDIT (20 * SITE_COST)
#define CPU_COST 1000000ull
#define CPU_CREDIT (400 * CPU_COST)

#define ABOVE_FIRST_FRAME 64 /* clone() pops its arguments before it calls */
#define LONG_WAIT 5000000    /* its waker is told, whatever it was for */

struct cpu_scratch {
    __u64 refilled_at;
    struct pt_user_registers registers;
    struct stack_copy copy;
};

struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(map_flags, BPF_F_NO_PREALLOC);
    __uint(max_entries, 1 << 16);
    __type(key, __u32);
    __type(value, struct pt_futex_thread);
} threads SEC(".maps");

/* By thread, the address of a pointer to the word in which it says what it waits for. */
struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(map_flags, BPF_F_NO_PREALLOC);
    __uint(max_entries, 1 << 16);
    __type(key, __u32);
    __type(value, __u64);
} wait_events SEC(".maps");

/* One for each CPU. The kernel's own per-CPU maps cannot hold as much. */
struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(key_size, sizeof(__u32));
    __uint(value_size, sizeof(struct cpu_scratch));
} scratches SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_RINGBUF);
} records SEC(".maps");

const volatile __u64 ring_size;
__u32 launcher;   /* the next child of this process to exec is the target */
__u32 generation; /* prof-top raises it to have everything told again */
bool contended;   /* prof-top has lately seen a wait for a lock */
bool any_value;   /* or for one whose waiters may sleep on any value */
bool has_wait_events;
__u64 dropped;

static const struct pt_futex_thread new_thread;
static struct pt_futex_capture found; /* too large for a BPF stack */

static __always_inline struct pt_futex_thread *followed(__u32 tid)
{
    struct pt_futex_thread *thread = bpf_map_lookup_elem(&threads, &tid);

    return thread && !thread->exited ? thread : NULL;
}

static __always_inline struct cpu_scratch *own_scratch(void)
{
    __u32 cpu = bpf_get_smp_processor_id();

    return bpf_map_lookup_elem(&scratches, &cpu);
}

/* Most locks mark a waiter with 2 or more. Conditions and semaphores mostly wait on 0. */
static __always_inline bool may_be_lock(const struct pt_futex_call *call)
{
    __u32 command = call->operation & FUTEX_CMD_MASK;

    return call->value > 1 || command == FUTEX_LOCK_PI || command == FUTEX_LOCK_PI2;
}

/* glibc keeps a thread's descriptor at the top of its stack, above its thread-local variables.
 * Those hold pointers that look like return addresses, and would be checked at every block. */
static __always_inline __u64 stack_size_of(const struct pt_futex_thread *thread,
                                           struct task_struct *task, __u64 sp)
{
    __u64 below_descriptor = (__u64)BPF_CORE_READ(task, clear_child_tid) - sp;
    __u64 below_arguments = task->mm->start_stack + 64 - sp;

    if (below_arguments < PT_FUTEX_MAX_STACK)
        return below_arguments;
    if (thread->stack_top - sp < PT_FUTEX_MAX_STACK)
        return thread->stack_top - sp;
    return below_descriptor < PT_FUTEX_MAX_STACK ? below_descriptor : PT_FUTEX_MAX_STACK;
}

static __always_inline void describe(struct pt_futex_block *block, struct pt_futex_thread *thread,
                                     struct task_struct *task,
                                     const struct pt_user_registers *registers)
{
    block->header.pid = pt_traced_pid(task);
    block->header.other_tid = 0;
    block->call = call_of(registers);
    block->call.mode = awaited_mode(task, registers);
    block->place = mix(mix(0, registers->pc), registers->sp);
    block->call.on_stack = block->call.address - registers->sp < PT_FUTEX_NEAR_SP;
    thread->asleep_on = block->call.address;
    thread->quiet_until = any_value || has_wait_events || may_be_lock(&block->call)
                              ? 0
                              : block->header.time + LONG_WAIT;
    thread->shared = !(block->call.operation & FUTEX_PRIVATE_FLAG);
    if (thread->generation != generation) {
        thread->generation = generation;
        thread->last_sent = 0;
        __builtin_memset(thread->sites, 0, sizeof(thread->sites));
    }
}

/* Returns how much was copied. A page that was never touched reads as zeros, and matters only if
 * nothing follows it. */
__noinline __u64 copy_stack(__u64 sp, __u64 size)
{
    struct cpu_scratch *scratch = own_scratch();
    __u64 first = PAGE - (sp & (PAGE - 1));
    __u64 copied = first;

    if (!scratch || bpf_probe_read_user(scratch->copy.words, first, (void *)sp))
        return 0;
    for (__u64 page = 0; page < PT_FUTEX_MAX_STACK / PAGE; page++) {
        __u64 offset = first + page * PAGE;

        barrier_var(offset); /* Linux 6.1 loses its bounds if it is added in parts */
        if (offset >= size)
            break;
        if (!bpf_probe_read_user((void *)scratch->copy.words + offset, PAGE, (void *)sp + offset))
            copied = offset + PAGE;
    }
    return copied < size ? copied : size;
}

/* prof-top comes by itself several times a second, and is woken only if that will not do. */
static __always_inline bool send(void *record, __u64 size)
{
    __u64 unread = bpf_ringbuf_query(&records, BPF_RB_AVAIL_DATA);
    /* Each wake-up is an interrupt, so only the record that begins another eighth sends one. */
    bool filling =
        (unread + size + BPF_RINGBUF_HDR_SZ) / (ring_size / 8) > unread / (ring_size / 8);

    if (!bpf_ringbuf_output(&records, record, size,
                            filling ? BPF_RB_FORCE_WAKEUP : BPF_RB_NO_WAKEUP))
        return true;
    __sync_fetch_and_add(&dropped, 1);
    return false;
}

static __always_inline bool send_short(const void *record, __u32 size)
{
    return pt_ring_send(record, size / 8, &records);
}

static __always_inline void spend(__u64 *refilled_at, __u64 now, __u64 cost)
{
    *refilled_at = (*refilled_at > now ? *refilled_at : now) + cost;
}

/* Half of the ring stays free, so that no stack is lost. */
static __always_inline bool can_afford_stack(const struct cpu_scratch *scratch, __u64 credit)
{
    return scratch->refilled_at <= scratch->copy.capture.block.header.time + credit &&
           bpf_ringbuf_query(&records, BPF_RB_AVAIL_DATA) < ring_size / 2;
}

static __always_inline bool send_with_stack(struct cpu_scratch *scratch,
                                            const struct pt_futex_thread *thread,
                                            struct task_struct *task, __u64 limit)
{
    struct pt_futex_capture *capture = &scratch->copy.capture;
    __u64 sp = scratch->registers.sp;
    __u64 size = stack_size_of(thread, task, sp);

    size = copy_stack(sp, size < limit ? size : limit);
    barrier_var(size); /* or the compiler drops the check that the verifier needs */
    if (size > PT_FUTEX_MAX_STACK || !read_registers(task, &scratch->registers))
        return false;
    copy_registers(capture, &scratch->registers);
    capture->stack_start = sp;
    capture->stack_size = scratch->copy.size = size;
    spend(&scratch->refilled_at, capture->block.header.time, CPU_COST * (1 + size / (16 << 10)));
    pt_tell_of_taken_stack(capture->block.header.time);
    return send(capture, sizeof(*capture) + size);
}

/* Whether the block's stack, or the inner part of it, is sent; and how the record is to be read. */
static __always_inline enum pt_futex_stack choose_stack(const struct cpu_scratch *scratch,
                                                        const struct pt_futex_site *site,
                                                        bool known, __u32 same_size)
{
    bool due = !known || site->refilled_at <= scratch->copy.capture.block.header.time + SITE_CREDIT;

    if (due && can_afford_stack(scratch, known ? CPU_CREDIT / 2 : CPU_CREDIT))
        return PT_FUTEX_NEW_STACK;
    if (!known)
        return PT_FUTEX_NO_STACK;
    if (same_size == WHOLE_STACK)
        return PT_FUTEX_SAME_STACK;
    if (site->may_add_stack && can_afford_stack(scratch, CPU_CREDIT / 4))
        return PT_FUTEX_EXTRA_STACK;
    if (same_size >= site->inner_size)
        return PT_FUTEX_SAME_INNER_FRAMES;
    return can_afford_stack(scratch, CPU_CREDIT) ? PT_FUTEX_NEW_INNER_FRAMES : PT_FUTEX_NO_STACK;
}

static __always_inline void send_block(struct cpu_scratch *scratch, struct pt_futex_thread *thread,
                                       struct task_struct *task)
{
    struct pt_futex_block *block = &scratch->copy.capture.block;
    __u64 fingerprint = fingerprint_of(
        &scratch->copy, task, &scratch->registers,
        mix(block->place + pt_interpreted_position(), block->call.number ^ block->call.mode << 16));
    struct pt_futex_site *site = &thread->sites[fingerprint % PT_FUTEX_SITES];
    bool known = site->fingerprint == fingerprint;
    __u64 key = mix(fingerprint, block->header.tid);
    __u32 same_size = known ? compare_callers(&scratch->copy, key) : 0;
    enum pt_futex_stack stack = choose_stack(scratch, site, known, same_size);
    __u64 summary = mix(mix(fingerprint, block->call.address),
                        (__u64)block->call.wait_event << 32 | block->header.other_tid);

    block->fingerprint = fingerprint;
    block->stack = stack;
    block->same_callers = same_size == WHOLE_STACK;
    if (stack < PT_FUTEX_NEW_STACK
            ? summary + stack != thread->last_sent && !send_short(block, sizeof(*block))
            : !send_with_stack(scratch, thread, task,
                               stack == PT_FUTEX_NEW_INNER_FRAMES ? same_size : WHOLE_STACK))
        return;
    if (stack == PT_FUTEX_NEW_STACK) {
        *site =
            (struct pt_futex_site){fingerprint, known ? site->refilled_at : 0, WHOLE_STACK, true};
        spend(&site->refilled_at, block->header.time, SITE_COST);
        note_callers(&scratch->copy);
        bpf_map_update_elem(&site_returns, &key, &scratch->copy.returns, BPF_ANY);
        stack = PT_FUTEX_SAME_STACK;
    } else if (stack == PT_FUTEX_NEW_INNER_FRAMES) {
        site->inner_size = same_size;
        stack = PT_FUTEX_SAME_INNER_FRAMES;
    } else if (stack == PT_FUTEX_EXTRA_STACK) {
        site->may_add_stack = false;
    }
    thread->last_sent = summary + stack;
}

static __always_inline __u32 wait_event_of(__u32 tid)
{
    __u64 *pointer = has_wait_events ? bpf_map_lookup_elem(&wait_events, &tid) : NULL;
    __u64 address;
    __u32 word = 0;

    if (pointer && !bpf_probe_read_user(&address, sizeof(address), (void *)*pointer))
        bpf_probe_read_user(&word, sizeof(word), (void *)address);
    return word;
}

PT_TRACEPOINT(sched_switch)
int on_switch(__u64 *arguments)
{
    struct task_struct *task = (void *)arguments[1];
    bool preempted = arguments[0] || !task->__state;

    if (preempted && !contended)
        return 0;

    __u32 tid = pt_traced_tid(task);
    struct pt_futex_thread *thread = followed(tid);
    if (!thread)
        return 0;

    struct cpu_scratch *scratch = own_scratch();
    if (!scratch || !read_call_registers(task, &scratch->registers))
        return 0;

    struct pt_futex_header *header = &scratch->copy.capture.block.header;
    *header = (struct pt_futex_header){bpf_ktime_get_ns(), .tid = tid, .kind = PT_FUTEX_BLOCK};
    /* A holder that loses its CPU keeps the others waiting, and no sample shows it. */
    if (preempted) {
        header->kind = PT_FUTEX_PREEMPT;
        header->pid = pt_traced_pid(task);
        if (can_afford_stack(scratch, CPU_CREDIT / 4))
            send_with_stack(scratch, thread, task, WHOLE_STACK);
        return 0;
    }
    describe(&scratch->copy.capture.block, thread, task, &scratch->registers);
    scratch->copy.capture.block.call.wait_event = wait_event_of(tid);
    if (may_be_lock(&scratch->copy.capture.block.call))
        bpf_probe_read_user(&header->other_tid, sizeof(header->other_tid),
                            (void *)thread->asleep_on + PT_MUTEX_OWNER_OFFSET);
    send_block(scratch, thread, task);
    return 0;
}

/* A timeout or a signal wakes a thread too, on behalf of whichever thread happens to run. */
static __always_inline bool is_waking(struct task_struct *task, __u64 address, bool shared)
{
    struct pt_user_registers registers;

    if (!read_call_registers(task, &registers))
        return false;

    struct pt_futex_call call = call_of(&registers);
    __u32 command = call.operation & FUTEX_CMD_MASK;
    return call.address == address ||
           (shared && call.address && !(call.operation & FUTEX_PRIVATE_FLAG) &&
            (command == FUTEX_WAKE || command == FUTEX_UNLOCK_PI));
}

PT_TRACEPOINT(sched_waking)
int on_waking(__u64 *arguments)
{
    struct task_struct *task = (void *)arguments[0];
    __u32 tid = pt_traced_tid(task);
    struct pt_futex_thread *thread = followed(tid);

    if (!thread || !thread->asleep_on)
        return 0;

    struct task_struct *waker = bpf_get_current_task_btf();
    struct pt_futex_header wake = {bpf_ktime_get_ns(), pt_traced_pid(task), tid, PT_FUTEX_GIVE_UP};
    if (wake.time >= thread->quiet_until && waker != task &&
        is_waking(waker, thread->asleep_on, thread->shared)) {
        wake.kind = PT_FUTEX_WAKE;
        wake.other_tid = pt_traced_tid(waker);
    }
    if (wake.kind == PT_FUTEX_WAKE || !thread->quiet_until)
        send_short(&wake, sizeof(wake));
    thread->asleep_on = 0;
    return 0;
}

static __always_inline void follow(struct task_struct *task)
{
    __u32 tid = pt_traced_tid(task);

    if (tid)
        bpf_map_update_elem(&threads, &tid, &new_thread, BPF_ANY);
}

PT_TRACEPOINT(sched_process_fork)
int on_fork(__u64 *arguments)
{
    struct task_struct *parent = (void *)arguments[0], *child = (void *)arguments[1];
    struct pt_user_registers registers;

    if (!followed(pt_traced_tid(parent)))
        return 0;
    follow(child);

    struct pt_futex_thread *thread = followed(pt_traced_tid(child));
    if (thread && child->tgid == parent->tgid && read_call_registers(child, &registers))
        thread->stack_top = registers.sp + ABOVE_FIRST_FRAME;
    return 0;
}

PT_TRACEPOINT(sched_process_exec)
int on_exec(__u64 *arguments)
{
    struct task_struct *task = (void *)arguments[0];

    if (launcher && pt_task_pid(task->real_parent) == launcher) {
        launcher = 0;
        follow(task);
    }
    return 0;
}

/* prof-top removes the entry later. Until then it must not pass to a stranger with the same id. */
PT_TRACEPOINT(sched_process_exit)
int on_task_exit(__u64 *arguments)
{
    struct pt_futex_thread *thread = followed(pt_task_tid((void *)arguments[0]));

    if (thread)
        thread->exited = true;
    return 0;
}

struct bpf_iter_meta {
    struct seq_file *seq;
} PT_KERNEL_TYPE;

struct bpf_iter__task {
    struct bpf_iter_meta *meta;
    struct task_struct *task;
} PT_KERNEL_TYPE;

/* Lists the blocked threads that no record has told of. Their stacks are for prof-top to read. */
PT_ITERATOR(task)
int find_blocked(struct bpf_iter__task *context)
{
    struct task_struct *task = context->task;
    if (!task || !task->__state)
        return 0;

    __u32 tid = pt_traced_tid(task);
    struct pt_futex_thread *thread = followed(tid);
    struct pt_user_registers registers;
    if (!thread || thread->generation == generation || !read_registers(task, &registers))
        return 0;

    found.block.header = (struct pt_futex_header){.tid = tid, .kind = PT_FUTEX_FOUND};
    found.block.stack = PT_FUTEX_EXTRA_STACK;
    describe(&found.block, thread, task, &registers);
    copy_registers(&found, &registers);
    found.stack_start = registers.sp;
    found.stack_size = stack_size_of(thread, task, registers.sp);
    bpf_seq_write(context->meta->seq, &found, sizeof(found));
    return 0;
}
