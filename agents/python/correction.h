/* Checks a stack that was read late against the loop's variables at the sample itself. Where those
 * are certain, it makes the stack end in the code that was running then. */
#pragma once

#include "agents/python/loop_variables.h"

void pt_python_corrector_destroy(struct pt_python_corrector *corrector);

/* True if @stack had that code. Otherwise it stays as it is, or is replaced by the thread's latest
 * earlier stack that ended there. It may be empty. */
bool pt_python_correct(struct pt_python_vm *vm, const struct pt_python_loop_variables *loop,
                       const struct pt_agent_walk *walk, struct pt_raw_stack *stack);
