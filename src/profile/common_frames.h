/* One stack that is true of two. */
#pragma once

#include "src/profile/profile.h"

/* The outer and the inner frames that both have, with [unknown callers] between them. The caller
 * holds the profile's lock. */
uint32_t pt_common_frames(struct pt_profile *profile, uint32_t first, uint32_t second);
