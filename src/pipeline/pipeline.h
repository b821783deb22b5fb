/* Turns the events of its sources into the samples of one profile, on threads of its own. */
#pragma once

#include "src/base/agent.h"
#include "src/base/overflow_handler.h"
#include "src/base/source.h"
#include "src/profile/profile.h"

struct pt_pipeline;

struct pt_pipeline_options {
    bool live;        /* as its sources will be */
    bool launching;   /* the target has yet to be launched */
    bool count_calls; /* agents are to give the metric "calls" */
    bool only_named;  /* threads, without those that they start */
    bool keep_cpus;   /* each sample's row is to have its CPU */
    bool data;        /* and the data that it touched */
    uint32_t rank;    /* the MPI rank of every process, or PT_NONE */
};

/* Borrows @profile. */
struct pt_pipeline *pt_pipeline_create(struct pt_profile *profile,
                                       const struct pt_pipeline_options *options);

/* Stops first, and abandons names that have not arrived. NULL is fine. */
void pt_pipeline_destroy(struct pt_pipeline *pipeline);

/* Before the start: adds a derived metric, as soon as the source has announced its operands. */
void pt_pipeline_derive(struct pt_pipeline *pipeline, const char *name, const char *formula);

/* Before the start: adds the return trampoline's metrics. Durations need samples of run time. */
void pt_pipeline_count_returns(struct pt_pipeline *pipeline, bool with_durations);

/* Before the start: adds `wall` and its parts, for a live source. A file adds them by itself. */
void pt_pipeline_measure_wall_time(struct pt_pipeline *pipeline, bool has_switches);

/* Before the start: names the thread whose critical path is shown by default. */
void pt_pipeline_set_main_thread(struct pt_pipeline *pipeline, uint32_t tid);

/* Before the start: starts @agent, which must outlast the pipeline. Agents are asked about a frame
 * in the order of adding. One that fails leaves a note in the profile. */
void pt_pipeline_add_agent(struct pt_pipeline *pipeline, const struct pt_agent *agent,
                           bool requested);

/* Before the start: what the agents asked for. The strings stay the pipeline's. */
char *const *pt_pipeline_environment(const struct pt_pipeline *pipeline);
bool pt_pipeline_needs_switches(const struct pt_pipeline *pipeline);
GPtrArray *pt_pipeline_agent_metrics(const struct pt_pipeline *pipeline); /* their names */

/* Before the start: the program that runs in the overflows of one of the sources. */
void pt_pipeline_use_overflow(struct pt_pipeline *pipeline, struct pt_overflow_handler *overflow);

/* Takes the sources over. The first one gives the first event, and its end is the pipeline's. */
void pt_pipeline_start(struct pt_pipeline *pipeline, struct pt_source *const *sources,
                       size_t count);

/* Asks the sources for their end. */
void pt_pipeline_stop(struct pt_pipeline *pipeline);

/* Becomes readable when the last event is in the profile. The pipeline keeps owning it. */
int pt_pipeline_end_fd(const struct pt_pipeline *pipeline);

/* Waits for that moment. Gives the error of a source that failed, the first time only. */
struct pt_error *pt_pipeline_finish(struct pt_pipeline *pipeline);

/* Waits up to @timeout nanoseconds for the names of all locations and fields so far; true if they
 * came. */
bool pt_pipeline_await_names(struct pt_pipeline *pipeline, uint64_t timeout);
