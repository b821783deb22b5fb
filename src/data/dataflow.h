/* What a run of instructions computes, as terms over the registers that it began with. With that, a
 * register which a load has overwritten can be computed again from those that are left. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

#define PT_FLOW_REGISTERS 32 /* by the kernel's numbers */

/* A term's number. The first ones are the registers at the start, and operands come before their
 * results. */
typedef uint16_t pt_term_id;

enum pt_operation {
    PT_TERM_UNKNOWN,
    PT_TERM_CONSTANT,
    PT_TERM_MODULE_ADDRESS, /* .number, wherever the module was loaded */
    PT_TERM_THREAD_POINTER,
    PT_TERM_LOAD,  /* of .number bytes, from .left */
    PT_TERM_GIVEN, /* has no value, but says that .left is .number */
    /* These have two operands. */
    PT_TERM_ADD,
    PT_TERM_SUBTRACT,
    PT_TERM_MULTIPLY,
    PT_TERM_MULTIPLY_HIGH,
    PT_TERM_DIVIDE,
    PT_TERM_BELOW, /* 1 or 0 */
    PT_TERM_AND,
    PT_TERM_OR,
    PT_TERM_XOR,
    PT_TERM_SHIFT_LEFT,
    PT_TERM_SHIFT_RIGHT,
    PT_TERM_SHIFT_SIGNED,
};

struct pt_term {
    uint64_t number;
    pt_term_id left;
    pt_term_id right;
    uint8_t operation;
};

struct pt_memory_operand {
    bool exists;
    bool write;
    bool repeats; /* an interrupt can come in the middle of its instruction */
    uint8_t size; /* 0 if the operand could not be understood */
    pt_term_id address;
};

struct pt_register_terms {
    pt_term_id registers[PT_FLOW_REGISTERS];
    pt_term_id first_fresh_load; /* earlier ones may have read what has been overwritten since */
};

struct pt_comparison {
    pt_term_id left;
    pt_term_id right;
    uint8_t size; /* in bytes; 0 if it is unknown */
};

enum pt_branch_condition {
    PT_IF_UNKNOWN,
    PT_IF_EQUAL,
    PT_IF_NEGATIVE, /* their difference */
    PT_IF_BELOW,
    PT_IF_NOT_ABOVE,
    /* These two are signed. */
    PT_IF_LESS,
    PT_IF_NOT_GREATER,
};

struct pt_dataflow {
    GArray *terms; /* of struct pt_term */
    struct pt_register_terms state;
    struct pt_memory_operand operand; /* of the latest instruction */
    struct pt_comparison flags;       /* what they were set by */
    bool takes_branch;                /* at the next instruction, if that is one */
    bool merges_loads;                /* two from one address are taken to be equal */
};

void pt_dataflow_init(struct pt_dataflow *flow);
void pt_dataflow_deinit(struct pt_dataflow *flow);

/* Equal terms get one number, except for unknown ones and loads. */
pt_term_id pt_flow_term(struct pt_dataflow *flow, enum pt_operation operation, uint64_t number);
pt_term_id pt_flow_apply(struct pt_dataflow *flow, enum pt_operation operation, pt_term_id left,
                         pt_term_id right);
pt_term_id pt_flow_apply_number(struct pt_dataflow *flow, enum pt_operation operation,
                                pt_term_id left, uint64_t right);
pt_term_id pt_flow_extend(struct pt_dataflow *flow, pt_term_id value, unsigned bytes,
                          bool is_signed);

/* Notes the instruction's memory operand, and gives the value that it held. */
pt_term_id pt_flow_access(struct pt_dataflow *flow, pt_term_id address, unsigned size, bool write);

/* For an operand in memory that cannot be told, and may be written. */
void pt_flow_access_unknown(struct pt_dataflow *flow);

/* Gives unknown values to the registers that have a bit in @registers. */
void pt_flow_clobber(struct pt_dataflow *flow, uint32_t registers);

/* Notes what must be true for a branch to have gone as .takes_branch says. */
void pt_flow_branch(struct pt_dataflow *flow, struct pt_comparison comparison,
                    enum pt_branch_condition condition, bool is_negated);

enum pt_control {
    PT_CONTROL_NEXT,
    PT_CONTROL_BRANCH, /* may go on to the next instruction */
    PT_CONTROL_CALL,   /* other code runs before the next one does */
    PT_CONTROL_LEAVES,
};

struct pt_control_step {
    uint8_t length; /* 0 for what is no instruction */
    enum pt_control control;
    uint64_t target; /* of a direct branch or jump; or 0 */
};

/* Each function is given the @size bytes that start with an instruction at @elf_addr. */
struct pt_instruction_set {
    struct pt_control_step (*step)(const uint8_t *code, size_t size, uint64_t elf_addr);
    /* For one that neither calls nor leaves. */
    void (*execute)(struct pt_dataflow *flow, const uint8_t *code, size_t size, uint64_t elf_addr);
    uint32_t kept_by_calls; /* a bit for each register */
};

extern const struct pt_instruction_set pt_instructions_x86_64, pt_instructions_aarch64;
