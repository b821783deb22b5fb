/*
 * Says where followed threads block, and who wakes them from locks. How long they block comes from
 * the sampler's context switch records, so a block like the previous one needs no record at all,
 * and rationing the stacks changes no total.
 *
 * Only the scheduler is hooked. A hook on system calls would slow every program on the machine.
 */
#include "src/bpf/kernel.bpf.h"

#include <linux/futex.h>

#include "agents/pthread/futex/registers.bpf.h"

#define PAGE 4096
#define TOP_WORDS 64
#define LIBRARIES_SPAN (64 << 20)

/* A stack uses up this many nanoseconds of an allowance, which can be overdrawn by the credit.
 * New sites get all of the CPU's credit, known ones half, and preemptions a quarter. */
#define SITE_COST 10000000ull
#define SITE_CREDIT (20 * SITE_COST)
#define CPU_COST 1000000ull
#define CPU_CREDIT (400 * CPU_COST)

struct cpu_scratch {
    __u64 refilled_at;
    struct pt_user_registers registers;
    struct pt_futex_capture capture;
    __u64 stack[(PT_FUTEX_MAX_STACK + PAGE) / 8];
};

struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(map_flags, BPF_F_NO_PREALLOC);
    __uint(max_entries, 1 << 16);
    __type(key, __u32);
    __type(value, struct pt_futex_thread);
} threads SEC(".maps");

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
__u64 dropped;

static const struct pt_futex_thread new_thread;
static struct pt_futex_capture found; /* too large for a BPF stack */

static __always_inline __u64 mix(__u64 hash, __u64 word)
{
    hash = (hash ^ word) * 0x9e3779b97f4a7c15ull;
    return hash ^ hash >> 32;
}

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

/* Locks mark a waiter with 2 or more. Conditions and semaphores mostly wait on 0. */
static __always_inline bool may_be_lock(const struct pt_futex_call *call)
{
    __u32 command = call->operation & FUTEX_CMD_MASK;

    return call->value > 1 || command == FUTEX_LOCK_PI || command == FUTEX_LOCK_PI2;
}

/* glibc keeps a thread's descriptor at the top of its stack. */
static __always_inline __u64 stack_size_of(struct task_struct *task, __u64 sp)
{
    __u64 below_descriptor = (__u64)BPF_CORE_READ(task, clear_child_tid) - sp;
    __u64 below_arguments = task->mm->start_stack + 64 - sp;

    if (below_arguments < PT_FUTEX_MAX_STACK)
        return below_arguments;
    return below_descriptor < PT_FUTEX_MAX_STACK ? below_descriptor : PT_FUTEX_MAX_STACK;
}

static __always_inline void describe(struct pt_futex_block *block, struct pt_futex_thread *thread,
                                     struct task_struct *task,
                                     const struct pt_user_registers *registers)
{
    block->header.pid = pt_task_pid(task);
    block->header.other_tid = 0;
    block->call = call_of(registers);
    block->place = mix(mix(0, registers->pc), registers->sp);
    thread->asleep_on = may_be_lock(&block->call) ? block->call.address : 0;
    thread->shared = !(block->call.operation & FUTEX_PRIVATE_FLAG);
    if (thread->generation != generation) {
        thread->generation = generation;
        thread->last_sent = 0;
        __builtin_memset(thread->sites, 0, sizeof(thread->sites));
    }
}

/* All ones or all zeros. A branch for each word would take the verifier a tenth of a second. */
static __always_inline __u64 all_if_below(__u64 value, __u64 limit)
{
    __s64 sign = (value - limit) & ~value;

    barrier_var(sign);
    return sign >> 63;
}

/* Tells callers apart without unwinding, by the nearest words that may be return addresses: those
 * in the program, and those in the libraries that were loaded before libc. */
static __always_inline __u64 fingerprint_of(struct cpu_scratch *scratch, struct task_struct *task)
{
    __u64 pc = scratch->registers.pc;
    __u64 program = task->mm->start_code;
    __u64 program_span = task->mm->end_code - program;
    __u64 libraries_span = pc - program < program_span ? 0 : LIBRARIES_SPAN;
    __u64 hash = mix(scratch->capture.block.place, scratch->capture.block.call.number);

    bpf_probe_read_user(scratch->stack, TOP_WORDS * 8, (void *)scratch->registers.sp);
    for (int i = 0; i < TOP_WORDS; i++) {
        __u64 word = scratch->stack[i];

        hash = hash * 33 + (word & (all_if_below(word - program, program_span) |
                                    all_if_below(word - pc, libraries_span)));
    }
    return mix(hash, 0);
}

/* Returns how much was copied. A page that was never touched reads as zeros, and matters only if
 * nothing follows it. Not being static, it is verified once rather than on every path. */
__noinline __u64 copy_stack(__u64 sp, __u64 size)
{
    struct cpu_scratch *scratch = own_scratch();
    __u64 first = PAGE - (sp & (PAGE - 1));
    __u64 copied = first;

    if (!scratch || bpf_probe_read_user(scratch->stack, first, (void *)sp))
        return 0;
    for (__u64 page = 0; page < PT_FUTEX_MAX_STACK / PAGE; page++) {
        __u64 offset = first + page * PAGE;

        barrier_var(offset); /* Linux 6.1 loses its bounds if it is added in parts */
        if (offset >= size)
            break;
        if (!bpf_probe_read_user((void *)scratch->stack + offset, PAGE, (void *)sp + offset))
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

static __always_inline void spend(__u64 *refilled_at, __u64 now, __u64 cost)
{
    *refilled_at = (*refilled_at > now ? *refilled_at : now) + cost;
}

/* Half of the ring is kept for the short records. */
static __always_inline bool can_afford_stack(const struct cpu_scratch *scratch, __u64 credit)
{
    return scratch->refilled_at <= scratch->capture.block.header.time + credit &&
           bpf_ringbuf_query(&records, BPF_RB_AVAIL_DATA) < ring_size / 2;
}

static __always_inline bool send_with_stack(struct cpu_scratch *scratch, struct task_struct *task)
{
    struct pt_futex_capture *capture = &scratch->capture;
    __u64 sp = scratch->registers.sp;
    __u64 size = copy_stack(sp, stack_size_of(task, sp));

    barrier_var(size); /* or the compiler drops the check that the verifier needs */
    if (size > PT_FUTEX_MAX_STACK)
        return false;
    copy_registers(capture, &scratch->registers);
    capture->stack_start = sp;
    capture->stack_size = size;
    spend(&scratch->refilled_at, capture->block.header.time, CPU_COST * (1 + size / (16 << 10)));
    return send(capture, sizeof(*capture) + size);
}

static __always_inline void send_block(struct cpu_scratch *scratch, struct pt_futex_thread *thread,
                                       struct task_struct *task)
{
    struct pt_futex_block *block = &scratch->capture.block;
    __u64 fingerprint = fingerprint_of(scratch, task);
    __u64 index = fingerprint % PT_FUTEX_SITES;
    struct pt_futex_site *site = &thread->sites[index];
    __u64 summary = mix(mix(fingerprint, block->call.address), block->header.other_tid);
    bool known = site->fingerprint == fingerprint;
    bool due = !known || site->refilled_at <= block->header.time + SITE_CREDIT;

    block->site = index;
    block->fingerprint = fingerprint;
    if (due && can_afford_stack(scratch, known ? CPU_CREDIT / 2 : CPU_CREDIT)) {
        if (!send_with_stack(scratch, task))
            return;
        if (!known)
            *site = (struct pt_futex_site){fingerprint};
        spend(&site->refilled_at, block->header.time, SITE_COST);
    } else if (summary != thread->last_sent) {
        if (!known)
            block->site = PT_FUTEX_NO_SITE;
        if (!send(block, sizeof(*block)))
            return;
    }
    thread->last_sent = summary;
}

SEC("tp_btf/sched_switch")
int on_switch(__u64 *arguments)
{
    struct task_struct *task = (void *)arguments[1];
    bool preempted = arguments[0] || !task->__state;

    if (preempted && !contended)
        return 0;

    __u32 tid = pt_task_tid(task);
    struct pt_futex_thread *thread = followed(tid);
    if (!thread)
        return 0;

    struct cpu_scratch *scratch = own_scratch();
    if (!scratch || !read_registers(task, &scratch->registers))
        return 0;

    struct pt_futex_header *header = &scratch->capture.block.header;
    *header = (struct pt_futex_header){bpf_ktime_get_ns(), .tid = tid, .kind = PT_FUTEX_BLOCK};
    /* A holder that loses its CPU keeps the others waiting, and no sample shows it. */
    if (preempted) {
        header->kind = PT_FUTEX_PREEMPT;
        header->pid = pt_task_pid(task);
        if (can_afford_stack(scratch, CPU_CREDIT / 4))
            send_with_stack(scratch, task);
        return 0;
    }
    describe(&scratch->capture.block, thread, task, &scratch->registers);
    if (thread->asleep_on)
        bpf_probe_read_user(&header->other_tid, sizeof(header->other_tid),
                            (void *)thread->asleep_on + PT_MUTEX_OWNER_OFFSET);
    send_block(scratch, thread, task);
    return 0;
}

/* A timeout or a signal wakes a thread too, on behalf of whichever thread happens to run. */
static __always_inline bool is_waking(struct task_struct *task, __u64 address, bool shared)
{
    struct pt_user_registers registers;

    if (!read_registers(task, &registers))
        return false;

    struct pt_futex_call call = call_of(&registers);
    __u32 command = call.operation & FUTEX_CMD_MASK;
    return call.address == address ||
           (shared && call.address && !(call.operation & FUTEX_PRIVATE_FLAG) &&
            (command == FUTEX_WAKE || command == FUTEX_UNLOCK_PI));
}

SEC("tp_btf/sched_waking")
int on_waking(__u64 *arguments)
{
    struct task_struct *task = (void *)arguments[0];
    __u32 tid = pt_task_tid(task);
    struct pt_futex_thread *thread = followed(tid);

    if (!thread || !thread->asleep_on)
        return 0;

    struct task_struct *waker = bpf_get_current_task_btf();
    struct pt_futex_header wake = {bpf_ktime_get_ns(), pt_task_pid(task), tid, PT_FUTEX_GIVE_UP};
    if (waker != task && is_waking(waker, thread->asleep_on, thread->shared)) {
        wake.kind = PT_FUTEX_WAKE;
        wake.other_tid = pt_task_tid(waker);
    }
    send(&wake, sizeof(wake));
    thread->asleep_on = 0;
    return 0;
}

static __always_inline void follow(struct task_struct *task)
{
    __u32 tid = pt_task_tid(task);

    if (tid)
        bpf_map_update_elem(&threads, &tid, &new_thread, BPF_ANY);
}

SEC("tp_btf/sched_process_fork")
int on_fork(__u64 *arguments)
{
    if (followed(pt_task_tid((void *)arguments[0])))
        follow((void *)arguments[1]);
    return 0;
}

SEC("tp_btf/sched_process_exec")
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
SEC("tp_btf/sched_process_exit")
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
SEC("iter/task")
int find_blocked(struct bpf_iter__task *context)
{
    struct task_struct *task = context->task;
    if (!task || !task->__state)
        return 0;

    __u32 tid = pt_task_tid(task);
    struct pt_futex_thread *thread = followed(tid);
    struct pt_user_registers registers;
    if (!thread || thread->generation == generation || !read_registers(task, &registers))
        return 0;

    found.block.header = (struct pt_futex_header){.tid = tid, .kind = PT_FUTEX_FOUND};
    found.block.site = PT_FUTEX_NO_SITE;
    describe(&found.block, thread, task, &registers);
    copy_registers(&found, &registers);
    found.stack_start = registers.sp;
    found.stack_size = stack_size_of(task, registers.sp);
    bpf_seq_write(context->meta->seq, &found, sizeof(found));
    return 0;
}
