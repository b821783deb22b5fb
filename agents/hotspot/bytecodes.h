/* The little that is wanted of a method's bytecodes: its calls and its loops. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* As the JVM holds them, with some opcodes rewritten. They may be anything. */
struct pt_jvm_bytecodes {
    const uint8_t *bytes;
    uint32_t size;
};

/* Indexes of bytecodes, with both ends included. */
struct pt_jvm_span {
    uint32_t first, last;
};

/* Also true if the code cannot be parsed that far. */
bool pt_jvm_bytecodes_may_call(struct pt_jvm_bytecodes code, struct pt_jvm_span span);

/* Finds the shortest loop that holds all of @span. Its last bytecode is the backward branch. */
bool pt_jvm_bytecodes_find_loop(struct pt_jvm_bytecodes code, struct pt_jvm_span span,
                                struct pt_jvm_span *loop);
