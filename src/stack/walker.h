/* Turns a sample's registers, stack and chains into frames, and those into a calling context. */
#pragma once

#include "src/base/overflow_handler.h"
#include "src/target/target.h"
#include "src/unwind/cursor.h"

#define PT_MAX_FRAMES (1 << 20)

struct pt_walker;

/* Borrows @target. */
struct pt_walker *pt_walker_create(const struct pt_target *target);
void pt_walker_destroy(struct pt_walker *walker);

/* Call it when contexts have been renumbered. */
void pt_walker_forget_contexts(struct pt_walker *walker);

/* A sample's stack as a worker has found it, from the innermost frame. */
struct pt_unwound {
    uint32_t count;

    /* By the unwinder alone, */
    const uint64_t *addresses;
    enum pt_step last_step;

    /* or else with the hooks. The rest is as in struct pt_walk. */
    const struct pt_walk_frame *frames;
    struct pt_walk_outcome outcome;
    uint32_t stepped_by;
    bool fast;
    bool needed_steps;
};

/* The walk over one stack. The caller sets the first group of members, and zeroes the rest. */
struct pt_walk {
    struct pt_walker *walker;
    struct pt_task *task;
    uint64_t time;
    const struct pt_sample_event *sample;
    const struct pt_walk_hooks *hooks; /* or NULL */
    const struct pt_unwound *unwound;  /* ahead of time; or NULL */

    struct pt_walk_outcome outcome;
    struct pt_last_stack *last; /* NULL unless the return trampoline is at work */
    struct pt_cursor cursor;
    uint32_t steps;       /* physical frames left behind */
    uint32_t frame_count; /* pushed so far; lowering it takes frames back */
    bool fast;            /* the unwinder alone found the frames, and all are in files */
    bool needed_steps;    /* the fast walk would not have done */
    bool needs_turn;      /* a hook has refused to go on ahead of time */
    uint32_t stepped_by;  /* the hooks' own */
};

/* For somebody who knows some frames better than the unwinder does. */
struct pt_walk_hooks {
    /* Pushes frames for the cursor's and moves it, or returns false to leave it to the unwinder. */
    bool (*step)(void *user, struct pt_walk *walk, enum pt_step *step);
    void (*end)(void *user, struct pt_walk *walk, bool whole);
    bool (*claims)(void *user, const struct pt_walk *walk, uint64_t runtime_addr);
    void *user;
};

/* Finds the frames, and sets the outcome. It may read files, so call it without the profile's lock.
 */
void pt_walk_unwind(struct pt_walk *walk);

/* The part of that which a worker can do, for a sample with registers and a stack. Its result lasts
 * until the walker's next walk. False if it must wait for its turn. */
bool pt_walk_unwind_ahead(struct pt_walk *walk, struct pt_unwound *unwound);

/* Puts the innermost frame, if it is at the sample's own address, at another in its function. */
void pt_walk_move_leaf(struct pt_walk *walk, uint64_t runtime_addr);

/* Right after those: the context of those frames. Takes the lock. */
uint32_t pt_walk_intern(struct pt_walk *walk);

/* For the hooks. */
void pt_walk_push_native(struct pt_walk *walk, bool glue);
void pt_walk_push_location(struct pt_walk *walk, uint32_t location);
/* After the first @depth frames, or after all if there are fewer. */
void pt_walk_insert_locations(struct pt_walk *walk, uint32_t depth, const uint32_t *locations,
                              uint32_t count);
enum pt_step pt_walk_step_native(struct pt_walk *walk);
bool pt_walk_read(struct pt_walk *walk, uint64_t runtime_addr, uint64_t *word); /* the stack */

/* The address of the frame at @depth from the innermost, in the stack that @task was last given a
 * context for. It is 0 for a logical frame. False past the outermost. */
bool pt_walker_last_address(const struct pt_task *task, uint32_t depth, uint64_t *runtime_addr);

/* The integer argument @index of the function at @depth in the user stack of @sample, if the frames
 * up to there are native and it still has it. */
bool pt_walker_argument(struct pt_walker *walker, const struct pt_space *space,
                        const struct pt_sample_event *sample, uint32_t depth, uint32_t index,
                        uint64_t *argument);

/* The location of @cursor's frame alone, and its caller's stack pointer or 0. Takes the lock. */
uint32_t pt_walker_locate(struct pt_walker *walker, const struct pt_space *space,
                          const struct pt_cursor *cursor, uint64_t *callers_sp);

/* The context of one instruction below @parent, at the @time of the latest walk. Takes the lock. */
uint32_t pt_walker_intern_address(struct pt_walker *walker, struct pt_task_process *process,
                                  uint64_t time, uint32_t parent, uint64_t runtime_addr);
