/* Follows whether each thread runs, waits for a CPU or is blocked, and books every moment of its
 * life under `wall`, and the last two also under `run-queue` and `off-cpu`. Functions here take the
 * profile's lock themselves. */
#pragma once

#include "src/profile/bounds.h"
#include "src/target/row_writer.h"
#include "src/target/time_sums.h"

struct pt_wall_time;

/* Borrows all. @cgroup_root is where cgroups are mounted, or NULL if the target is not live. */
struct pt_wall_time *pt_wall_time_create(struct pt_profile *profile, struct pt_tasks *tasks,
                                         struct pt_row_writer *rows, const char *cgroup_root);
void pt_wall_time_destroy(struct pt_wall_time *wall_time); /* after the tasks have gone */

/* Adds the metrics. Nothing is followed before this, or else a PT_EVENT_SCHEDULING. With switches,
 * the booking begins at that event. Without, it begins at once, and there is no `run-queue`. */
void pt_wall_time_enable(struct pt_wall_time *wall_time, bool has_switches);

/* Begins to read the CPU quota of process @pid now, since its first events come some time later. */
void pt_wall_time_watch_quota(struct pt_wall_time *wall_time, uint32_t pid);

/* --- Events --- */

/* Comes before the tasks hear of a new name, since the time so far belongs to the old one. */
void pt_wall_time_before_rename(struct pt_wall_time *wall_time, const struct pt_event *event);

/* Any event but a sample, after the tasks and the agents have had it. */
void pt_wall_time_apply(struct pt_wall_time *wall_time, const struct pt_event *event);

void pt_wall_time_take_sample(struct pt_wall_time *wall_time, struct pt_task *task,
                              const struct pt_event *event, uint32_t context);

/* In a live run, once all events up to @time have come: brings the profile up to then. */
void pt_wall_time_tick(struct pt_wall_time *wall_time, uint64_t time);

/* If the thread has not exited, its time counts up to @time. */
void pt_wall_time_thread_gone(struct pt_wall_time *wall_time, struct pt_task *task, uint64_t time);

/* Needs the profile's lock. */
void pt_wall_time_renumber(struct pt_wall_time *wall_time, struct pt_renumbering *renumbering);

/* --- What agents know --- */

/* Of a block. A member that is 0 says nothing. */
struct pt_wait_cause {
    enum pt_thread_state state;
    uint32_t context;
    uint32_t label;
    bool lasting; /* holds for later blocks too */
};

/* Each member of a cause comes from the last of these that gives it. */
enum pt_cause_origin {
    PT_BY_SYSTEM,
    PT_BY_RUNTIME,
    PT_CAUSE_ORIGINS,
};

/* Holds for what is not yet booked of the thread's present block, or else for its next one. */
void pt_wall_time_explain(struct pt_wall_time *wall_time, struct pt_task *task,
                          enum pt_cause_origin origin, const struct pt_wait_cause *cause);

/* What no event has told: from @time on the thread is BLOCKED; or RUNNABLE, which may be running;
 * or whenever it has a CPU it is SPINNING, or again RUNNING. */
void pt_wall_time_correct(struct pt_wall_time *wall_time, struct pt_task *task,
                          enum pt_thread_state state, uint64_t time);

/* --- Spells --- */

/* The one that is going on, without an end. Its state is unknown if nothing has told yet. */
struct pt_spell pt_wall_time_present(const struct pt_wall_time *wall_time,
                                     const struct pt_task *task);

/* Has @listen told of each spell as it ends. A thread's spells follow one another without a gap. */
typedef void pt_spell_fn(void *user, struct pt_task *task, const struct pt_spell *spell);
void pt_wall_time_listen(struct pt_wall_time *wall_time, pt_spell_fn *listen, void *user);
