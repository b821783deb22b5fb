/* One process that runs CRuby. */
#pragma once

#include "agents/lib/interpreter.h"
#include "agents/lib/own_tids.h"
#include "agents/ruby/heap.h"

struct pt_ruby_vm {
    struct pt_vm base;
    struct pt_function_range fiber_entry; /* the first function of each fiber */
    struct pt_ruby_layout layout;         /* these three once its layout has been tried */
    struct pt_ruby_heap heap;
    uint64_t object_class;
    GHashTable *entries; /* a method's iseq to the entry that it was last seen with */
    struct pt_own_tids tids;
    uint64_t next_naming; /* of its threads */

    struct pt_ruby_callees *callees;                   /* once its probes have been tried */
    struct pt_ruby_extension_stacks *extension_stacks; /* once the extension has sent something */
    bool is_polled;                                    /* for its locks */
};

extern const struct pt_interpreter pt_ruby_interpreter;
