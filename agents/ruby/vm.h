/* One process that runs CRuby. */
#pragma once

#include "agents/lib/interpreter.h"
#include "agents/ruby/heap.h"

struct pt_ruby_vm {
    struct pt_vm base;
    struct pt_function_range fiber_entry; /* the first function of each fiber */
    struct pt_ruby_heap heap;             /* these two once its layout has been tried */
    uint64_t object_class;
    GHashTable *entries; /* a method's iseq to the entry that it was last seen with */

    struct pt_ruby_callees *callees;                   /* once its probes have been tried */
    struct pt_ruby_extension_stacks *extension_stacks; /* once the extension has sent something */
    bool is_polled;                                    /* for its locks */
};

extern const struct pt_interpreter pt_ruby_interpreter;
