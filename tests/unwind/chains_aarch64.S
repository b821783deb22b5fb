.macro function name
    .globl \name
    .type \name, %function
\name:
.endm

    .text

/* No unwind data, but a frame record, which is not at the top of the frame. */
function asm_framed
    stp x29, x30, [sp, #-32]!
    mov x29, sp
    stp xzr, xzr, [sp, #16]
    blr x0
    mov sp, x29
    ldp x29, x30, [sp], #32
    ret
    .size asm_framed, . - asm_framed

/* Neither, in a leaf. */
function asm_frameless
    mov x0, #10000
1:  subs x0, x0, #1
    b.ne 1b
    ret
    .size asm_frameless, . - asm_frameless

/* Neither, in a function that calls another. */
function asm_frameless_caller
    str x30, [sp, #-16]!
    blr x0
    ldr x30, [sp], #16
    ret
    .size asm_frameless_caller, . - asm_frameless_caller

/* The frame is found through x19, which the callees save and spoil. */
function asm_on_preserved
    .cfi_startproc
    stp x19, x30, [sp, #-16]!
    .cfi_def_cfa_offset 16
    .cfi_offset x19, -16
    .cfi_offset x30, -8
    mov x19, sp
    .cfi_def_cfa_register x19
    and sp, x19, #-256
    blr x0
    mov sp, x19
    .cfi_def_cfa_register sp
    ldp x19, x30, [sp], #16
    .cfi_def_cfa_offset 0
    .cfi_restore x19
    .cfi_restore x30
    ret
    .cfi_endproc
    .size asm_on_preserved, . - asm_on_preserved

    .section .note.GNU-stack, "", %progbits
