/* Works out a critical path. For this folder only. */
#pragma once

#include "src/profile/critical_path.h"

/* The part of the path of @followed, or of each main thread for PT_NONE, from @from up to @to. The
 * caller frees its pieces, in which .other_thread is the thread that was followed. */
struct pt_path pt_path_walk(const struct pt_profile *profile, uint32_t followed, uint64_t from,
                            uint64_t to);
