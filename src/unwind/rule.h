/* How to get from one address of code to its caller. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define PT_NO_REGISTER 63         /* never valid in a cursor */
#define PT_MAX_SAVED_REGISTERS 11 /* AArch64's x19 to x29 */

enum pt_rule_kind {
    PT_RULE_NONE,           /* code without unwind data */
    PT_RULE_NOT_CODE,       /* no executable mapping holds the address */
    PT_RULE_UNUSABLE,       /* its unwind data says something that we cannot follow */
    PT_RULE_ROOT,           /* the first frame of a thread or a coroutine */
    PT_RULE_SIMPLE,         /* the fields below say it all */
    PT_RULE_AFTER_CLONE,    /* simple in the parent, and the root in the child */
    PT_RULE_GENERAL,        /* needs DWARF expressions */
    PT_RULE_GENERAL_SIGNAL, /* likewise, and leads to an interrupted instruction */
    PT_RULE_SIGNAL_CONTEXT, /* a signal trampoline, known by its instructions */
};

/* Registers go by the kernel's numbers, and offsets count from the canonical frame address (CFA),
 * which is the caller's stack pointer. Rules are compared as bytes, so there is no padding. */
struct pt_rule {
    uint64_t kept; /* a bit for each register that still holds the caller's value */
    int32_t cfa_offset;
    int32_t return_offset;
    uint8_t kind; /* enum pt_rule_kind */
    uint8_t cfa_register;
    uint8_t return_register; /* or PT_NO_REGISTER: the return address is at return_offset */
    bool ends_call;          /* as far as can be told, this is the last byte of a call */
    bool from_eh_frame;
    bool traced; /* from the instructions; if it ends a call, only for a frame that waits there */
    bool is_32_bit;
    uint8_t saved_count;
    uint8_t saved_register[PT_MAX_SAVED_REGISTERS + 1];
    int32_t saved_offset[PT_MAX_SAVED_REGISTERS];
};

_Static_assert(sizeof(struct pt_rule) == 80, "a rule has padding");

/* For a frame whose topmost word is its return address. It keeps and saves no register yet. */
static inline struct pt_rule pt_rule_of_frame(uint8_t cfa_register, int32_t cfa_offset)
{
    return (struct pt_rule){.kind = PT_RULE_SIMPLE,
                            .cfa_register = cfa_register,
                            .cfa_offset = cfa_offset,
                            .return_register = PT_NO_REGISTER,
                            .return_offset = -(int32_t)sizeof(uint64_t)};
}

static inline bool pt_rule_is_signal(const struct pt_rule *rule)
{
    return rule->kind == PT_RULE_GENERAL_SIGNAL || rule->kind == PT_RULE_SIGNAL_CONTEXT;
}
