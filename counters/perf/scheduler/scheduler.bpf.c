/* Records the context switches and wake-ups of the followed processes. It runs at every one on the
 * machine, and dismisses the others after a look-up for each side. */
#include "src/bpf/kernel.bpf.h"

#include "counters/perf/scheduler/records.h"
#include "counters/perf/scheduler/waker.bpf.h"

#define EXITING 0x4  /* PF_EXITING */
#define WAKING 0x200 /* TASK_WAKING */

struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(map_flags, BPF_F_NO_PREALLOC);
    __uint(max_entries, 1 << 16);
    __type(key, __u32);
    __type(value, __u32);
} processes SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(map_flags, BPF_F_MMAPABLE);
    __type(key, __u32);
    __type(value, struct pt_scheduler_cursor);
} cursors SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(map_flags, BPF_F_MMAPABLE);
    __type(key, __u32);
    __type(value, struct pt_scheduler_record);
} records SEC(".maps");

/* Carries nothing, and only wakes prof-top. */
struct {
    __uint(type, BPF_MAP_TYPE_RINGBUF);
} wake_ups SEC(".maps");

const volatile __u32 ring_length; /* in records; a power of two */
const volatile bool follows_all;

/* Helpers would read these several times more slowly. */
static __always_inline __u32 pid_of(struct task_struct *task)
{
    return pt_pid_namespace ? pt_task_pid(task) : task->tgid;
}

static __always_inline __u64 name_of(struct task_struct *task, __u32 pid)
{
    return (__u64)pid << PT_SCHEDULER_ID_BITS | (pt_pid_namespace ? pt_task_tid(task) : task->pid);
}

static __always_inline bool is_followed(__u32 pid)
{
    return pid && (follows_all || bpf_map_lookup_elem(&processes, &pid));
}

/* Both tracepoints run with interrupts off, so nothing else writes to this CPU's ring meanwhile. */
static __always_inline void send(__u64 first, __u64 second)
{
    __u32 cpu = bpf_get_smp_processor_id();
    struct pt_scheduler_cursor *cursor = bpf_map_lookup_elem(&cursors, &cpu);

    if (!cursor)
        return;

    __u64 written = cursor->written, unread = written - cursor->read;
    __u32 index = cpu * ring_length + (written & (ring_length - 1));
    struct pt_scheduler_record *record = bpf_map_lookup_elem(&records, &index);
    if (!record || unread >= ring_length) {
        cursor->dropped++;
        return;
    }

    __u64 lap = written & ring_length ? 0 : PT_SCHEDULER_LAP;
    record->time = bpf_ktime_get_ns() | lap;
    record->first = first | lap;
    record->second = second | lap;
    cursor->written = written + 1;
    if (unread == ring_length / 4 || unread == ring_length / 2)
        bpf_ringbuf_output(&wake_ups, &lap, sizeof(lap), BPF_RB_FORCE_WAKEUP);
}

/* A thread that exits is last heard of in perf's record of that. */
SEC("tp_btf/sched_switch")
int on_switch(__u64 *arguments)
{
    struct task_struct *from = (void *)arguments[1], *to = (void *)arguments[2];
    __u32 from_pid = pid_of(from), to_pid = pid_of(to);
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

SEC("tp_btf/sched_waking")
int on_waking(__u64 *arguments)
{
    struct task_struct *task = (void *)arguments[0];
    __u32 pid = pid_of(task);

    if (!is_followed(pid) || task->flags & EXITING)
        return 0;

    struct task_struct *waker = current_waker();
    send(name_of(task, pid) | PT_SCHEDULER_WAKE, waker ? name_of(waker, pid_of(waker)) : 0);
    return 0;
}

/* A stranger may get the id of a process that prof-top added just after its end. */
SEC("tp_btf/sched_process_fork")
int on_fork(__u64 *arguments)
{
    __u32 parent = pid_of((void *)arguments[0]), child = pid_of((void *)arguments[1]);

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

SEC("tp_btf/sched_process_exit")
int on_task_exit(__u64 *arguments)
{
    struct task_struct___signal *task = (void *)arguments[0];
    __u32 pid = pid_of((void *)arguments[0]);

    if (!BPF_CORE_READ(task, signal, live.counter))
        bpf_map_delete_elem(&processes, &pid);
    return 0;
}
