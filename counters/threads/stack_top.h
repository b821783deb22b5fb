/* The kernel copies on past the top of a stack, through the environment or into the next mapping.
 * Often that is most of a sample, and leaving it behind in the ring is what makes draining cheap.
 */
#pragma once

#include "src/base/event.h"

/* Of one thread, since its latest exec. All zeros at first. */
struct pt_stack_top {
    uint64_t address;
    uint8_t searches;
};

/* Shortens the stack of the sample @event to what can hold frames, where that is known. */
void pt_stack_top_trim(struct pt_stack_top *top, struct pt_event *event);
