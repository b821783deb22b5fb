/* In V8 13.6, Maglev writes no table of positions. But at each call and each check it records the
 * interpreter's frames that would replace its own, and those tell the inlining and the lines. */
#pragma once

#include "agents/node/code.h"

#define PT_V8_DEEPEST_CHECKPOINT 32

struct pt_v8_checkpoint {
    uint32_t depth;
    bool may_be_deeper;
    struct {
        struct pt_v8_function *function; /* NULL if it cannot be read */
        int32_t offset;                  /* in its script */
    } frames[PT_V8_DEEPEST_CHECKPOINT];  /* outermost first */
};

/* What the checkpoints on either side of @address agree on. False if they cannot be read. */
bool pt_v8_checkpoint_at(struct pt_v8 *v8, struct pt_v8_code *code, uint64_t address,
                         struct pt_v8_checkpoint *result);
