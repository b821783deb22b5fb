/* Takes the calling thread's registers and stack bytes, to be unwound outside. All of it is
 * async-signal-safe, leaves errno alone, and cannot fault. */
#pragma once

#include <asm/perf_regs.h>
#include <ucontext.h>

#include "src/base/event.h"

/* PT_REGISTERS_HERE(&registers) describes the function that it is written in, which must not have
 * returned by the time that the stack is copied. */
#if defined(__x86_64__)
#define PT_REGISTER_PC PERF_REG_X86_IP
#define PT_REGISTER_SP PERF_REG_X86_SP
#define PT_REGISTERS_HERE(registers)                                                               \
    __asm__ volatile("movq $0xf001c2, (%0)\n" /* bx, bp, sp, ip, r12 to r15 */                     \
                     "lea 0(%%rip), %%rax\n"                                                       \
                     "mov %%rbx, 8 + 8 * 1(%0)\n"                                                  \
                     "mov %%rbp, 8 + 8 * 6(%0)\n"                                                  \
                     "mov %%rsp, 8 + 8 * 7(%0)\n"                                                  \
                     "mov %%rax, 8 + 8 * 8(%0)\n"                                                  \
                     "mov %%r12, 8 + 8 * 20(%0)\n"                                                 \
                     "mov %%r13, 8 + 8 * 21(%0)\n"                                                 \
                     "mov %%r14, 8 + 8 * 22(%0)\n"                                                 \
                     "mov %%r15, 8 + 8 * 23(%0)\n"                                                 \
                     :                                                                             \
                     : "r"(registers)                                                              \
                     : "rax", "memory")
#elif defined(__aarch64__)
#define PT_REGISTER_PC PERF_REG_ARM64_PC
#define PT_REGISTER_SP PERF_REG_ARM64_SP
#define PT_REGISTERS_HERE(registers)                                                               \
    __asm__ volatile("mov x16, #0x1fff80000\n" /* x19 to x30, sp, pc */                            \
                     "str x16, [%0]\n"                                                             \
                     "mov x16, sp\n"                                                               \
                     "adr x17, .\n"                                                                \
                     "stp x19, x20, [%0, #8 + 8 * 19]\n"                                           \
                     "stp x21, x22, [%0, #8 + 8 * 21]\n"                                           \
                     "stp x23, x24, [%0, #8 + 8 * 23]\n"                                           \
                     "stp x25, x26, [%0, #8 + 8 * 25]\n"                                           \
                     "stp x27, x28, [%0, #8 + 8 * 27]\n"                                           \
                     "stp x29, x30, [%0, #8 + 8 * 29]\n"                                           \
                     "stp x16, x17, [%0, #8 + 8 * 31]\n"                                           \
                     :                                                                             \
                     : "r"(registers)                                                              \
                     : "x16", "x17", "memory")
#endif

/* The registers of the code that a signal interrupted. */
void pt_registers_from_context(const ucontext_t *context, struct pt_registers *registers);

struct pt_stack_extent {
    uint64_t start;
    uint32_t size;
    bool own; /* the stack that the thread was born with, and not a coroutine's or a handler's */
};

/* From @sp to the stack's root, but at most @limit bytes. Where a stack that is not the thread's
 * own ends is unknown, so it gets at most 64 KiB. */
struct pt_stack_extent pt_stack_measure(uint64_t sp, uint32_t limit);

/* Returns how many bytes could be copied: all of them, if the stack is the thread's own. */
uint32_t pt_stack_copy(const struct pt_stack_extent *extent, void *copy);
