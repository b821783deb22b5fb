/* Lets events that are bound to a CPU serve one target. It drops everybody else's samples before
 * the kernel writes them, and sums up what the events count while the target runs. */
#include "src/bpf/kernel.bpf.h"

#include "counters/perf/filter/followed.bpf.h"
#include "counters/perf/filter/side_band.bpf.h"

#define EXITING 0x4 /* PF_EXITING */

struct task_struct___events {
    void *perf_event_ctxp;
} PT_KERNEL_TYPE;

struct task_struct___events_before_6_2 {
    void *perf_event_ctxp[2];
} PT_KERNEL_TYPE;

struct {
    __uint(type, BPF_MAP_TYPE_PROG_ARRAY);
    __uint(max_entries, PT_FILTER_ENTRIES);
    __type(key, __u32);
    __type(value, __u32);
} next_programs SEC(".maps");

/* By CPU, and then by counter. */
struct {
    __uint(type, BPF_MAP_TYPE_PERF_EVENT_ARRAY);
    __type(key, __u32);
    __type(value, __u32);
} counters SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(map_flags, BPF_F_MMAPABLE);
    __type(key, __u32);
    __type(value, struct pt_filter_cpu);
} cpus SEC(".maps");

const volatile __u32 counter_count;
const volatile bool writes_side_band;

static __always_inline bool has_events(struct task_struct *task)
{
    struct task_struct___events *new = (void *)task;
    struct task_struct___events_before_6_2 *old = (void *)task;

    if (bpf_core_field_exists(new->perf_event_ctxp))
        return BPF_CORE_READ(new, perf_event_ctxp);
    return BPF_CORE_READ(old, perf_event_ctxp[0]) || BPF_CORE_READ(old, perf_event_ctxp[1]);
}

/* Where a thread's own events tell of its mappings, a setuid exec takes them away. Its addresses
 * would then get the former program's names. A thread that has been reaped has no id to go by. */
static __always_inline bool is_sampled(struct task_struct *task)
{
    return is_followed(pt_task_pid(task)) && BPF_CORE_READ(task, thread_pid) &&
           (writes_side_band || has_events(task) || BPF_CORE_READ(task, flags) & EXITING);
}

static __always_inline int filter(void *context, enum pt_filter_entry entry)
{
    if (!is_sampled(pt_current_task()))
        return 0;
    bpf_tail_call(context, &next_programs, entry);
    return 1;
}

SEC("perf_event")
int on_overflow(void *context)
{
    return filter(context, PT_FILTER_SOFTWARE);
}

SEC("perf_event")
int on_pmu_overflow(void *context)
{
    return filter(context, PT_FILTER_PMU);
}

SEC("perf_event")
int on_precise_overflow(void *context)
{
    return filter(context, PT_FILTER_PRECISE_PMU);
}

static __always_inline void read_counters(struct pt_filter_cpu *cpu, __u32 number)
{
    for (__u32 i = 0; i < PT_FILTER_COUNTERS && i < counter_count; i++) {
        struct bpf_perf_event_value now;
        struct pt_filter_reading *last = &cpu->last[i], *sum = &cpu->sums[i];

        if (bpf_perf_event_read_value(&counters, number * PT_FILTER_COUNTERS + i, &now,
                                      sizeof(now)))
            continue;
        if (cpu->runs_target) {
            sum->count += now.counter - last->count;
            sum->enabled += now.enabled - last->enabled;
            sum->running += now.running - last->running;
        }
        *last = (struct pt_filter_reading){now.counter, now.enabled, now.running};
    }
}

static __always_inline int go_on_with(struct task_struct *task, bool must_read)
{
    __u32 number = bpf_get_smp_processor_id();
    struct pt_filter_cpu *cpu = bpf_map_lookup_elem(&cpus, &number);
    bool is_target = is_sampled(task);

    if (cpu && (must_read || is_target != cpu->runs_target)) {
        read_counters(cpu, number);
        cpu->runs_target = is_target;
    }
    return 0;
}

PT_TRACEPOINT(sched_switch)
int on_switch(__u64 *arguments)
{
    return go_on_with((void *)arguments[2], false);
}

/* prof-top has a CPU run this, for a thread that may not leave it for long. */
SEC("raw_tp")
int catch_up(void *unused)
{
    return go_on_with(pt_current_task(), true);
}

/* Runs before the new task does. It also clears what an earlier owner of the pid has left. */
PT_TRACEPOINT(task_newtask)
int on_birth(__u64 *arguments)
{
    struct task_struct *child = (void *)arguments[0], *parent = pt_current_task();
    __u32 pid = pt_task_pid(child), parent_pid = pt_task_pid(parent);
    bool followed = is_followed(parent_pid);

    if (pid != parent_pid)
        set_followed(pid, followed);
    if (followed && writes_side_band)
        send_birth(arguments, child, parent);
    return 0;
}
