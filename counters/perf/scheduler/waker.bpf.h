/*
 * Tells on whose behalf a wake-up is made. A timer's or a device's comes from an interrupt, which
 * lands on whichever thread happens to run. But a packet for this machine is also delivered in a
 * soft interrupt, which its sender runs at once.
 *
 * The kernel's own count of interrupts cannot be read on x86 without CONFIG_KALLSYMS_ALL, and does
 * not tell those two apart. So these programs follow the interrupts.
 */
#pragma once

#include "src/bpf/kernel.bpf.h"

#define NET_RX_SOFTIRQ 3

/* Threads are named because soft interrupts can be preempted in a real-time kernel. */
struct cpu_activity {
    __u64 sender;      /* the thread whose packet awaits delivery; or 0 */
    __u64 interrupted; /* the thread that a soft interrupt has landed on; or 0 */
    bool in_handler;   /* of a timer or a device */
};

struct {
    __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
    __uint(max_entries, 1);
    __type(key, __u32);
    __type(value, struct cpu_activity);
} cpu_activities SEC(".maps");

static __always_inline struct cpu_activity *own_activity(void)
{
    __u32 key = 0;

    return bpf_map_lookup_elem(&cpu_activities, &key);
}

static __always_inline bool is_interrupted(const struct cpu_activity *activity)
{
    return activity->in_handler ||
           (activity->interrupted && activity->interrupted == bpf_get_current_task());
}

/* NULL for a timer or a device. */
static __always_inline struct task_struct *current_waker(void)
{
    const struct cpu_activity *activity = own_activity();

    return activity && !is_interrupted(activity) ? bpf_get_current_task_btf() : NULL;
}

static __always_inline int set_in_handler(bool in_handler)
{
    struct cpu_activity *activity = own_activity();

    if (activity)
        activity->in_handler = in_handler;
    return 0;
}

/* Each end comes before its beginning here, so that it is attached first. */

PT_TRACEPOINT(hrtimer_expire_exit)
int on_timer_end(void *arguments)
{
    return set_in_handler(false);
}

PT_TRACEPOINT(hrtimer_expire_entry)
int on_timer(void *arguments)
{
    return set_in_handler(true);
}

PT_TRACEPOINT(irq_handler_exit)
int on_irq_end(void *arguments)
{
    return set_in_handler(false);
}

PT_TRACEPOINT(irq_handler_entry)
int on_irq(void *arguments)
{
    return set_in_handler(true);
}

PT_TRACEPOINT(softirq_exit)
int on_softirq_end(__u64 *arguments)
{
    struct cpu_activity *activity = own_activity();

    if (!activity)
        return 0;
    activity->interrupted = 0;
    if ((__u32)arguments[0] == NET_RX_SOFTIRQ)
        activity->sender = 0;
    return 0;
}

PT_TRACEPOINT(softirq_entry)
int on_softirq(__u64 *arguments)
{
    struct cpu_activity *activity = own_activity();
    __u64 current = bpf_get_current_task();

    if (activity && ((__u32)arguments[0] != NET_RX_SOFTIRQ || activity->sender != current))
        activity->interrupted = current;
    return 0;
}

/* The loopback device, and a container's link, hand their packets back here. */
PT_TRACEPOINT(netif_rx)
int on_local_packet(void *arguments)
{
    struct cpu_activity *activity = own_activity();

    if (activity && !is_interrupted(activity))
        activity->sender = bpf_get_current_task();
    return 0;
}
