.macro function name
    .globl \name
    .type \name, @function
\name:
.endm

    .text

/* No unwind data, and no way to follow from its entry or to a return; but a frame record. */
function asm_framed
    push %rbp
    mov %rsp, %rbp
    lea 1f(%rip), %rax
    notrack jmp *%rax
1:  push $0
    push $0
    call *%rdi
    lea 2f(%rip), %rax
    notrack jmp *%rax
2:  leave
    ret
    .size asm_framed, . - asm_framed

/* Neither, in a leaf. */
function asm_frameless
    mov $10000, %eax
1:  dec %eax
    jnz 1b
    ret
    .size asm_frameless, . - asm_frameless

/* Neither, in a function that calls another. */
function asm_frameless_caller
    push $0
    call *%rdi
    pop %rax
    ret
    .size asm_frameless_caller, . - asm_frameless_caller

/* The frame is found through rbx, which the callees save and spoil. */
function asm_on_preserved
    .cfi_startproc
    push %rbx
    .cfi_def_cfa_offset 16
    .cfi_offset %rbx, -16
    mov %rsp, %rbx
    .cfi_def_cfa_register %rbx
    and $-256, %rsp
    call *%rdi
    mov %rbx, %rsp
    .cfi_def_cfa_register %rsp
    pop %rbx
    .cfi_def_cfa_offset 8
    ret
    .cfi_endproc
    .size asm_on_preserved, . - asm_on_preserved

    .section .note.GNU-stack, "", @progbits
