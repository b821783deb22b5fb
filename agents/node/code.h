/* The machine code that V8 has compiled into its heap. */
#pragma once

#include "agents/node/functions.h"

enum pt_v8_code_kind {
    PT_V8_OPTIMISED, /* by Maglev or TurboFan */
    PT_V8_BASELINE,
    PT_V8_REGEXP,
    PT_V8_STUB,
};

struct pt_v8_inlined_call {
    struct pt_v8_position from;
    struct pt_v8_function *callee; /* NULL if it cannot be read */
};

struct pt_v8_code {
    struct pt_v8_record record;
    enum pt_v8_code_kind kind;
    uint64_t start, size;
    uint64_t data;     /* its deoptimization data; for baseline code, its bytecode */
    GBytes *positions; /* for baseline code, the length of each bytecode's part; may be NULL */

    /* Of optimised code. */
    uint64_t id;
    struct pt_v8_function *function;
    struct pt_v8_inlined_call *calls;
    uint32_t call_count;
    bool is_maglev;
    GArray *checkpoints; /* these two are NULL until checkpoints.c needs them */
    GBytes *translations;
};

/* The code that covers @address, or NULL. This searches the heap, so keep the result. */
struct pt_v8_code *pt_v8_code_search(struct pt_v8 *v8, uint64_t address);

/* As pt_v8_record_holds(). */
bool pt_v8_code_holds(struct pt_v8 *v8, struct pt_v8_code *code);
