/* Follows x86-64 code along all its branches, and tracks the stack pointer and the saved registers
 * in terms of the values that the registers had at the start.
 *
 * A call may never return. So code is taken in stretches, each of which ends at the calls that are
 * not seen to, and the user keeps or rejects each stretch by what it has shown. */
#pragma once

#include "src/process/module.h"
#include "src/unwind/x86_emulator.h"

/* What the register @base held at the start, plus @offset; if @loaded, the word that was there. */
struct pt_flow_value {
    int32_t offset;
    uint8_t base; /* PT_X86_NONE if the value is unknown */
    bool loaded;
};

struct pt_flow_state {
    struct pt_x86_state machine;  /* its numbers stand for values: see pt_flow_value_of() */
    struct pt_flow_value call_sp; /* the highest of a call on the way that may not return */
    bool passed_call;             /* of any kind */
    bool called_without_frame;
};

/* What one stretch has shown. Depths and alignment count as if the start were a function's. */
struct pt_flow_stretch {
    bool exhausted;    /* it is incomplete, and no other follows */
    bool conflicts;    /* two ways meet with different stack pointers */
    bool joins;        /* it leads into an earlier stretch, with the same stack pointer */
    bool has_frame;    /* the stack pointer goes below the start's */
    bool pops_caller;  /* or above it */
    bool aligned_call; /* as the ABI demands */
    bool misaligned_call;
    int32_t dispatch_depth; /* of the stack, where a way is lost, as at a jump table; or 0 */

    bool returns;
    bool returns_disagree;
    struct pt_flow_state at_return; /* its stack pointer is at the return address */

    bool reaches_target;
    struct pt_flow_state at_target;
};

struct pt_flow;

struct pt_flow *pt_flow_create(struct pt_module *module);
void pt_flow_destroy(struct pt_flow *flow);

/* Gives all searches from now on @instructions to follow between them. */
void pt_flow_allow(struct pt_flow *flow, unsigned instructions);

/* Begins a search at @start, where with @after_call a call has just returned. Its target is the
 * instruction at @target, or with @target_ends_call the call that ends there. With a target,
 * @start is taken for an entry, and a stretch is left incomplete once it has disproved that. */
void pt_flow_begin(struct pt_flow *flow, uint64_t start, bool after_call, uint64_t target,
                   bool target_ends_call);

/* Follows the next stretch, those with the fewest calls before them first. False if none is left.
 */
bool pt_flow_next(struct pt_flow *flow, struct pt_flow_stretch *stretch);

/* Forgets the latest stretch, and the code that lies behind its calls. */
void pt_flow_reject(struct pt_flow *flow);

/* Whether a stretch of this search that was kept holds the instruction at @elf_addr. */
bool pt_flow_has_visited(const struct pt_flow *flow, uint64_t elf_addr);

/* False if the function at @entry is sure not to run the instruction that covers @elf_addr, not
 * even by tail calls. It ends the current search. */
bool pt_flow_may_reach(struct pt_flow *flow, uint64_t entry, uint64_t elf_addr);

/* Frees what is needed only during searches. */
void pt_flow_rest(struct pt_flow *flow);

/* The emulator runs on made-up numbers. Each register starts far from all others, so a sum still
 * shows which one it counts from. A word in memory is its address, marked as unknown. */
#define PT_FLOW_BASE_SHIFT 56
#define PT_FLOW_MAX_OFFSET (1 << 30)

static inline struct pt_flow_value pt_flow_value_of(uint64_t number)
{
    int32_t offset = (int32_t)number;
    uint64_t start = (number & ~PT_X86_UNKNOWN) - offset;
    uint64_t base = (start >> PT_FLOW_BASE_SHIFT) - 1;

    if (base >= PT_X86_NONE || start << (64 - PT_FLOW_BASE_SHIFT) || offset > PT_FLOW_MAX_OFFSET ||
        offset < -PT_FLOW_MAX_OFFSET)
        return (struct pt_flow_value){.base = PT_X86_NONE};
    return (struct pt_flow_value){offset, base, number & PT_X86_UNKNOWN};
}

static inline struct pt_flow_value pt_flow_register(const struct pt_flow_state *state,
                                                    unsigned index)
{
    return pt_flow_value_of(state->machine.registers[index]);
}

static inline bool pt_flow_same(struct pt_flow_value a, struct pt_flow_value b)
{
    return a.base == b.base && a.offset == b.offset && a.loaded == b.loaded;
}

/* Whether @value is a distance from what the register @base held. */
static inline bool pt_flow_counts_from(struct pt_flow_value value, unsigned base)
{
    return value.base == base && !value.loaded;
}
