/* The model's side of each open event. */
#pragma once

#include <glib.h>

#include "tests/model/cpu.h"

#define ANY (-1) /* thread or CPU */

struct model_group {
    GPtrArray *members;          /* the leader first */
    const struct model_pmu *pmu; /* NULL while all are software events */
    int tid;
    int cpu;
    bool enabled;
    bool evicted; /* it is pinned, and found no room */
    double share; /* of the time, in which it holds its counters */
};

struct model_event {
    struct perf_event_attr attr; /* as it was asked for */
    struct model_group *group;   /* which it joins only once it is accepted */

    /* The driver's verdict. An event that is not modelled has no PMU, and no counters. */
    const struct model_pmu *pmu;
    uint64_t code;
    const char *meaning;
    uint64_t counters;
    uint64_t offcore_response; /* what it needs in one of two shared registers; or 0 */
    bool silent;

    /* The software event underneath. */
    struct perf_event_attr real;
    uint64_t id;
    double rate;        /* counts for each of its counts */
    double code_excess; /* the rate in PMU_MODEL_CODE is (1 + this) times that */
    int first_core_fd;  /* counts the same on CPU 0 alone, where kinds of core differ; or -1 */
    GHashTable *meters;
    double credit;    /* the weight of the samples that are due, but not yet handed over */
    unsigned reports; /* of operations, so far */
};

/* Guards all events and groups. */
extern GMutex model_lock;

/* NULL if there is none. The first may be called without the lock, to pass other files by. */
struct model_event *model_event_at(int fd);
struct model_event *model_event_with_id(uint64_t id);

static inline struct model_event *model_member(const struct model_group *group, guint index)
{
    return group->members->pdata[index];
}

/* Of a group that is still empty, it is @event itself. */
static inline const struct model_event *model_leader(const struct model_event *event)
{
    return event->group->members->len ? model_member(event->group, 0) : event;
}

/* The number of words in a reading of that @format, which starts at @words. */
size_t model_reading_size(uint64_t format, const uint64_t *words);

long real_syscall(long number, ...) __asm__("__real_syscall");
int real_close(int fd) __asm__("__real_close");
