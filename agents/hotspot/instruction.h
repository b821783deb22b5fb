/* What an x86-64 instruction does to the stack, the general registers and the flow of control. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* In the order of <asm/perf_regs.h>, which skips 8 to 15. */
enum pt_x86_register {
    PT_X86_AX,
    PT_X86_BX,
    PT_X86_CX,
    PT_X86_DX,
    PT_X86_SI,
    PT_X86_DI,
    PT_X86_BP,
    PT_X86_SP,
    PT_X86_R8,
    PT_X86_R12 = PT_X86_R8 + 4,
    PT_X86_R13,
    PT_X86_R14,
    PT_X86_R15,
    PT_X86_NONE, /* an operand whose value is not followed */
};

enum pt_x86_action {
    PT_X86_OTHER,
    PT_X86_ADD,   /* target = source + number; also for moves */
    PT_X86_AND,   /* target &= number */
    PT_X86_LOAD,  /* target = [source + number] */
    PT_X86_STORE, /* [target + number] = source */
    PT_X86_PUSH,  /* source */
    PT_X86_POP,   /* target */
    PT_X86_LEAVE,
    PT_X86_CALL, /* to the address in number, if that is not 0 */
    PT_X86_RETURN,
    PT_X86_BRANCH,        /* perhaps to the address in number */
    PT_X86_JUMP,          /* to the address in number */
    PT_X86_JUMP_INDIRECT, /* to source, or through a pointer */
    PT_X86_JUMP_TABLE,
    PT_X86_TRAP,
};

struct pt_x86_instruction {
    uint64_t number;
    uint16_t spoils; /* a bit for each register that gets a value which is not followed */
    uint8_t length;
    uint8_t action;
    uint8_t target;
    uint8_t source;
    bool uses_frame; /* it has an operand in memory below the frame pointer */
};

struct pt_x86_decoder;

struct pt_x86_decoder *pt_x86_decoder_create(void); /* NULL if Capstone lacks x86 */
void pt_x86_decoder_destroy(struct pt_x86_decoder *decoder);

/* What is no instruction gives a trap. */
struct pt_x86_instruction pt_x86_decode(struct pt_x86_decoder *decoder, uint64_t address,
                                        const uint8_t *code, size_t size);
