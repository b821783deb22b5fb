/* The step through a runtime's code that has neither unwind data nor known bounds: stubs that were
 * generated when it was built, as V8's builtins are, and code that it has not announced yet. */
#pragma once

#include "src/unwind/unwinder.h"

/* Holds decoded code. It must be destroyed before the modules that it saw. */
struct pt_runtime_stubs;

struct pt_runtime_stubs *pt_runtime_stubs_create(void);
void pt_runtime_stubs_destroy(struct pt_runtime_stubs *stubs);

/* As pt_unwinder_step, by running the instructions of a frame at which that failed. Code
 * without a file is read from the process @pid, unless that is 0. */
enum pt_step pt_runtime_stubs_step(struct pt_runtime_stubs *stubs, struct pt_unwinder *unwinder,
                                   uint32_t pid, const struct pt_space *space,
                                   struct pt_cursor *cursor);
