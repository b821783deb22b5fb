/* Two BPF maps that join the program that takes the native stacks of blocking threads to those that
 * take an interpreter's. The first rations stacks, and the others follow it at the same switch. */
#pragma once

#include <linux/types.h>

#define PT_POSITION_FRAMES 4
#define PT_POSITION_ARRAY_FRAMES 16 /* which share a few cache lines */

/* The latest native stack that was taken on a CPU. */
struct pt_taken_stack {
    __u64 time;
    __u64 thread; /* as from bpf_get_current_pid_tgid() */
};

/* Follows the struct pt_raw_stack in each record of block_stacks.bpf.h. */
struct pt_block_origin {
    __u64 time; /* of the native stack that goes with it */
    __u32 pid;
    __u32 tid;
};

/* How to read where a thread is in its interpreted code, since equal native stacks hide that. All
 * but the first are offsets. */
struct pt_position_path {
    __u64 head;     /* the address of a pointer to the innermost frame */
    __s32 indirect; /* or if this is not negative, to a struct that has that pointer here */
    __s32 caller;
    __s32 code;
    __s32 instruction;
    __s32 stride; /* in place of caller, where frames form an array */
};

#ifdef __bpf__
struct {
    __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
    __uint(max_entries, 1);
    __type(key, __u32);
    __type(value, struct pt_taken_stack);
} taken_stacks SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_LRU_HASH);
    __uint(max_entries, 8192);
    __type(key, __u64); /* the thread, likewise */
    __type(value, struct pt_position_path);
} position_paths SEC(".maps");

static __always_inline __u64 pt_user_word(__u64 address)
{
    __u64 word;

    bpf_probe_read_user(&word, sizeof(word), (void *)address);
    return word;
}

/* A hash of the current thread's innermost interpreted frames, or 0. */
static __always_inline __u64 pt_interpreted_position(void)
{
    const struct pt_position_path *path =
        bpf_map_lookup_elem(&position_paths, &(__u64){bpf_get_current_pid_tgid()});
    __u64 hash = 0;

    if (!path)
        return 0;

    __u64 frame = pt_user_word(path->head);
    if (path->indirect >= 0)
        frame = pt_user_word(frame + path->indirect);
    if (path->stride)
        hash = frame; /* which tells the depth */
    for (int i = 0; i < PT_POSITION_ARRAY_FRAMES && frame; i++) {
        if (i == PT_POSITION_FRAMES && !path->stride)
            break;
        hash = (hash * 33 + pt_user_word(frame + path->code)) * 33 +
               pt_user_word(frame + path->instruction);
        frame = path->stride ? frame + path->stride : pt_user_word(frame + path->caller);
    }
    return hash;
}

static __always_inline void pt_tell_of_taken_stack(__u64 time)
{
    struct pt_taken_stack *taken = bpf_map_lookup_elem(&taken_stacks, &(__u32){0});

    if (taken)
        *taken = (struct pt_taken_stack){time, bpf_get_current_pid_tgid()};
}
#else
#include <stdbool.h>

struct bpf_object;

/* Gives a program that is about to be loaded the maps that all others have. They last as long as
 * prof-top. False with errno if it fails. For the host's thread only. */
bool pt_share_block_maps(struct bpf_object *program);
#endif
