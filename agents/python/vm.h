/* One process that runs CPython: which build it is, and what has been learnt of it. */
#pragma once

#include "agents/lib/interpreter.h"
#include "agents/python/objects.h"

#define PT_PYTHON_LOOP "_PyEval_EvalFrameDefault"

struct pt_python_vm {
    struct pt_vm base;
    struct pt_python_layout layout; /* base.layout, if the version is known */
    struct pt_python_heap heap;

    bool is_within_program; /* its module has another program's code too */
    bool has_glibc;
    struct pt_function_range cold_loop; /* what the compiler split off the entry function */
    uint64_t loop_frame_size;           /* on the native stack; 0 until one has been seen */
    pt_agent_frame_id loop_frame;
    uint32_t code_in_collection; /* samples of Python code since this collection began */
    bool is_followed;            /* its locks */

    /* Each is made when it is first needed. */
    struct pt_python_codes *codes;
    struct pt_python_corrector *corrector;
    struct pt_python_votes *votes;
    struct pt_python_thread_names *thread_names;
};

extern const struct pt_interpreter pt_python_interpreter;
