/* Turns a sample's registers, stack and chains into a calling context. */
#pragma once

#include "src/stack/gap_finder.h"
#include "src/target/locations.h"
#include "src/target/tasks.h"
#include "src/unwind/cursor.h"

#define PT_MAX_FRAMES (1 << 20)

struct pt_walker;

/* A sample's stack as the unwinder alone finds it, from the innermost frame. */
struct pt_unwound {
    const uint64_t *addresses;
    uint32_t count;
    enum pt_step last_step;
};

/* Borrows all three. */
struct pt_walker *pt_walker_create(struct pt_profile *profile, struct pt_module_set *modules,
                                   struct pt_locations *naming);
void pt_walker_destroy(struct pt_walker *walker);

/* A walk in progress. */
struct pt_walk {
    struct pt_walker *walker;
    struct pt_task *task;
    uint64_t time;
    struct pt_last_stack *trail; /* NULL unless the return trampoline is at work */
    struct pt_cursor cursor;
    uint32_t steps;       /* physical frames left behind */
    uint32_t frame_count; /* pushed so far; lowering it takes frames back */
};

/* Knows some frames better than the unwinder does. */
struct pt_walk_hooks {
    /* Pushes frames for the cursor's and moves it, or returns false to leave it to the unwinder. */
    bool (*step)(void *user, struct pt_walk *walk, enum pt_step *step);
    void (*end)(void *user, struct pt_walk *walk, bool whole);
    bool (*wants)(void *user, const struct pt_walk *walk, uint64_t runtime_addr);
    void *user;
};

void pt_walk_push_native(struct pt_walk *walk, bool glue);
void pt_walk_push_location(struct pt_walk *walk, uint32_t location);
/* After the first @depth frames, or after all if there are fewer. */
void pt_walk_insert_locations(struct pt_walk *walk, uint32_t depth, const uint32_t *locations,
                              uint32_t count);
enum pt_step pt_walk_step_native(struct pt_walk *walk);
bool pt_walk_read(struct pt_walk *walk, uint64_t runtime_addr, uint64_t *word); /* the stack */

/* Saves the next walk, and only that, its unwinding. @unwound is borrowed, and may be NULL. */
void pt_walker_prepare(struct pt_walker *walker, const struct pt_unwound *unwound);

/* Unwinds without the profile's lock, since it may read files, and then takes it. @guide may be
 * NULL. */
uint32_t pt_walker_context(struct pt_walker *walker, struct pt_task *task, uint64_t time,
                           const struct pt_sample_event *sample, const struct pt_walk_hooks *guide);

/* The address of the frame at @depth from the innermost, in the stack that @task was last given a
 * context for. It is 0 for a logical frame. False past the outermost. */
bool pt_walker_last_address(const struct pt_task *task, uint32_t depth, uint64_t *runtime_addr);

/* The location of @cursor's frame alone, and its caller's stack pointer or 0. Takes the lock. */
uint32_t pt_walker_locate(struct pt_walker *walker, const struct pt_space *space,
                          const struct pt_cursor *cursor, uint64_t *callers_sp);

/* Of the latest walk. */
const struct pt_walk_outcome *pt_walker_findings(const struct pt_walker *walker);
