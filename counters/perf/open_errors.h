/* The kernel refuses with a bare errno. These find the real cause, and the way out. */
#pragma once

#include <linux/perf_event.h>
#include <stdint.h>

#include "src/base/error.h"

#define PT_REMEDY_KERNEL "run with sudo, or allow it: sudo sysctl kernel.perf_event_paranoid=1"
#define PT_REMEDY_DESCRIPTORS "raise the hard limit: sudo prlimit --pid $$ --nofile=65536"
#define PT_REMEDY_MEMORY "allow more: sudo sysctl kernel.perf_event_mlock_kb=8196"
#define PT_REMEDY_RATE "allow more: sudo sysctl kernel.perf_event_max_sample_rate=10000"
#define PT_REMEDY_GROUPS "use Linux 6.12 or later, or leave out :S"

/* Why no event at all can be opened; NULL if one can. */
struct pt_error *pt_explain_access(void);

/* Why we may not sample process or thread @id; NULL if we may. */
struct pt_error *pt_explain_target(uint32_t id);

/* Opens the control group in @folder for events, or says why we may not measure it. The caller
 * closes *fd. */
struct pt_error *pt_open_cgroup(const char *folder, int *fd);

/* Why @attr, the event @name, failed with @os_errno on thread @tid: 0 for ourselves, or
 * PT_ANY_THREAD. */
struct pt_error *pt_explain_refusal(int os_errno, const struct perf_event_attr *attr,
                                    const char *name, int tid);

struct pt_error *pt_explain_descriptors(void);
struct pt_error *pt_explain_memory(void);
