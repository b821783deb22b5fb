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

/* A native frame of the loop in the current walk, whose slots are read through @host. */
struct pt_python_loop_variables {
    struct pt_agent_host *host;
    uint64_t pc;
    bool is_calling;
    uint64_t sp;
    uint64_t size;
    uint64_t registers[PT_MAX_REGISTERS]; /* 0 where unknown */
};

/* Addresses that lay in the running bytecode, as far as can be told. */
struct pt_python_clues {
    uint32_t count;
    uint64_t addresses[PT_PYTHON_VARIABLES]; /* the most trusted first */
    bool are_exact; /* the first is that of the next instruction, and overrules a stack */
};

void pt_python_votes_destroy(struct pt_python_votes *votes);

/* The stack that was read after the sample had @instruction, in @bytecode, for the innermost loop.
 */
void pt_python_vote(struct pt_python_vm *vm, const struct pt_python_loop_variables *loop,
                    struct pt_python_bytecode bytecode, uint64_t instruction);

void pt_python_find_clues(struct pt_python_vm *vm, const struct pt_python_loop_variables *loop,
                          struct pt_python_clues *clues);

/* Whether one of them points just past @instruction. */
bool pt_python_clues_follow(const struct pt_python_clues *clues, struct pt_python_bytecode bytecode,
                            uint64_t instruction);

/* Whether an outer loop was making the call at @instruction. This is its vote too. */
bool pt_python_was_calling(struct pt_python_vm *vm, const struct pt_python_loop_variables *loop,
                           struct pt_python_bytecode bytecode, uint64_t instruction);
