/* A source of made-up events, and the profile that a pipeline makes of them. */
#pragma once

#include "src/pipeline/pipeline.h"

#define PID 10
#define WORKER 11

struct script {
    struct pt_source source;
    GArray *events;
    uint64_t time;
    const struct pt_agent *agent; /* or NULL */
    bool keep_cpus;
    uint32_t main_thread; /* or 0 */
};

/* It has announced the counter "cpu-clock" and the process "app". */
struct script *begin(void);

/* Adds @event a microsecond later. What it points to must last until it is played. */
void put(struct script *script, uint32_t pid, uint32_t tid, struct pt_event event);
void name(struct script *script, uint32_t tid, const char *name);

/* A sample for each millisecond. */
void run(struct script *script, uint32_t pid, uint32_t tid, int count,
         struct pt_sample_event sample);

/* Frees @script. The profile lasts until the test ends. */
struct pt_profile *play(struct script *script);
