/* Tells which of a thread's waits for a CPU were due to the quota of its cgroup. The kernel gives
 * only each group's total, so a wait gets no more than that total rose meanwhile, and no more than
 * the time for which none of the group's threads ran. */
#pragma once

#include "src/profile/profile.h"

struct pt_throttling;

/* What is kept for each thread. It starts as zeros. */
struct pt_quota_member {
    struct pt_quota_group *group; /* NULL without a quota */
    uint64_t checked_at;          /* when that was looked up */
    uint64_t claimed;             /* the group's throttled time, as far as this thread has had it */
    uint64_t stalled;             /* the group's time without a CPU when the present wait began */
    bool on_cpu;
};

/* @root is where cgroups are mounted, and must outlast it. With NULL, nothing has a quota. */
struct pt_throttling *pt_throttling_create(struct pt_profile *profile, const char *root);
void pt_throttling_destroy(struct pt_throttling *throttling); /* after all members have left */

/* Finds the group of a thread in process @pid, or takes that of @parent unless that is NULL. */
void pt_throttling_join(struct pt_throttling *throttling, struct pt_quota_member *member,
                        uint32_t pid, const struct pt_quota_member *parent, uint64_t time);
/* Looks the group up afresh, for a process that may have moved. */
void pt_throttling_rejoin(struct pt_throttling *throttling, struct pt_quota_member *member,
                          uint32_t pid, uint64_t time);
void pt_throttling_leave(struct pt_throttling *throttling, struct pt_quota_member *member,
                         uint64_t time);

/* Reads the total of process @pid's group from now on, whether or not a thread has joined it. */
void pt_throttling_watch(struct pt_throttling *throttling, uint32_t pid);

/* For each change of the thread's state. */
void pt_throttling_move(struct pt_quota_member *member, bool on_cpu, uint64_t time);

/* How much of the thread's present wait for a CPU, from @begin to @end, was throttling. */
uint64_t pt_throttling_claim(struct pt_throttling *throttling, struct pt_quota_member *member,
                             uint32_t pid, uint64_t begin, uint64_t end);

/* Reads every group's total. For after a batch of events. */
void pt_throttling_poll(struct pt_throttling *throttling);
