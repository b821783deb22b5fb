/* What the toy interpreter and its agent both know. */
#pragma once

#include <stdint.h>

struct toy_statement {
    enum {
        TOY_RETURN,
        TOY_CALL,
        TOY_COUNT
    } operation;
    uint32_t operand; /* a function's index, or how many millions to count */
};

/* The interpreter exports an array of these, toy_program. */
struct toy_function {
    char name[16];
    uint32_t first_line;
    struct toy_statement body[8];
};

#define TOY_MARK UINT64_C(0x7079746f79746f79)

/* Lies in the frame of toy_evaluate() for as long as that runs a function. */
struct toy_activation {
    uint64_t mark;
    uint64_t function;
    uint64_t statement;
};
