/* The state of one of Go's threads, with those of its stacks that a sample lacks. BPF writes these
 * too. A thread has three: its present goroutine's, the system stack, and one for signals. */
#pragma once

#include <linux/types.h>
#include <stdbool.h>

#define PT_GO_SNAPSHOT_TAG 1
#define PT_GO_COPY_SIZE (31 << 10)

/* What a reader must know of a process. Addresses are the runtime's. */
struct pt_go_layout {
    __s64 tls_offset;         /* of the present g from the thread pointer; or 0 */
    __u64 tls_offset_address; /* where the loader puts that for a library; or 0 */
    __u64 crosscall_start;    /* the function through which C calls Go; or 0 */
    __u64 crosscall_end;
    __u32 callback_return; /* where cgocallback's frame has its return address */
    __u32 vdso_sp;         /* the offset of m.vdsoSP, which vdsoPC follows */
    __u32 is_before_1_25;  /* so that a gobuf, in g and in m, has one more word */
};

struct pt_go_range {
    __u64 start;
    __u64 end;
};

/* From a g. Its saved registers are those of the latest time that it left its stack. */
struct pt_goroutine {
    struct pt_go_range stack;
    __u64 m;
    __u64 sp;
    __u64 pc;
    __u64 link;
    __u64 syscall_sp; /* 0 unless it is in C or a system call */
};

struct pt_go_thread {
    __u64 m;
    __u64 goroutine_address; /* or 0 */
    struct pt_goroutine goroutine;
    struct pt_go_range system_stack;
    struct pt_go_range signal_stack;
    __u64 system_sp; /* where the next switch to the system stack arrives */
    __u64 vdso_sp;   /* these two of the function that asks the vDSO, if one does */
    __u64 vdso_pc;
};

struct pt_go_snapshot {
    __u64 tag;
    __u64 sp;          /* the sample's */
    __u32 vdso_offset; /* these two from BPF: of the layout that it went by */
    __u32 is_before_1_25;
    struct pt_go_thread thread;
    struct pt_go_range copies[2]; /* which lie one after the other in the bytes */
    __u8 bytes[PT_GO_COPY_SIZE];  /* only those are sent */
};

#define PT_GO_SNAPSHOT_HEAD __builtin_offsetof(struct pt_go_snapshot, bytes)

enum pt_go_stack {
    PT_GO_GOROUTINE_STACK,
    PT_GO_SYSTEM_STACK,
    PT_GO_SIGNAL_STACK,
};

static inline __u64 pt_go_range_size(struct pt_go_range range)
{
    return range.end - range.start;
}

static inline bool pt_go_range_has(struct pt_go_range range, __u64 address)
{
    return address >= range.start && address < range.end;
}

/* The runtime only guesses the bounds of a system stack that C has made. */
static inline enum pt_go_stack pt_go_stack_at(const struct pt_go_thread *thread, __u64 sp)
{
    return pt_go_range_has(thread->goroutine.stack, sp) ? PT_GO_GOROUTINE_STACK
           : pt_go_range_has(thread->signal_stack, sp)  ? PT_GO_SIGNAL_STACK
                                                        : PT_GO_SYSTEM_STACK;
}
