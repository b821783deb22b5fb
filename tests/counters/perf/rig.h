/* Runs the live source on target.c, and sums up its events. All of it belongs to the current test.
 */
#pragma once

#include <sys/resource.h>

#include "counters/perf/sampler.h"
#include "tests/support/check.h"
#include "tests/support/process.h"

#define MAX_COUNTERS 32

struct seen_thread {
    uint32_t pid;
    uint32_t tid;
    char name[64];
    uint64_t name_time;
    uint64_t value[MAX_COUNTERS];
    uint64_t samples;
    uint64_t cpu_time;
    uint32_t forks, execs, exits, switches;
    enum pt_thread_state state;
};

struct seen_counter {
    char name[64];
    struct pt_counter_event announced;
    uint64_t value;
    uint64_t samples;
    uint64_t enabled;
    uint64_t running;
    uint64_t counted;
    uint64_t missed_time;
};

struct rig {
    struct pt_sink sink;
    struct pt_sampler *sampler;
    struct pt_source *source;
    uint64_t horizon;

    GHashTable *threads; /* by tid */
    GHashTable *facts;
    GString *notes;
    GArray *mappings; /* of struct pt_event */
    GArray *places;   /* of struct pt_event: the user-mode samples, without what they point to */
    struct seen_counter counters[MAX_COUNTERS];
    uint64_t samples, with_stack, with_kernel_chain, largest_stack;
    uint64_t lost, run_time, cpu_time;
};

/* Starts target.c with @script, whose words are separated by commas, and lets it reach "wait=0". */
struct child *target_start(const char *script);
uint64_t target_says(const struct child *target, const char *key); /* its latest "key=N" */

/* The path of a copy of it, called "privileged", that is setuid to another user. */
const char *setuid_target(void);

/* The event for writes to the target's watched words, of which it writes word 0. */
const char *watch(const struct child *target, int word, int period);

/* Tries to sample with @events as -e takes them. */
struct pt_error *rig_try(struct pt_sampler_options options, const char *events, struct rig **ret);
struct rig *rig_start(struct pt_sampler_options options, const char *events);
struct rig *rig_attach(const struct child *target, const char *events);
struct pt_sampler_options options_for(const struct child *target); /* with events on its threads */

void rig_read(struct rig *rig);

/* Lets @target past its "wait", and reads until it has reached "wait=@step". */
void rig_run_to(struct rig *rig, struct child *target, int step);

/* Lets @target, unless it is NULL, past its last "wait", and reads to the source's end. */
void rig_finish(struct rig *rig, struct child *target);
void rig_stop(struct rig *rig);

#define READ_UNTIL(rig, condition) WAIT_UNTIL((rig_read(rig), (condition)))

struct seen_thread *rig_thread(struct rig *rig, uint32_t tid);
struct seen_counter *rig_counter(struct rig *rig, const char *name);
double rig_seen_share(const struct rig *rig);

/* Whether @address of @pid was known to be mapped at @time. */
bool rig_has_mapping(const struct rig *rig, uint32_t pid, uint64_t address, uint64_t time);
void rig_check_all_samples_mapped(const struct rig *rig);

/* Until the test ends, this process and the targets that it starts have no privileges. */
void become_ordinary_user(void);
void need_sampling(void); /* or else skips the test */
void need_guest(void);    /* likewise */
size_t open_descriptors(void);

/* For changes that cannot be undone. Given __func__, it runs the test again in a new process, where
 * alone it returns true. */
bool in_own_process(const char *function);
void set_limit(int resource, uint64_t limit); /* soft and hard */
