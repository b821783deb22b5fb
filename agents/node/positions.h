/* Decodes V8's tables from instructions to places in the source. */
#pragma once

#include <glib.h>

#include "agents/node/layout.h"

#define PT_V8_NOWHERE (-1)

struct pt_v8_position {
    int32_t offset;   /* in the script, or PT_V8_NOWHERE */
    int32_t inlining; /* which inlined call it is in, or PT_V8_NOWHERE */
};

struct pt_v8_position pt_v8_position_unpack(uint64_t packed);

/* The last position at or before @code_offset. @table may be NULL. */
struct pt_v8_position pt_v8_position_at(const struct pt_v8_layout *layout, GBytes *table,
                                        int64_t code_offset);

/* The offset of the bytecode from which the baseline instruction at @code_offset was compiled. It
 * is -1 in the prologue, and below that if it is unknown. Either array may be NULL. */
int64_t pt_v8_baseline_bytecode(const struct pt_v8_layout *layout, GBytes *lengths,
                                GBytes *bytecodes, uint64_t code_offset);
