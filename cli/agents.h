/* Chooses the agents of a run. */
#pragma once

#include "src/pipeline/pipeline.h"

/* Adds the agents that @requests, the values of --agent, name by path, and then the built-in ones.
 * A name that is neither, or a file that is no agent, is an error. */
struct pt_error *pt_agents_add(struct pt_pipeline *pipeline, GPtrArray *requests);

/* Adds only the built-in ones. @requests may be NULL. */
void pt_agents_add_built_in(struct pt_pipeline *pipeline, GPtrArray *requests);
