/* Where one version of V8 keeps things. Offsets are in bytes, from an object's start. */
#pragma once

#include "src/base/agent.h"
#include "src/base/error.h"

/* What V8 does not export, or not in every version. */
struct pt_v8_offsets {
    int32_t version[2];
    uint8_t closure_shared;
    uint8_t shared_name, shared_script, shared_number;
    uint8_t bytecode_positions, bytecode_data;
    uint8_t code_data, code_positions, code_flags, code_size;
    uint8_t code_start;  /* 0 where the instructions follow the Code object itself */
    uint8_t code_header; /* the size of what precedes the instructions */
    uint8_t literals_item, id_item, shared_item, inlining_item; /* of the deoptimization data */
    uint8_t feedback_slot; /* below the frame pointer of a baseline frame */
    uint8_t regexp_kind;
    bool shared_is_wrapped;
    bool scope_starts_with_range;
    bool positions_have_two_flags;
    bool maglev_needs_checkpoints;
};

/* What it exports for debuggers. */
struct pt_v8_constants {
    int32_t shared_type, script_type, scope_type, bytecode_type, code_type;
    int32_t debug_info_type, interpreter_data_type;
    int32_t baseline_kind, wasm_frame, word_size;
};

struct pt_v8_layout {
    struct pt_v8_offsets at;
    struct pt_v8_constants is;
    uint32_t bytecode_count;         /* 0 if their sizes are unknown */
    uint8_t bytecode_sizes[3 * 256]; /* a row for each width of operands */
};

/* False unless @module has V8 in it. */
bool pt_v8_read_version(struct pt_agent_host *host, const struct pt_agent_module *module,
                        int32_t version[2]);

/* NULL for an unknown version. */
const struct pt_v8_offsets *pt_v8_offsets_of(const int32_t version[2]);

struct pt_error *pt_v8_layout_read(struct pt_agent_host *host, const struct pt_agent_module *module,
                                   const int32_t version[2], struct pt_v8_layout *layout);
