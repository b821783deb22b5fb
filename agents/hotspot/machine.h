/* What differs between CPUs in HotSpot's code and frames. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* An interpreted frame's words, counted from its frame pointer. */
#define PT_JVM_RETURN_SLOT 1
#define PT_JVM_CALLERS_SP_SLOT (-1)
#define PT_JVM_METHOD_SLOT (-3)
#ifdef __x86_64__
#define PT_JVM_LOCALS_SLOT (-7)
#define PT_JVM_BYTECODE_REGISTER 21 /* r13, as perf numbers it */
#else
#define PT_JVM_LOCALS_SLOT (-8)
#define PT_JVM_BYTECODE_REGISTER 22
#endif
#define PT_JVM_BYTECODE_SLOT (PT_JVM_LOCALS_SLOT - 1)

#define PT_JVM_LONGEST_CALL 16 /* with the loading of its target */

enum pt_jvm_flow {
    PT_JVM_ONWARDS,
    PT_JVM_CALL,
    PT_JVM_BRANCH, /* perhaps to its target */
    PT_JVM_JUMP,   /* to its target */
    PT_JVM_RETURN,
    PT_JVM_ELSEWHERE,
};

struct pt_jvm_instruction {
    enum pt_jvm_flow flow;
    uint32_t length;
    uint64_t target;
};

/* A copy of some of the JVM's code. */
struct pt_jvm_text {
    const uint8_t *bytes;
    uint64_t start, size;
};

/* @pc must lie within @text, or for the second at its end. */
struct pt_jvm_instruction pt_jvm_decode(const struct pt_jvm_text *text, uint64_t pc);

/* Whether a call returns to @pc. *@target becomes 0 if its instructions do not say where it went.
 */
bool pt_jvm_follows_call(const struct pt_jvm_text *text, uint64_t pc, uint64_t *target);
