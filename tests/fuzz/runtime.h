/* A host for one agent, and a process whose memory is an input. */
#pragma once

#include "src/base/agent.h"
#include "tests/fuzz/target.h"

#define MEMORY_START UINT64_C(0x100000)
#define NATIVE_CODE UINT64_C(0x1000) /* the runtime's library lies from here up to the memory */

/* What the memory begins with. */
struct runtime_head {
    uint64_t variables[10]; /* those that have a symbol */
    struct {
        uint64_t pc, sp, frame_pointer, other_registers;
    } samples[5];
};

struct runtime {
    const struct pt_agent *agent;
    const char *library;
    const char *const *variables; /* ends with NULL */
    const char *function;         /* the only one with a symbol, at NATIVE_CODE */
    const char *wanted;           /* the name of a frame in the seeds */
};

/* Has the agent walk each sample twice. Returns how often it interned the wanted frame. */
uint64_t runtime_sample(const struct runtime *runtime, const void *memory, size_t size);

/* For parts of an agent. Its services accept any frame. */
struct pt_agent_host *runtime_host(void);
