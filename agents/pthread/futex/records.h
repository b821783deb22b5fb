/* What the BPF program and prof-top both know. */
#pragma once

#include <linux/types.h>

#include "agents/pthread/mutex.h"

#define PT_FUTEX_SITES 16
#define PT_FUTEX_REGISTERS 33
#define PT_FUTEX_MAX_STACK (64 << 10)
#define PT_FUTEX_NEAR_SP 4096

enum pt_futex_kind {
    PT_FUTEX_BLOCK,   /* holds for the thread's next block, and for all later ones until another */
    PT_FUTEX_FOUND,   /* the thread was blocked already */
    PT_FUTEX_PREEMPT, /* always with a stack */
    PT_FUTEX_WAKE,    /* another thread ends this one's wait on a futex */
    PT_FUTEX_GIVE_UP, /* a timeout or a signal ends it */
};

struct pt_futex_header {
    __u64 time;
    __u32 pid;
    __u32 tid;
    __u32 kind;
    __u32 other_tid; /* the waker; or the holder, if the futex is a glibc mutex. 0 is unknown */
};

struct pt_futex_call {
    __u64 address; /* these four are 0 unless the call is futex() */
    __u32 operation;
    __u32 value;
    __u32 on_stack;   /* the futex lies less than PT_FUTEX_NEAR_SP above the stack pointer */
    __u32 wait_event; /* PostgreSQL's own word for it, or 0 */
    __s32 number;     /* of the system call, or -1 outside one */
    __u32 mode;       /* of the one file that another call waits for; or 0 */
};

/* What is known of a block's stack. The last three come with its bytes. */
enum pt_futex_stack {
    PT_FUTEX_NO_STACK,
    PT_FUTEX_SAME_STACK,        /* as its site's latest */
    PT_FUTEX_SAME_INNER_FRAMES, /* as were last sent for its site */
    PT_FUTEX_NEW_STACK,         /* becomes its site's latest */
    PT_FUTEX_NEW_INNER_FRAMES,  /* up to where it differs from its site's latest */
    PT_FUTEX_EXTRA_STACK,       /* changes no site */
};

struct pt_futex_block {
    struct pt_futex_header header;
    struct pt_futex_call call;
    __u32 place; /* a hash of the instruction and the stack pointer */
    __u16 stack;
    __u16 same_callers; /* it has the return addresses of its site's previous stack */
    __u64 fingerprint;  /* of its site, whose index is this modulo PT_FUTEX_SITES */
};

/* A block whose stack was taken. The stack's bytes follow it. */
struct pt_futex_capture {
    struct pt_futex_block block;
    __u64 registers[PT_FUTEX_REGISTERS]; /* indexed as in <asm/perf_regs.h> */
    __u64 register_mask;
    __u64 stack_start;
    __u64 stack_size;
};

/* A place at which a thread blocks, together with its nearest callers. */
struct pt_futex_site {
    __u64 fingerprint;
    __u64 refilled_at;   /* when its allowance of stacks will be whole again */
    __u32 inner_size;    /* bytes of the inner frames that were sent since its latest stack */
    __u32 may_add_stack; /* no extra one has been sent since then */
};

/* The kernel's state of a followed thread. It starts as zeros. */
struct pt_futex_thread {
    __u64 last_sent;   /* a hash of its latest block record */
    __u64 asleep_on;   /* a futex, until the thread is woken */
    __u64 quiet_until; /* a wake before then goes untold; 0 if the futex may be a lock */
    __u64 stack_top;   /* 0 unless its birth was seen */
    __u32 generation;
    __u16 shared; /* other processes may know that futex by other addresses */
    __u16 exited;
    struct pt_futex_site sites[PT_FUTEX_SITES];
};
