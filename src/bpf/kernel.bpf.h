/* The first include of every BPF program. Kernel types are declared with only the members that we
 * read, in any order: libbpf finds their offsets in the running kernel when it loads a program. */
#pragma once

#include <linux/bpf.h>
#include <linux/types.h>
#include <stdbool.h>

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>

/* The kernel keeps its tracing helpers for programs whose licence is compatible with its own. */
char LICENSE[] SEC("license") = "Dual MIT/GPL";

/* libbpf's "tp_btf" and "iter" sections, but quicker to load: see src/bpf/object.c. */
#define PT_TRACEPOINT(name) SEC("pt_tracepoint/btf_trace_" #name)
#define PT_ITERATOR(name) SEC("pt_iterator/bpf_iter_" #name)

#define PT_KERNEL_TYPE __attribute__((preserve_access_index))
#define PT_MAX_PID_LEVEL 32
#define PF_FORKNOEXEC 0x40

struct ns_common {
    unsigned int inum;
} PT_KERNEL_TYPE;

struct pid_namespace {
    struct ns_common ns;
} PT_KERNEL_TYPE;

struct upid {
    int nr;
    struct pid_namespace *ns;
} PT_KERNEL_TYPE;

struct pid {
    unsigned int level;
    struct upid numbers[1];
} PT_KERNEL_TYPE;

struct mm_struct {
    unsigned long start_code;
    unsigned long end_code;
    unsigned long start_stack;
} PT_KERNEL_TYPE;

struct task_struct {
    int pid;
    int tgid;
    unsigned int flags;
    unsigned int __state;
    struct task_struct *group_leader;
    struct task_struct *real_parent;
    struct pid *thread_pid;
    struct mm_struct *mm;
    int *clear_child_tid;
} PT_KERNEL_TYPE;

/* The start of the kernel's struct pt_regs, which has not changed in years. */
#if defined(__TARGET_ARCH_x86)
struct pt_user_registers {
    __u64 r15, r14, r13, r12, bp, bx, r11, r10, r9, r8, ax, cx, dx, si, di;
    __u64 orig_ax, pc, cs, flags, sp, ss;
};
#else
struct pt_user_registers {
    __u64 x[31];
    __u64 sp, pc, pstate, orig_x0;
    __s32 syscallno;
};
#endif

/* The inode of prof-top's PID namespace, or 0 for the machine's: pt_bpf_pid_namespace(). */
const volatile __u32 pt_pid_namespace;

static __always_inline struct task_struct *pt_current_task(void)
{
    return (struct task_struct *)bpf_get_current_task();
}

/* The thread's id as prof-top knows it, or 0 if it is outside prof-top's PID namespace. */
static __always_inline __u32 pt_task_tid(struct task_struct *task)
{
    if (!pt_pid_namespace)
        return BPF_CORE_READ(task, pid);

    struct pid *pid = BPF_CORE_READ(task, thread_pid);
    __u32 deepest = BPF_CORE_READ(pid, level);
    for (__u32 level = 1; level <= deepest && level <= PT_MAX_PID_LEVEL; level++) {
        struct upid *number = (void *)pid->numbers + level * bpf_core_type_size(struct upid);

        if (BPF_CORE_READ(number, ns, ns.inum) == pt_pid_namespace)
            return BPF_CORE_READ(number, nr);
    }
    return 0;
}

/* Likewise for its process. */
static __always_inline __u32 pt_task_pid(struct task_struct *task)
{
    return pt_pid_namespace ? pt_task_tid(BPF_CORE_READ(task, group_leader))
                            : BPF_CORE_READ(task, tgid);
}

/* What @map, whose keys are pids, has for @task's process. prof-top hears of a fork late, so until
 * its exec that goes by what the map has for its parent, or for that one's. */
static __always_inline void *pt_lookup_with_forks(void *map, struct task_struct *task)
{
    for (int i = 0; i < 3; i++) {
        __u32 pid = pt_task_pid(task);
        void *found = pid ? bpf_map_lookup_elem(map, &pid) : 0;

        if (found || !(BPF_CORE_READ(task, group_leader, flags) & PF_FORKNOEXEC))
            return found;
        task = BPF_CORE_READ(task, real_parent);
    }
    return 0;
}

/* The ids of a task that a tracepoint gave, which can be read without calling a helper. */
static __always_inline __u32 pt_traced_tid(struct task_struct *task)
{
    return pt_pid_namespace ? pt_task_tid(task) : task->pid;
}

static __always_inline __u32 pt_traced_pid(struct task_struct *task)
{
    return pt_pid_namespace ? pt_task_pid(task) : task->tgid;
}
