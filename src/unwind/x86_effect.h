/* What one x86-64 instruction does to the stack, to whole registers and to the flow of control. */
#pragma once

#include <stddef.h>
#include <stdint.h>

enum pt_x86_action {
    PT_X86_OTHER,    /* only spoils registers */
    PT_X86_DEAD_END, /* a trap, a jump through memory, or bytes that are no instruction */
    PT_X86_CALL,     /* spoils registers too; it leads number bytes from its end, or 0 if unknown */
    PT_X86_RETURN,
    PT_X86_HAND_OVER, /* a jump through a register */
    PT_X86_JUMP,      /* by number bytes from its end */
    PT_X86_BRANCH,    /* likewise, or not at all */
    PT_X86_PUSH,      /* subject */
    PT_X86_POP,
    PT_X86_LEAVE,
    PT_X86_SET,   /* subject = base + number */
    PT_X86_MASK,  /* subject &= number */
    PT_X86_LOAD,  /* subject = *(base + number) */
    PT_X86_STORE, /* *(base + number) = subject */
};

/* Registers go by the kernel's numbers, with PT_NO_REGISTER for any other operand. */
struct pt_x86_effect {
    int64_t number;
    uint32_t spoiled; /* a bit for each register that gets a value which we do not follow */
    uint8_t action;   /* enum pt_x86_action */
    uint8_t size;
    uint8_t subject;
    uint8_t base;
};

struct pt_effect_decoder;

struct pt_effect_decoder *pt_effect_decoder_create(void);
void pt_effect_decoder_destroy(struct pt_effect_decoder *decoder);

struct pt_x86_effect pt_effect_decode(struct pt_effect_decoder *decoder, const uint8_t *code,
                                      size_t left);
