/* Loops in assembly, so that what a step does is the same under every compiler. */
#pragma once

#include <stdint.h>

#define PT_ARITHMETIC_INSTRUCTIONS 16 /* of a step */
#define PT_BRANCH_INSTRUCTIONS 7
#define PT_BRANCH_BRANCHES 3
#define PT_CHASE_INSTRUCTIONS 8
#define PT_CHASE_LOADS 2
#define PT_CHASE_STORES 1

struct pt_loop_state {
    uint64_t value; /* carried from one call to the next */
    uint64_t mask;
    const char *memory; /* mask + 1 bytes, all zero */
};

/* @steps is above 0. */
typedef void pt_loop(struct pt_loop_state *state, uint64_t steps);

/* Additions that run side by side, and multiplications that each wait for the one before. */
pt_loop pt_loop_add, pt_loop_multiply;

/* A step branches on the bits of a random number that the mask picks. */
pt_loop pt_loop_branch;

/* A step loads from a random cache line, whose address needs the load before. It visits every line
 * before it visits one again. Its other load and its store stay within one line. */
pt_loop pt_loop_chase;
