/* Turns a sample's registers, stack and chains into a calling context. */
#pragma once

#include "src/pipeline/naming.h"
#include "src/pipeline/tasks.h"

struct pt_walker;

/* Borrows all three. */
struct pt_walker *pt_walker_create(struct pt_profile *profile, struct pt_module_set *modules,
                                   struct pt_naming *naming);
void pt_walker_destroy(struct pt_walker *walker);

/* Unwinds without the profile's lock, since it may read files, and then takes it. */
uint32_t pt_walker_context(struct pt_walker *walker, struct pt_task *task,
                           const struct pt_sample_event *sample);
