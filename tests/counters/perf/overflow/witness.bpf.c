/* Writes for the witness agent in every second overflow. */
#include "src/bpf/kernel.bpf.h"

#include "tests/counters/perf/overflow/witness.h"

struct {
    __uint(type, BPF_MAP_TYPE_PERF_EVENT_ARRAY);
    __type(key, __u32);
    __type(value, __u32);
} output SEC(".maps");

__u64 overflows;

SEC("perf_event")
int testify(void *context)
{
    struct task_struct *task = bpf_get_current_task_btf();
    const struct pt_user_registers *registers = (void *)bpf_task_pt_regs(task);
    struct testimony testimony = {.serial = ++overflows};

    bpf_probe_read_kernel(&testimony.pc, sizeof(testimony.pc), &registers->pc);
    if (testimony.serial % 2)
        bpf_perf_event_output(context, &output, BPF_F_CURRENT_CPU, &testimony, sizeof(testimony));
    return 1;
}
