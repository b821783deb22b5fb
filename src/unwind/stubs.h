/* The step through a runtime's stubs: code that its compiler generated when it was built, which
 * lies in a file but has no unwind data, as V8's builtins do. */
#pragma once

#include "src/unwind/unwinder.h"

/* Holds decoded code. It must be destroyed before the modules that it saw. */
struct pt_stubs;

struct pt_stubs *pt_stubs_create(void);
void pt_stubs_destroy(struct pt_stubs *stubs);

/* As pt_unwinder_step, by playing the instructions of a frame at which that got stuck. */
enum pt_step pt_stubs_step(struct pt_stubs *stubs, struct pt_unwinder *unwinder,
                           const struct pt_space *space, struct pt_cursor *cursor);
