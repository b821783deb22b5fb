/* The search for one physical frame's caller: candidates, and the emulator that finds them. */
#pragma once

#include "agents/hotspot/jvm.h"
#include "agents/hotspot/machine.h"

#define PT_JVM_FRAME_END (2 * PT_WORD) /* the caller's frame pointer, and the return address */

struct pt_jvm_search {
    struct pt_jvm *jvm;
    const struct pt_agent_walk *walk;
    struct pt_jvm_frame *frame;
    bool certain; /* of the frame itself */

    /* While the emulator runs: what it has made of the stack so far, or 0. */
    uint64_t (*emulated_word)(struct pt_jvm_search *search, uint64_t address);
};

/* A frame that is to be deoptimised returns to a handler, and keeps its true pc in a slot. */
uint32_t pt_jvm_scope_of_call(struct pt_jvm_search *search, const struct pt_jvm_blob *blob,
                              uint64_t pc, uint64_t sp);

/* Each of these gives the frame that caller, if it can be one. */
bool pt_jvm_try_caller(struct pt_jvm_search *search, uint64_t pc, uint64_t sp,
                       uint64_t frame_pointer);
bool pt_jvm_try_frame_end(struct pt_jvm_search *search, uint64_t end);
bool pt_jvm_try_fixed_frame(struct pt_jvm_search *search, uint64_t sp);
bool pt_jvm_try_interpreted_frame(struct pt_jvm_search *search, uint64_t frame_pointer);

enum pt_jvm_code_kind {
    PT_JVM_IN_STUB,
    PT_JVM_IN_INTERPRETER,
    PT_JVM_IN_METHOD,
};

/* Runs the code ahead of the sample until it shows the caller. Each CPU has its own. */
bool pt_jvm_emulate(struct pt_jvm_search *search, enum pt_jvm_code_kind kind, uint32_t max_steps);
