/* Turns the events of its sources into the samples of one profile, on threads of its own. */
#pragma once

#include "src/base/source.h"
#include "src/profile/profile.h"

struct pt_pipeline;

/* Borrows @profile, and takes @source over. The pipeline ends when that source does. @rank is the
 * MPI rank of every process, or PT_NONE. */
struct pt_pipeline *pt_pipeline_create(struct pt_profile *profile, struct pt_source *source,
                                       uint32_t rank);

/* Stops first, and abandons names that have not arrived. NULL is fine. */
void pt_pipeline_destroy(struct pt_pipeline *pipeline);

/* Before the start: adds a derived metric, as soon as the source has announced its operands. */
void pt_pipeline_derive(struct pt_pipeline *pipeline, const char *name, const char *formula);

void pt_pipeline_start(struct pt_pipeline *pipeline);

/* Asks the sources for their end. */
void pt_pipeline_stop(struct pt_pipeline *pipeline);

/* Becomes readable when the last event is in the profile. The pipeline keeps owning it. */
int pt_pipeline_end_fd(const struct pt_pipeline *pipeline);

/* Waits for that moment. Gives the error of a source that failed, the first time only. */
struct pt_error *pt_pipeline_finish(struct pt_pipeline *pipeline);

/* Waits up to @timeout nanoseconds for the names of all locations so far; true if they came. */
bool pt_pipeline_await_names(struct pt_pipeline *pipeline, uint64_t timeout);
