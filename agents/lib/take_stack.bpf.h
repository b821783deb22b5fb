/* Takes the current thread's stack in BPF. Include it after kernel.bpf.h and the interpreter's
 * header, which defines read_stack() and stamp_frame(). */
#pragma once

#include "agents/lib/maps.bpf.h"
#include "agents/lib/stack_reader.h"

MAP(vms, BPF_MAP_TYPE_HASH, 4096, struct pt_vm_record);         /* by pid */
MAP(hints, BPF_MAP_TYPE_LRU_HASH, 8192, struct pt_thread_hint); /* by tid */
MAP(buffers, BPF_MAP_TYPE_PERCPU_ARRAY, 1, struct pt_reader_buffers);
MAP(stacks, BPF_MAP_TYPE_PERCPU_ARRAY, 1, struct pt_raw_stack);

PT_INLINE void fill_window(struct pt_window *window)
{
    __u64 size = window->size;

    barrier_var(size);
    if (size > PT_WINDOW_SIZE || bpf_probe_read_user(window->words, size, (void *)window->start))
        window->size = 0;
}

PT_INLINE __u64 pt_copy_windows(const struct pt_stack_reader *reader, __u64 head)
{
    fill_window(&reader->buffers->frames);
    fill_window(&reader->buffers->values);
    return pt_fetch_word(reader, head);
}

static long stamp_next_frame(__u32 index, const struct pt_stack_reader *reader)
{
    __u64 at = index;

    barrier_var(at);
    if (at >= PT_MAX_RAW_FRAMES || at >= reader->stack->count)
        return 1;

    struct pt_raw_frame *frame = &reader->stack->frames[at];
    __u32 *stamp = pt_stamp_for(reader, frame);
    frame->stamp = *stamp = *stamp ?: stamp_frame(reader, frame);
    return 0;
}

PT_INLINE __u32 own_tid_of(struct task_struct *task)
{
    struct pid *pid = BPF_CORE_READ(task, thread_pid);
    struct upid *number =
        (void *)pid->numbers + BPF_CORE_READ(pid, level) * bpf_core_type_size(struct upid);

    return BPF_CORE_READ(number, nr);
}

/* Fills in the zeroed @reader, and gives the size of its stack in bytes; or 0 if there is none. */
PT_INLINE __u64 take_stack(struct pt_stack_reader *reader)
{
    __u32 pid = pt_task_pid(pt_current_task());
    __u32 tid = (__u32)bpf_get_current_pid_tgid();
    const struct pt_vm_record *vm = pt_lookup_with_forks(&vms, pt_current_task());

    if (!vm)
        return 0;
    if (!bpf_map_lookup_elem(&hints, &tid))
        bpf_map_update_elem(&hints, &tid, &(struct pt_thread_hint){0}, BPF_ANY);

    const struct pt_user_registers *registers =
        (const void *)bpf_task_pt_regs(bpf_get_current_task_btf());
    reader->layout = vm->layout;
    reader->vm = vm->address;
    reader->time = bpf_ktime_get_ns();
    reader->hint = bpf_map_lookup_elem(&hints, &tid);
    reader->buffers = bpf_map_lookup_elem(&buffers, &(__u32){0});
    reader->stack = bpf_map_lookup_elem(&stacks, &(__u32){0});
    reader->pid = pid;
    reader->own_tid = own_tid_of(pt_current_task());
    if (!reader->hint || !reader->buffers || !reader->stack)
        return 0;
    bpf_probe_read_kernel(&reader->sp, sizeof reader->sp, &registers->sp);
    __builtin_memset(reader->stack, 0, PT_RAW_STACK_SIZE(0));
    reader->stack->tag = PT_RAW_STACK_TAG;
    if (!read_stack(reader))
        return 0;
    PT_REPEAT(PT_MAX_RAW_FRAMES, stamp_next_frame, (void *)reader);

    __u64 size = PT_RAW_STACK_SIZE(reader->stack->count);
    barrier_var(size); /* or the verifier would see the count checked, and not the size */
    return size <= sizeof(struct pt_raw_stack) ? size : 0;
}
