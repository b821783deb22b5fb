/* Runs x86-64 code ahead of a sample, as far as the stack and the general registers go.
 *
 * A sample may stop a function with its frame half built or half gone. Without unwind data, what
 * it does next tells: sooner or later it comes to a place where the frame's shape is certain, such
 * as a return. Conditions are not evaluated, since the stack has one height at an instruction,
 * whichever way leads there. */
#pragma once

#include <glib.h>

#include "src/base/int_map.h"
#include "src/process/x86_decoder.h"

#define PT_X86_MAX_STORES 32

/* Any value with this bit, as no address of a process has, can be copied but not computed with. */
#define PT_X86_UNKNOWN (UINT64_C(1) << 63)

/* A thread just before the instruction at pc. */
struct pt_x86_state {
    uint64_t pc;
    uint64_t registers[PT_X86_NONE];
    unsigned store_count;
    struct {
        uint64_t address, value;
    } stores[PT_X86_MAX_STORES]; /* laid over the memory */
};

/* The memory as it was at the start. */
struct pt_x86_memory {
    uint64_t (*word_at)(void *user, uint64_t address); /* or PT_X86_UNKNOWN */
    void *user;
};

/* The register @index plus @number. */
static inline uint64_t pt_x86_register(const struct pt_x86_state *state, unsigned index,
                                       uint64_t number)
{
    uint64_t value = index < PT_X86_NONE ? state->registers[index] : PT_X86_UNKNOWN;

    return number && value & PT_X86_UNKNOWN ? PT_X86_UNKNOWN : value + number;
}

bool pt_x86_has_stored(const struct pt_x86_state *state, uint64_t address);
uint64_t pt_x86_load(const struct pt_x86_state *state, const struct pt_x86_memory *memory,
                     uint64_t address);

/* Does all that @instruction does, but for moving the pc. A call is taken to have returned. */
void pt_x86_execute(struct pt_x86_state *state, const struct pt_x86_memory *memory,
                    const struct pt_x86_instruction *instruction);

/* A piece of code, and what has been decoded of it. Set the first three fields and zero the rest.
 */
struct pt_x86_code {
    uint64_t start, size;
    const uint8_t *bytes; /* borrowed; NULL if each search reads them */
    bool only_frame;      /* optional: no register matters but the stack and frame pointers */
    GArray *decoded;
    struct pt_int_map by_offset; /* to an index in that, plus 1 */
};

void pt_x86_code_deinit(struct pt_x86_code *code);

enum pt_x86_verdict {
    PT_X86_GO_ON,
    PT_X86_GO_BACK, /* to the last branch that was passed */
    PT_X86_DONE,
};

/* Every callback gets the memory's user. */
struct pt_x86_search {
    struct pt_x86_memory memory;
    enum pt_x86_verdict (*judge)(void *user, const struct pt_x86_state *state,
                                 const struct pt_x86_instruction *next);
    bool (*read_code)(void *user, uint64_t address, void *bytes, size_t size); /* may be NULL */
    uint32_t max_steps;
    /* Runs each instruction once at most, and at a branch takes the higher address first, which
     * tends to be nearer the end. Otherwise the ways that take no branch come first. */
    bool heads_for_end;
};

/* Tries the ways through @code from @state, which it changes. False if none was judged done. */
bool pt_x86_search_run(const struct pt_x86_search *search, struct pt_x86_code *code,
                       struct pt_x86_state *state);
