/* Writes a record each time that a thread passes a static probe. */
#include "src/bpf/kernel.bpf.h"

#include "src/host/probe_record.h"

/* libbpf finds a probe by its cookie, and names this only for kernels that have none. */
struct pt_regs {
    long rip;
};
struct user_pt_regs {
    long pc;
};

#define BPF_USDT_MAX_SPEC_CNT 4096
#define BPF_USDT_HAS_BPF_COOKIE 1
#include <bpf/usdt.bpf.h>

__u64 lost;
bool stopped; /* so that the ring runs dry at the end */

struct {
    __uint(type, BPF_MAP_TYPE_RINGBUF);
    __uint(max_entries, 64 << 20); /* half a second of the fastest hits */
} records SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(max_entries, BPF_USDT_MAX_SPEC_CNT);
    __type(key, __u64);
    __type(value, struct pt_probe_order);
} orders SEC(".maps");

static __always_inline __u64 word_at(__u64 address)
{
    __u64 word = 0;

    bpf_probe_read_user(&word, sizeof word, (const void *)address);
    return word;
}

static __always_inline void fill(struct pt_probe_record *record, const struct pt_probe_order *order,
                                 struct pt_regs *registers)
{
#pragma unroll
    for (int i = 0; i < PT_PROBE_ARGUMENTS; i++) {
        long argument = 0;

        bpf_usdt_arg(registers, i, &argument);
        record->arguments[i] = argument;
    }
#pragma unroll
    for (int i = 0; i < PT_PROBE_TEXTS; i++) {
        record->texts[i][0] = 0;
        if (i < order->text_count)
            bpf_probe_read_user_str(record->texts[i], PT_PROBE_TEXT_SIZE,
                                    (const void *)record->arguments[i]);
    }
    record->object = order->pointer ? word_at(order->pointer) : 0;
#pragma unroll
    for (int i = 0; i < PT_PROBE_FIELDS; i++)
        record->fields[i] = record->object ? word_at(record->object + order->fields[i]) : 0;
}

SEC("usdt")
int at_probe(struct pt_regs *registers)
{
    __u64 cookie = bpf_usdt_cookie(registers);
    const struct pt_probe_order *order = bpf_map_lookup_elem(&orders, &cookie);
    if (stopped || !order || order->pid != pt_task_pid(pt_current_task()))
        return 0;

    struct pt_probe_record *record = bpf_ringbuf_reserve(&records, sizeof(*record), 0);
    if (!record) {
        __sync_fetch_and_add(&lost, 1);
        return 0;
    }
    record->time = bpf_ktime_get_ns();
    record->pid = order->pid;
    record->tid = pt_task_tid(pt_current_task());
    record->tag = order->tag;
    record->agent_index = order->agent_index;
    record->sp = ((const struct pt_user_registers *)registers)->sp;
    fill(record, order, registers);
    bpf_ringbuf_submit(record, BPF_RB_NO_WAKEUP);
    return 0;
}
