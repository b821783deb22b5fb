/* What a modelled CPU adds to its samples: branch records, and reports of loads and stores.
 *
 * Every branch record is of a jump from the sample's address to MODEL_LOOP bytes before it. One in
 * four is mispredicted, and each took MODEL_BLOCK_CYCLES. Every load came from memory, and every
 * store hit level 1. IBS samples a load, a store and another operation in turn. */
#pragma once

#include "counters/perf/ring_buffer.h"
#include "tests/model/event.h"

#define MODEL_LOOP 16
#define MODEL_BLOCK_CYCLES 7
#define MODEL_LOAD_LATENCY 230

/* The drivers' rules for branch records. Returns 0 or an errno. */
int model_check_branch_records(const struct model_event *event);

struct model_listener {
    pt_record_handler *handle;
    void *context;
};

/* Passes @record on to @listener, a struct model_listener, with those fields filled in. */
pt_record_handler model_add_hardware_fields;
