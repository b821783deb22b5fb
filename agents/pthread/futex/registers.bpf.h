/* A thread's user registers while it is in the kernel, and the system call that they make. */
#pragma once

#include "agents/pthread/futex/records.h"
#include "src/bpf/kernel.bpf.h"

#define KERNEL_WORKER (0x00200000 | 0x00000010) /* PF_KTHREAD, PF_IO_WORKER */

#if defined(__TARGET_ARCH_x86)
#define FUTEX_CALL 202
#define ARGUMENTS(r) (r)->di, (r)->si, (r)->dx

static __always_inline bool is_64_bit(const struct pt_user_registers *from)
{
    return *(const __u16 *)&from->cs == 0x33;
}

static __always_inline void copy_call(struct pt_user_registers *to,
                                      const volatile struct pt_user_registers *from)
{
    to->orig_ax = from->orig_ax, to->di = from->di, to->si = from->si, to->dx = from->dx;
}

static __always_inline __s32 call_number(const struct pt_user_registers *from)
{
    return from->orig_ax;
}

static __always_inline void copy_registers(struct pt_futex_capture *capture,
                                           const struct pt_user_registers *from)
{
    __u64 *to = capture->registers;

    to[0] = from->ax, to[1] = from->bx, to[2] = from->cx, to[3] = from->dx;
    to[4] = from->si, to[5] = from->di, to[6] = from->bp, to[7] = from->sp, to[8] = from->pc;
    to[16] = from->r8, to[17] = from->r9, to[18] = from->r10, to[19] = from->r11;
    to[20] = from->r12, to[21] = from->r13, to[22] = from->r14, to[23] = from->r15;
    capture->register_mask = 0xff01ff;
}
#else
#define FUTEX_CALL 98
#define ARGUMENTS(r) (r)->orig_x0, (r)->x[1], (r)->x[2]

static __always_inline bool is_64_bit(const struct pt_user_registers *from)
{
    return !(from->pstate & 0x10);
}

static __always_inline void copy_call(struct pt_user_registers *to,
                                      const volatile struct pt_user_registers *from)
{
    to->syscallno = from->syscallno, to->orig_x0 = from->orig_x0;
    to->x[1] = from->x[1], to->x[2] = from->x[2];
}

static __always_inline __s32 call_number(const struct pt_user_registers *from)
{
    return from->syscallno;
}

static __always_inline void copy_registers(struct pt_futex_capture *capture,
                                           const struct pt_user_registers *from)
{
    __builtin_memcpy(capture->registers, from, sizeof(capture->registers));
    capture->register_mask = (1ull << PT_FUTEX_REGISTERS) - 1;
}
#endif

static __always_inline bool read_registers(struct task_struct *task, struct pt_user_registers *to)
{
    return !(task->flags & KERNEL_WORKER) &&
           !bpf_probe_read_kernel(to, sizeof(*to), (void *)bpf_task_pt_regs(task)) && is_64_bit(to);
}

/* Much quicker, for what runs at every switch: only the call, the pc and the stack pointer. */
static __always_inline bool read_call_registers(struct task_struct *task,
                                                struct pt_user_registers *to)
{
    const struct pt_user_registers *from = (void *)bpf_task_pt_regs(task);

    if (task->flags & KERNEL_WORKER || !is_64_bit(from))
        return false;
    copy_call(to, from);
    to->pc = from->pc;
    to->sp = from->sp;
    return true;
}

static __always_inline struct pt_futex_call make_call(__s32 number, __u64 address, __u64 operation,
                                                      __u64 value)
{
    if (number != FUTEX_CALL)
        return (struct pt_futex_call){.number = number};
    return (struct pt_futex_call){address, operation, value, .number = number};
}

static __always_inline struct pt_futex_call call_of(const struct pt_user_registers *registers)
{
    return make_call(call_number(registers), ARGUMENTS(registers));
}
