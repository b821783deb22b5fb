/* Takes a snapshot of the sampled thread, within the counter's overflow. */
#include "src/bpf/kernel.bpf.h"

#include "agents/go/read_thread.h"
#include "agents/lib/maps.bpf.h"

struct thread_struct___go {
    unsigned long fsbase; /* x86-64 */
    struct {
        unsigned long tp_value;
    } PT_KERNEL_TYPE uw; /* AArch64 */
} PT_KERNEL_TYPE;

struct task_struct___go {
    struct thread_struct___go thread;
} PT_KERNEL_TYPE;

#if defined(__TARGET_ARCH_x86)
#define THREAD_POINTER thread.fsbase
#define G_REGISTER r14
#else
#define THREAD_POINTER thread.uw.tp_value
#define G_REGISTER x[28]
#endif

MAP(output, BPF_MAP_TYPE_PERF_EVENT_ARRAY, 0, __u32);   /* the host's takes its place */
MAP(vms, BPF_MAP_TYPE_HASH, 4096, struct pt_go_layout); /* by pid */
MAP(snapshots, BPF_MAP_TYPE_PERCPU_ARRAY, 1, struct pt_go_snapshot);

/* C code may use Go's register for anything, but on AArch64 only a program that has C code keeps
 * its g in thread-local storage as well. */
PT_GO_INLINE bool find_thread(const struct pt_go_layout *layout, struct pt_go_snapshot *snapshot)
{
    const struct pt_user_registers *registers =
        (const void *)bpf_task_pt_regs(bpf_get_current_task_btf());
    __u64 offset = layout->tls_offset ?: pt_go_word(NULL, layout->tls_offset_address);
    __u64 pointer = BPF_CORE_READ((struct task_struct___go *)pt_current_task(), THREAD_POINTER);
    __u64 g = offset && pointer ? pt_go_word(NULL, pointer + offset) : 0;
    bool is_sure = g;

    bpf_probe_read_kernel(&snapshot->sp, sizeof(snapshot->sp), &registers->sp);
    if (!g)
        bpf_probe_read_kernel(&g, sizeof(g), &registers->G_REGISTER);
    return pt_go_read_thread(NULL, layout, pt_go_word(NULL, g + PT_GO_G_M), &snapshot->thread) &&
           (is_sure || pt_go_thread_has(&snapshot->thread, snapshot->sp));
}

/* Gives the size that it has copied, which is all or none. */
PT_GO_INLINE __u64 copy(__u8 *bytes, struct pt_go_range *range, __u64 most)
{
    __u64 size = pt_go_range_size(*range);

    barrier_var(size);
    if (size <= most && PT_GO_FETCH(NULL, range->start, bytes, size))
        return size;
    range->end = range->start;
    return 0;
}

SEC("perf_event")
int at_overflow(void *context)
{
    struct task_struct *task = pt_current_task();
    const struct pt_go_layout *own = bpf_map_lookup_elem(&vms, &(__u32){pt_task_pid(task)});
    /* Until prof-top has heard of a new process, its parent's is a good guess. */
    const struct pt_go_layout *layout =
        own ?: bpf_map_lookup_elem(&vms, &(__u32){pt_task_pid(BPF_CORE_READ(task, real_parent))});
    struct pt_go_snapshot *snapshot = bpf_map_lookup_elem(&snapshots, &(__u32){0});

    if (!layout || !snapshot || !find_thread(layout, snapshot) ||
        (!own && !pt_go_thread_has(&snapshot->thread, snapshot->sp)))
        return 1;
    snapshot->vdso_offset = layout->vdso_sp;
    snapshot->is_before_1_25 = layout->is_before_1_25;
    snapshot->tag = PT_GO_SNAPSHOT_TAG;
    pt_go_choose_copies(NULL, layout, snapshot);

    __u64 size = copy(snapshot->bytes, &snapshot->copies[0], PT_GO_COPY_SIZE);
    barrier_var(size);
    if (size <= PT_GO_COPY_SIZE / 2)
        size += copy(snapshot->bytes + size, &snapshot->copies[1], PT_GO_COPY_SIZE / 2);
    size += PT_GO_SNAPSHOT_HEAD;
    barrier_var(size);
    if (size <= sizeof(*snapshot))
        bpf_perf_event_output(context, &output, BPF_F_CURRENT_CPU, snapshot, size);
    return 1;
}
