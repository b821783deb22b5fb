/* Takes the interpreter's stack of a thread that leaves its CPU, whenever its native stack has just
 * been taken. That program was attached earlier, so it runs first. Include this as you would
 * take_stack.bpf.h, and define position_path() for the thread whose stack has just been read. */
#pragma once

#include "agents/lib/block_maps.h"
#include "agents/lib/take_stack.bpf.h"

MAP(served, BPF_MAP_TYPE_PERCPU_ARRAY, 1, __u64); /* the time of the latest native stack seen */

struct {
    __uint(type, BPF_MAP_TYPE_RINGBUF);
    __uint(max_entries, 2 << 20);
} records SEC(".maps");

PT_INLINE struct pt_position_path position_path(const struct pt_stack_reader *reader);

PT_INLINE void tell_of_position(const struct pt_stack_reader *reader, __u64 thread)
{
    struct pt_position_path path = position_path(reader);
    const struct pt_position_path *known = bpf_map_lookup_elem(&position_paths, &thread);

    if (!known || known->head != path.head)
        bpf_map_update_elem(&position_paths, &thread, &path, BPF_ANY);
}

PT_TRACEPOINT(sched_switch)
int at_switch(__u64 *arguments)
{
    const struct pt_taken_stack *taken = bpf_map_lookup_elem(&taken_stacks, &(__u32){0});
    __u64 *latest = bpf_map_lookup_elem(&served, &(__u32){0});

    if (!taken || !latest || *latest == taken->time)
        return 0;
    *latest = taken->time;

    struct pt_stack_reader reader = {0};
    if (taken->thread != bpf_get_current_pid_tgid() || !take_stack(&reader))
        return 0;
    tell_of_position(&reader, taken->thread);

    /* The last frame of a full stack makes room for what follows. */
    __u64 count = reader.stack->count;
    barrier_var(count);
    if (count >= PT_MAX_RAW_FRAMES) {
        count = reader.stack->count = PT_MAX_RAW_FRAMES - 1;
        reader.stack->whole = false;
    }
    reader.stack->flags |= PT_STACK_AT_BLOCK;
    *(struct pt_block_origin *)&reader.stack->frames[count] =
        (struct pt_block_origin){taken->time, reader.pid, pt_task_tid(pt_current_task())};
    bpf_ringbuf_output(&records, reader.stack,
                       PT_RAW_STACK_SIZE(count) + sizeof(struct pt_block_origin), BPF_RB_NO_WAKEUP);
    return 0;
}
