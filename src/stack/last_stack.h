/* A thread's calling context as of its latest sample, kept for the return trampoline: a walk takes
 * what lies above the trampoline's mark from here, and a return finds its activation here. */
#pragma once

#include "src/base/event.h"

struct pt_last_stack;

struct pt_last_stack_frame {
    uint64_t runtime_addr;
    uint64_t sp; /* 0 for a logical frame */
    uint32_t context;
};

struct pt_last_stack *pt_last_stack_create(void);
void pt_last_stack_destroy(struct pt_last_stack *last); /* NULL is fine */

/* Before a sample's walk. */
void pt_last_stack_begin(struct pt_last_stack *last, const struct pt_trampoline_mark *mark);

enum pt_last_stack_action {
    PT_LAST_STACK_WALK_ON,
    PT_LAST_STACK_KNOWN, /* *context is this frame's, and the walk is over */
    PT_LAST_STACK_CUT,   /* the stack's bytes from here on cannot be trusted */
};

/* Tells of the walk's next frame, which is waiting for a return to @pc. Without a @context to set,
 * the walk is never spared. */
enum pt_last_stack_action pt_last_stack_visit(struct pt_last_stack *last, uint64_t pc, uint64_t sp,
                                              uint32_t *context);

/* After the walk: tells of the frames that it found, from the outermost in, and then of the run
 * time that the sample stands for. */
void pt_last_stack_add(struct pt_last_stack *last, const struct pt_last_stack_frame *frame);
void pt_last_stack_end(struct pt_last_stack *last, uint64_t run_time);

struct pt_activation {
    uint32_t caller;       /* these two are contexts */
    uint32_t context;      /* where it was last seen */
    uint64_t runtime_addr; /* the same place; 0 for a logical frame */
    uint64_t run_time;     /* of the samples that saw it or its callees */
    uint64_t samples;
};

/* Takes the activation that has returned off the stack. False if no sample saw it. */
bool pt_last_stack_return(struct pt_last_stack *last, const struct pt_return_event *event,
                          struct pt_activation *activation);
