/* pt_call_on_stack(), for each CPU. */
    .text
    .globl pt_call_on_stack
    .hidden pt_call_on_stack
    .type pt_call_on_stack, %function
    .balign 16
pt_call_on_stack:
    .cfi_startproc
#if defined(__x86_64__)
    push %rbp
    .cfi_def_cfa_offset 16
    .cfi_offset %rbp, -16
    mov %rsp, %rbp
    .cfi_def_cfa_register %rbp
    mov %rdx, %rsp
    call *%rsi
    leave
    .cfi_def_cfa %rsp, 8
#elif defined(__aarch64__)
    stp x29, x30, [sp, -16]!
    .cfi_def_cfa_offset 16
    .cfi_offset x29, -16
    .cfi_offset x30, -8
    mov x29, sp
    .cfi_def_cfa_register x29
    mov sp, x2
    blr x1
    mov sp, x29
    ldp x29, x30, [sp], 16
    .cfi_def_cfa sp, 0
    .cfi_restore x29
    .cfi_restore x30
#endif
    ret
    .cfi_endproc
    .size pt_call_on_stack, . - pt_call_on_stack

    .section .note.GNU-stack, "", %progbits
