/* JavaScript functions, which V8 calls SharedFunctionInfo, and their bytecode. */
#pragma once

#include "agents/node/scripts.h"

struct pt_v8_function {
    struct pt_v8_record record;
    struct pt_v8_script *script;
    uint32_t number; /* within that */
    char *name, *signature;
    struct pt_int_map frames; /* by line */
};

struct pt_v8_bytecode {
    struct pt_v8_record record;
    struct pt_v8_function *function;
    uint64_t proved_at;        /* when it was last known to be that function's */
    GBytes *bytes, *positions; /* the second may be NULL */
    struct pt_int_map lines;   /* by offset, plus 1 */
};

/* NULL if @shared is no function from a script. */
struct pt_v8_function *pt_v8_function_get(struct pt_v8 *v8, uint64_t shared);

/* It borrows the strings of @function. */
struct pt_agent_frame pt_v8_function_frame(const struct pt_v8_function *function, uint32_t line);
pt_agent_frame_id pt_v8_function_intern(struct pt_v8 *v8, struct pt_v8_function *function,
                                        uint32_t line);

/* Bytecode does not point to its function. A frame's @closure and its @feedback vector do, but
 * either may be stale or 0, so they count only if that function has this very @array. */
struct pt_v8_bytecode *pt_v8_bytecode_get(struct pt_v8 *v8, uint64_t array, uint64_t closure,
                                          uint64_t feedback);

/* The line of the bytecode at @offset, which is -1 for the function's entry; or 0. */
uint32_t pt_v8_bytecode_line(struct pt_v8 *v8, struct pt_v8_bytecode *bytecode, int64_t offset);
