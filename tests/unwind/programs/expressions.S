/* Frames whose rules use each kind of DWARF operation. Each calls the next. */
#define CFA_IS 0x0f
#define SAVED_AT 0x10
#define VALUE_IS 0x16

#define RBX 3
#define RSP 7
#define RIP 16

#define LIT(number) (0x30+number)
#define BREG(number) (0x70+number)
#define DEREF 0x06
#define CONST1S 0x09
#define DUP 0x12
#define DROP 0x13
#define OVER 0x14
#define PICK 0x15
#define SWAP 0x16
#define ROT 0x17
#define ABS 0x19
#define AND 0x1a
#define DIV 0x1b
#define MINUS 0x1c
#define MOD 0x1d
#define MUL 0x1e
#define NEG 0x1f
#define NOT 0x20
#define OR 0x21
#define PLUS 0x22
#define PLUS_UCONST 0x23
#define SHL 0x24
#define SHR 0x25
#define SHRA 0x26
#define BRA 0x28
#define GE 0x2a
#define GT 0x2b
#define LT 0x2d
#define NE 0x2e
#define SKIP 0x2f
#define NOP 0x96

#ifdef DEBUG_FRAME
    .cfi_sections .debug_frame
#endif

/* Its frame is 32 bytes, with rbx saved and then spoilt. @rule must yield the CFA, and has @size bytes. */
.macro frame name, callee, size, rule:vararg
    .globl \name
    .type \name, @function
\name:
    .cfi_startproc
    push %rbx
    .cfi_def_cfa_offset 16
    .cfi_escape SAVED_AT, RBX, 2, LIT(16), MINUS
    sub $16, %rsp
    .cfi_escape CFA_IS, \size, \rule
    mov $-1, %rbx
    call \callee
    add $16, %rsp
    .cfi_def_cfa %rsp, 16
    pop %rbx
    .cfi_def_cfa_offset 8
    .cfi_restore %rbx
    ret
    .cfi_endproc
    .size \name, . - \name
.endm

    .text

/* Its frame is found through rbx, and its return address is computed. */
    .globl main
    .type main, @function
main:
    .cfi_startproc
    push %rbx
    .cfi_def_cfa_offset 16
    .cfi_offset %rbx, -16
    mov %rsp, %rbx
    .cfi_def_cfa_register %rbx
    .cfi_escape VALUE_IS, RIP, 3, LIT(8), MINUS, DEREF
    .byte 0xcd, 3
    call arithmetic
    .byte 0xcd, 3
    .cfi_endproc
    .size main, . - main

frame arithmetic, bits, 13, BREG(RSP), 0, CONST1S, -120, NEG, LIT(3), DIV, LIT(24), MOD, LIT(2), MUL, NOP, PLUS
frame bits, shuffles, 17, BREG(RSP), 0, CONST1S, -64, LIT(2), SHRA, ABS, LIT(3), SHL, LIT(2), SHR, LIT(1), OR, LIT(1), NOT, AND, PLUS
frame shuffles, comparisons, 14, LIT(7), LIT(25), BREG(RSP), 0, ROT, OVER, PICK, 1, PLUS, SWAP, DROP, SWAP, DROP, PLUS
frame comparisons, loop, 20, BREG(RSP), 28, CONST1S, -1, LIT(0), LT, PLUS, LIT(2), DUP, GE, PLUS, LIT(2), LIT(1), GT, PLUS, LIT(1), LIT(2), NE, PLUS, NOP
frame loop, leaf, 18, BREG(RSP), 0, LIT(4), SWAP, PLUS_UCONST, 8, SWAP, LIT(1), MINUS, DUP, BRA, -10, -1, SKIP, 1, 0, DUP, DROP

    .type leaf, @function
leaf:
    .cfi_startproc
    ret
    .cfi_endproc
    .size leaf, . - leaf

    .section .note.GNU-stack, "", @progbits
