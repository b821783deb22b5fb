/* The trampoline's stubs and wrappers, for x86-64. */
#include "agents/runtime/trampoline/stubs.h"
#include "agents/runtime/trampoline/wrapped.h"

/* x87, SSE, AVX and AVX-512: all that the code behind pt_stub_arrive() can touch. */
#define XSAVE_PARTS 0xe7
#define XSAVE_SIZE 2688
#define XSAVE_HEADER 512

    .hidden pt_stubs, pt_stub_targets, pt_stub_saves_wide
    .hidden pt_stub_arrive, pt_stub_personality, pt_wrapper_enter
    .text

/* A stub has no frame, but libgcc tells frames apart by their CFA, so it claims 8 bytes. */
    .balign PT_STUB_SIZE
    .cfi_startproc simple
    .cfi_personality 0x1b, pt_stub_personality
    .cfi_def_cfa %rsp, 8
    .cfi_escape 0x16, 7, 2, 0x77, 0
    .cfi_escape 0x16, 16, PT_STUB_EXPRESSION_SIZE, 0x80, 0, PT_STUB_EXPRESSION
    /* An unwinder looks a return address up one byte earlier. */
    .fill PT_STUB_SIZE, 1, 0xcc
    .globl pt_stubs
    .type pt_stubs, @function
pt_stubs:
    .set offset, 0
    .rept PT_STUB_COUNT
    call pt_stub_body
    .fill 3, 1, 0xcc
    .quad pt_stub_targets + offset - .
    .set offset, offset + 8
    .endr
    .cfi_endproc
    .size pt_stubs, . - pt_stubs

/* Keeps every register: a compiler that knows the callee relies on more of them than the ABI says. */
    .type pt_stub_body, @function
pt_stub_body:
    .cfi_startproc
    push %rbp
    .cfi_def_cfa_offset 16
    .cfi_offset %rbp, -16
    mov %rsp, %rbp
    .cfi_def_cfa_register %rbp
    pushfq
    .irp name, rax, rcx, rdx, rsi, rdi, r8, r9, r10, r11
    push %\name
    .endr
    cld
    sub $XSAVE_SIZE, %rsp
    and $-64, %rsp
    cmpb $0, pt_stub_saves_wide(%rip)
    je 1f
    xor %edx, %edx
    .irp word, 0, 1, 2, 3, 4, 5, 6, 7
    mov %rdx, XSAVE_HEADER + 8 * \word(%rsp)
    .endr
    mov $XSAVE_PARTS, %eax
    xsave64 (%rsp)
    jmp 2f
1:  fxsave64 (%rsp)

2:  mov 8(%rbp), %rdi
    lea 16(%rbp), %rsi
    mov (%rbp), %rdx
    call pt_stub_arrive
    mov %rax, 8(%rbp)

    cmpb $0, pt_stub_saves_wide(%rip)
    je 3f
    xor %edx, %edx
    mov $XSAVE_PARTS, %eax
    xrstor64 (%rsp)
    jmp 4f
3:  fxrstor64 (%rsp)
4:  lea -80(%rbp), %rsp
    .irp name, r11, r10, r9, r8, rdi, rsi, rdx, rcx, rax
    pop %\name
    .endr
    popfq
    pop %rbp
    .cfi_def_cfa %rsp, 8
    .cfi_restore %rbp
    ret
    .cfi_endproc
    .size pt_stub_body, . - pt_stub_body

/* None of the wrapped functions has more than three arguments. */
    .macro wrap index, name
    .globl \name
    .type \name, @function
\name:
    .cfi_startproc
    .irp argument, rdi, rsi, rdx
    push %\argument
    .cfi_adjust_cfa_offset 8
    .endr
    mov $\index, %edi
    lea 24(%rsp), %rsi
    call pt_wrapper_enter
    .irp argument, rdx, rsi, rdi
    pop %\argument
    .cfi_adjust_cfa_offset -8
    .endr
    jmp *%rax
    .cfi_endproc
    .size \name, . - \name
    .endm

#define WRAP(index, name) wrap index, name;
    PT_CALLER_SENSITIVE(WRAP)
    PT_JUMPS(WRAP)

    .section .note.GNU-stack, "", @progbits
