/* Notes that only the samples as a whole can give rise to. */
#pragma once

#include "src/profile/profile.h"

/* Adds a note for each file whose lack of symbols hides much of the profile from the time @from on.
 * The caller holds the lock, and names have had time to arrive. */
void pt_profile_advise_on_names(struct pt_profile *profile, uint64_t from);
