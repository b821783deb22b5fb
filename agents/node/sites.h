/* The functions and lines that an instruction of compiled code stands for. */
#pragma once

#include "agents/node/code.h"

/* A function and a line that an instruction stands for. */
struct pt_v8_place {
    struct pt_v8_function *function; /* NULL for an inlined one that is unknown */
    uint32_t line;
    pt_agent_frame_id frame;
};

/* What is known of one instruction. */
struct pt_v8_site {
    struct pt_v8_code *code;
    uint32_t first_place, place_count; /* in the process's places, innermost first */
    int32_t bytecode_offset;           /* for baseline code; INT32_MIN until it is known */
    bool has_rule;
    struct pt_v8_rule rule;
};

/* NULL if no code object covers @address. The result lasts until the next call. */
struct pt_v8_site *pt_v8_site_at(struct pt_v8 *v8, uint64_t address);
