/* Frames that mean the same in every runtime. */
#pragma once

#include "src/base/agent.h"

/* For intern_frame(). The collector's frames go inside it, and whatever caused the collection
 * outside. It is no glue, so it stays when they are hidden. */
#define PT_GARBAGE_COLLECTION_FRAME (&(const struct pt_agent_frame){.name = "[garbage collection]"})
