/* Finds the Python stack that goes with a native one, and inserts it. */
#pragma once

#include "agents/lib/capture.h"
#include "agents/python/pairing.h"

struct pt_python_walker {
    struct pt_python_native_stack native;
    struct pt_late_reader *blocked; /* reads threads that are blocked now */
    struct pt_raw_stack raw;
    struct pt_python_stack stack;
};

struct pt_python_walker *pt_python_walker_create(void);
void pt_python_walker_destroy(struct pt_python_walker *walker);

/* For walk_end(). */
void pt_python_end_walk(struct pt_python_walker *walker, const struct pt_capture *capture,
                        const struct pt_agent_walk *walk, bool whole);
