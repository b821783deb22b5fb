/* Steps through the interpreter's native frames, and notes what pairing them with Python's needs.
 */
#pragma once

#include "agents/python/loop_variables.h"

struct pt_python_native_frame {
    uint32_t depth;
    bool is_loop;      /* by its symbol */
    int32_t variables; /* their index, or -1 */
    uint64_t address;
    uint64_t sp;
    uint64_t size; /* 0 if its caller is unknown */
};

/* What has been seen of the current walk. Only the arrays need setting up. */
struct pt_python_native_stack {
    GArray *frames;    /* innermost first */
    GArray *variables; /* of struct pt_python_loop_variables */

    /* Of the innermost frame that may be a loop. */
    bool has_loop;
    uint32_t loop; /* its index */
    bool is_in_loop;
};

/* A part that the compiler split off the loop may have no symbol, but its frame is as large. */
static inline bool pt_python_may_be_loop(const struct pt_python_vm *vm,
                                         const struct pt_python_native_frame *frame)
{
    return frame->is_loop || (frame->size && frame->size == vm->loop_frame_size);
}

/* Says that @frame has been seen to run Python code. */
void pt_python_learn_of_loop(struct pt_python_vm *vm, const struct pt_python_native_frame *frame);

enum pt_agent_step pt_python_step(struct pt_python_vm *vm, struct pt_python_native_stack *seen,
                                  const struct pt_agent_walk *walk);

/* Of the frame at @index; NULL unless it is the innermost loop, or one by its symbol. */
const struct pt_python_loop_variables *
pt_python_variables_of(const struct pt_python_native_stack *seen, uint32_t index);

void pt_python_native_stack_reset(struct pt_python_native_stack *seen);
