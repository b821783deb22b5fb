/*
 * Finds the running instruction among the variables of the loop's native frame at a sample. The
 * loop keeps the address of the next instruction, and in some versions that of the first, in a
 * register or a stack slot. Which one depends on the build and on the place in the loop, and is
 * learnt from the stacks that are read just after: it is the one that agrees with them most often.
 */
#pragma once

#include "agents/python/codes.h"
#include "src/base/event.h"

#define PT_PYTHON_LOOP_SLOTS 64
#define PT_PYTHON_VARIABLES (PT_MAX_REGISTERS + PT_PYTHON_LOOP_SLOTS)

struct pt_python_loop_variables {
    uint64_t pc;                          /* the native one */
    uint64_t values[PT_PYTHON_VARIABLES]; /* registers and then slots; 0 where unknown */
};

/* Addresses that lay in the running bytecode, as far as can be told. */
struct pt_python_clues {
    uint32_t count;
    uint64_t addresses[PT_PYTHON_VARIABLES]; /* the most trusted first */
    uint64_t instruction;                    /* or 0 */
};

struct pt_python_votes *pt_python_votes_create(void);
void pt_python_votes_destroy(struct pt_python_votes *votes);

/* The stack that was read after the sample of @loop ended at @instruction, in @bytecode. */
void pt_python_vote(struct pt_python_votes *votes, const struct pt_python_loop_variables *loop,
                    struct pt_python_bytecode bytecode, uint64_t instruction);

void pt_python_find_clues(const struct pt_python_votes *votes,
                          const struct pt_python_loop_variables *loop,
                          struct pt_python_clues *clues);
