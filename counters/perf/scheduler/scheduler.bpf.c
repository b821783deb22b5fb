/* Records the context switches and wake-ups of the followed processes. It runs at every one on the
 * machine, and dismisses the others after a look-up for each side. */
#include "src/bpf/kernel.bpf.h"

#include "counters/perf/scheduler/records.h"
#include "counters/perf/scheduler/waker.bpf.h"

#define PT_RING_WORDS (sizeof(struct pt_scheduler_record) / 8)
#include "src/bpf/mapped_rings.bpf.h"

#define EXITING 0x4  /* PF_EXITING */
#define WAKING 0x200 /* TASK_WAKING */

struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(map_flags, BPF_F_NO_PREALLOC);
    __uint(max_entries, 1 << 16);
    __type(key, __u32);
    __type(value, __u32);
} processes SEC(".maps");

/* Carries nothing, and only wakes prof-top. */
struct {
    __uint(type, BPF_MAP_TYPE_RINGBUF);
} wake_ups SEC(".maps");

const volatile bool follows_all;

static __always_inline __u64 name_of(struct task_struct *task, __u32 pid)
{
    return (__u64)pid << PT_SCHEDULER_ID_BITS | pt_traced_tid(task);
}

static __always_inline bool is_followed(__u32 pid)
{
    return pid && (follows_all || bpf_map_lookup_elem(&processes, &pid));
}

static __always_inline void send(__u64 first, __u64 second)
{
    struct pt_scheduler_record record = {bpf_ktime_get_ns(), first, second};

    pt_ring_send((const __u64 *)&record, PT_RING_WORDS, &wake_ups);
}

/* A thread that exits is last heard of in perf's record of that. */
PT_TRACEPOINT(sched_switch)
int on_switch(__u64 *arguments)
{
    struct task_struct *from = (void *)arguments[1], *to = (void *)arguments[2];
    __u32 from_pid = pt_traced_pid(from), to_pid = pt_traced_pid(to);
    bool from_followed = is_followed(from_pid);
    bool to_followed = to_pid == from_pid ? from_followed : is_followed(to_pid);
    __u64 first = from_followed && !(from->flags & EXITING) ? name_of(from, from_pid) : 0;
    __u64 second = to_followed && !(to->flags & EXITING) ? name_of(to, to_pid) : 0;

    if (first && (arguments[0] || !(from->__state & ~WAKING)))
        first |= PT_SCHEDULER_PREEMPTED;
    if (first || second)
        send(first, second);
    return 0;
}

PT_TRACEPOINT(sched_waking)
int on_waking(__u64 *arguments)
{
    struct task_struct *task = (void *)arguments[0];
    __u32 pid = pt_traced_pid(task);

    if (!is_followed(pid) || task->flags & EXITING)
        return 0;

    struct task_struct *waker = current_waker();
    send(name_of(task, pid) | PT_SCHEDULER_WAKE, waker ? name_of(waker, pt_traced_pid(waker)) : 0);
    return 0;
}

/* A stranger may get the id of a process that prof-top added just after its end. */
PT_TRACEPOINT(sched_process_fork)
int on_fork(__u64 *arguments)
{
    __u32 parent = pt_traced_pid((void *)arguments[0]), child = pt_traced_pid((void *)arguments[1]);

    if (child == parent)
        return 0;
    if (is_followed(parent))
        bpf_map_update_elem(&processes, &child, &child, BPF_ANY);
    else
        bpf_map_delete_elem(&processes, &child);
    return 0;
}

struct signal_struct {
    struct {
        int counter;
    } live;
} PT_KERNEL_TYPE;

struct task_struct___signal {
    struct signal_struct *signal;
} PT_KERNEL_TYPE;

PT_TRACEPOINT(sched_process_exit)
int on_task_exit(__u64 *arguments)
{
    struct task_struct___signal *task = (void *)arguments[0];
    __u32 pid = pt_traced_pid((void *)arguments[0]);

    if (!BPF_CORE_READ(task, signal, live.counter))
        bpf_map_delete_elem(&processes, &pid);
    return 0;
}
