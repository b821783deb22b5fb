/* Generated code has no unwind tables, and a sample may stop it with its frame half built or half
 * gone. So we rehearse what it does next, on the sample's registers and stack, until it comes to a
 * place where the frame's shape is certain, such as a return. Conditions are not evaluated: the
 * stack has one height at an instruction, whichever way leads there. */
#pragma once

#include "agents/hotspot/blob.h"
#include "agents/hotspot/instruction.h"

/* The thread as it would be just before the instruction at pc. */
struct pt_x86_state {
    uint64_t pc;
    uint64_t registers[PT_X86_NONE + 1]; /* 0 where the value is unknown */
    uint32_t store_count;
};

enum pt_rehearsal_verdict {
    PT_REHEARSAL_GO_ON,
    PT_REHEARSAL_GO_BACK, /* to the last branch that was passed */
    PT_REHEARSAL_DONE,
};

/* Called before each instruction. */
typedef enum pt_rehearsal_verdict (*pt_rehearsal_judge)(void *user,
                                                        const struct pt_x86_state *state,
                                                        const struct pt_x86_instruction *next);

struct pt_rehearsal_script {
    /* The word that the sample has at @address, or 0. */
    uint64_t (*read_stack)(void *user, uint64_t address);
    pt_rehearsal_judge judge;
    void *user;
    uint32_t max_steps;
};

struct pt_rehearsal;

/* @memory must outlive the result, which is NULL if x86-64 cannot be decoded. */
struct pt_rehearsal *pt_rehearsal_create(const struct pt_memory *memory);
void pt_rehearsal_destroy(struct pt_rehearsal *rehearsal); /* NULL is fine */

/* Tries the paths within @blob, those that take no branch first. False if none was judged done. */
bool pt_rehearsal_run(struct pt_rehearsal *rehearsal, struct pt_jvm_blob *blob,
                      struct pt_x86_state state, const struct pt_rehearsal_script *script);

/* For a judge: the word of the stack at @address as it would be in @state, or 0. */
uint64_t pt_rehearsal_word(const struct pt_rehearsal *rehearsal, const struct pt_x86_state *state,
                           uint64_t address);

/* Outside a run: the instruction at @pc. False if that is not in @blob, or cannot be read. */
bool pt_rehearsal_decode(struct pt_rehearsal *rehearsal, struct pt_jvm_blob *blob, uint64_t pc,
                         struct pt_x86_instruction *result);
