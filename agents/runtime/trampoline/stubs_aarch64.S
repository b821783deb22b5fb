/* The trampoline's stubs and wrappers, for AArch64. */
#include "agents/runtime/trampoline/stubs.h"
#include "agents/runtime/trampoline/wrapped.h"

#define FRAME_SIZE 192
#define LOW_HALF 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15
#define HIGH_HALF 16, 17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30, 31

    .arch_extension sve
    .hidden pt_stubs, pt_stub_targets, pt_stub_saves_wide
    .hidden pt_stub_arrive, pt_stub_personality, pt_wrapper_enter
    .text

/* A stub has no frame, but libgcc tells frames apart by their CFA, so it claims 8 bytes. A return
 * leaves the stub's address in x30. */
    .balign PT_STUB_SIZE
    .cfi_startproc simple
    .cfi_personality 0x1b, pt_stub_personality
    .cfi_def_cfa sp, 8
    .cfi_escape 0x16, 31, 2, 0x8f, 0
    .cfi_escape 0x16, 30, PT_STUB_EXPRESSION_SIZE, 0x8e, 0, PT_STUB_EXPRESSION
    /* An unwinder looks a return address up one byte earlier. */
    .fill PT_STUB_SIZE, 1, 0
    .globl pt_stubs
    .type pt_stubs, %function
pt_stubs:
    .set offset, 0
    .rept PT_STUB_COUNT
    bl pt_stub_body
    udf 0
    .quad pt_stub_targets + offset - .
    .set offset, offset + 8
    .endr
    .cfi_endproc
    .size pt_stubs, . - pt_stubs

    .macro general operation
    \operation x0, x1, [x29, 16]
    \operation x2, x3, [x29, 32]
    \operation x4, x5, [x29, 48]
    \operation x6, x7, [x29, 64]
    \operation x8, x9, [x29, 80]
    \operation x10, x11, [x29, 96]
    \operation x12, x13, [x29, 112]
    \operation x14, x15, [x29, 128]
    \operation x16, x17, [x29, 144]
    .endm

/* With SVE, room for 32 vectors and 16 predicates has been made; without, for 32 quadwords. */
    .macro vectors operation
    adrp x0, pt_stub_saves_wide
    ldrb w0, [x0, :lo12:pt_stub_saves_wide]
    cbz w0, 1f
    .irp n, LOW_HALF
    \operation p\n, [sp, \n, mul vl]
    .endr
    .irp n, LOW_HALF, HIGH_HALF
    \operation z\n, [sp, (2 + \n), mul vl]
    .endr
    b 2f
1:
    .irp n, LOW_HALF, HIGH_HALF
    \operation q\n, [sp, 16 * \n]
    .endr
2:
    .endm

/* Keeps every register: a compiler that knows the callee relies on more of them than the ABI says. */
    .type pt_stub_body, %function
pt_stub_body:
    .cfi_startproc
    stp x29, x30, [sp, -FRAME_SIZE]!
    .cfi_def_cfa_offset FRAME_SIZE
    .cfi_offset x29, -FRAME_SIZE
    .cfi_offset x30, -FRAME_SIZE + 8
    mov x29, sp
    .cfi_def_cfa_register x29
    general stp
    mrs x0, nzcv
    mrs x1, fpsr
    stp x0, x1, [x29, 160]
    str x18, [x29, 176]
    sub sp, sp, 512
    adrp x0, pt_stub_saves_wide
    ldrb w0, [x0, :lo12:pt_stub_saves_wide]
    cbz w0, 3f
    addvl sp, x29, -32
    addvl sp, sp, -2
3:  vectors str

    ldp x2, x0, [x29]
    add x1, x29, FRAME_SIZE
    bl pt_stub_arrive
    str x0, [x29, 8]

    vectors ldr
    ldr x18, [x29, 176]
    ldp x0, x1, [x29, 160]
    msr nzcv, x0
    msr fpsr, x1
    general ldp
    mov sp, x29
    .cfi_def_cfa_register sp
    ldp x29, x30, [sp], FRAME_SIZE
    .cfi_def_cfa_offset 0
    .cfi_restore x29
    .cfi_restore x30
    ret
    .cfi_endproc
    .size pt_stub_body, . - pt_stub_body

/* None of the wrapped functions has more than three arguments. */
    .macro wrap index, name
    .globl \name
    .type \name, %function
\name:
    .cfi_startproc
    stp x30, x0, [sp, -32]!
    .cfi_def_cfa_offset 32
    .cfi_offset x30, -32
    stp x1, x2, [sp, 16]
    mov w0, \index
    mov x1, sp
    bl pt_wrapper_enter
    mov x16, x0
    ldp x1, x2, [sp, 16]
    ldp x30, x0, [sp], 32
    .cfi_def_cfa_offset 0
    .cfi_restore x30
    br x16
    .cfi_endproc
    .size \name, . - \name
    .endm

#define WRAP(index, name) wrap index, name;
    PT_CALLER_SENSITIVE(WRAP)
    PT_JUMPS(WRAP)

    .section .note.GNU-stack, "", %progbits
