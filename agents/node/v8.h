/* One process that runs V8, and what is remembered of its heap. */
#pragma once

#include "agents/node/frame_rule.h"
#include "agents/node/heap.h"
#include "agents/node/positions.h"

#define PT_V8_MODULE "[javascript]"

/* The start of all that is remembered of an object. A full collection may move or free the object,
 * and another may take its place, so each is compared with the heap again whenever there may have
 * been one. */
struct pt_v8_record {
    uint64_t object;
    uint64_t read_at;
    uint64_t checked_at;
    bool gone;
    bool follows_another; /* at its address */
    void (*clear)(struct pt_v8_record *record);
};

/* Records by their addresses. It keeps those that are gone too, so pointers to them stay good. */
struct pt_v8_table {
    struct pt_int_map numbers; /* from 1 */
    GPtrArray *records;
};

/* The interpreter's registers, as the innermost frame had them. */
struct pt_v8_running {
    uint64_t frame_pointer, bytecode, offset;
};

struct pt_v8 {
    struct pt_agent_host *host;
    struct pt_agent_process *process;
    struct pt_agent_module module; /* the program or library that has V8 */
    struct pt_v8_heap heap;
    uint64_t time; /* of the sample that is being walked */
    uint32_t tid;
    bool is_ahead; /* so an earlier sample may be yet to come */
    struct pt_v8_running running;
    uint32_t collector_depth; /* the frames up to its outermost one in this walk */
    bool writes_perf_files;

    uint64_t builtins_start, builtins_size; /* as ELF addresses */
    struct pt_int_map builtin_rules;        /* by ELF address */
    struct pt_int_map interpreter_places;   /* the set of return addresses into it */
    struct pt_int_map native_roles;

    /* These are emptied together, once they have grown too large. */
    struct pt_v8_table scripts, functions, bytecodes, codes;
    struct pt_int_map site_numbers;
    GArray *sites, *places;
    size_t kept_bytes;

    struct pt_int_map not_code; /* in this batch */
    struct pt_v8_probation *probation;
    GArray *witnesses; /* of full collections; may be NULL */
};

/* The caller fills in the process, the module and the layout. */
struct pt_v8 *pt_v8_create(struct pt_agent_host *host, struct pt_memory memory);
void pt_v8_destroy(struct pt_v8 *v8);

/* Frees all records and sites. */
void pt_v8_forget_heap(struct pt_v8 *v8);
