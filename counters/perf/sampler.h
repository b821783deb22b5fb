/* The live source: counter overflows in running threads, through perf_event_open. */
#pragma once

#include "counters/events/plan.h"
#include "counters/threads/target_kind.h"
#include "src/base/overflow_handler.h"
#include "src/base/source.h"

/* When to sample a command or processes with one event for each CPU. */
enum pt_cpu_wide_mode {
    PT_CPU_WIDE_AUTO,
    PT_CPU_WIDE_ALWAYS,
    PT_CPU_WIDE_NEVER,
};

struct pt_sampler_options {
    enum pt_target_kind target;
    const uint32_t *ids; /* pids or tids; copied */
    size_t id_count;
    char **command;         /* for PT_TARGET_LAUNCH, the arguments that it will exec; may be NULL */
    uint64_t frequency;     /* -F, or 0 */
    uint64_t period;        /* -c, or 0 */
    uint64_t register_mask; /* as perf_event_attr.sample_regs_user */
    bool data;              /* --data */
    bool context_switches;  /* emit PT_EVENT_SWITCH, and with privileges PT_EVENT_WAKE */
    const char *cgroup;     /* for PT_TARGET_CGROUP, its folder; copied */
    enum pt_cpu_wide_mode cpu_wide;
};

struct pt_sampler;

/* Opens and starts everything, and takes @plan over even when it fails. */
struct pt_error *pt_sampler_create(const struct pt_sampler_options *options, struct pt_plan *plan,
                                   struct pt_sampler **sampler);

/* Its first events are the facts, the counters, and the threads and mappings that already exist.
 * It is exhausted when the last target has gone. Destroying the source destroys the sampler. */
struct pt_source *pt_sampler_source(struct pt_sampler *sampler);

/* Lasts as long as the sampler. */
struct pt_overflow_handler *pt_sampler_overflow(struct pt_sampler *sampler);

/* These two may be called from any thread, and change nothing when they fail. Adding takes @plan
 * over. Dropping a group's leader, or the member that samples for it, drops the group. */
struct pt_error *pt_sampler_add(struct pt_sampler *sampler, struct pt_plan *plan);
struct pt_error *pt_sampler_drop(struct pt_sampler *sampler, const char *name);

/* As pt_sampler_add, but at the same moment drops the events that serve only top-down. */
struct pt_error *pt_sampler_replace_topdown(struct pt_sampler *sampler, struct pt_plan *plan);
