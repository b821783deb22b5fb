/* A precise sample's interrupt comes later than its event. This finds the event's own callers. */
#pragma once

#include "src/stack/walker.h"

/* Remembers the extents of functions. It must be destroyed before the modules that it saw. */
struct pt_skid *pt_skid_create(void);
void pt_skid_destroy(struct pt_skid *skid);

/* Precise sampling and breakpoints know the instruction better than the registers do, so this makes
 * it the walk's innermost frame. Returns false if its callers are unknown. */
bool pt_skid_place_leaf(struct pt_walk *walk);
