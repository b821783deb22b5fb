/* Notes that only the samples as a whole can give rise to. */
#pragma once

#include "src/profile/query.h"

/* Adds a note for each file whose lack of symbols hides much of the profile from the time @from on.
 * The caller holds the lock, and names have had time to arrive. */
void pt_profile_advise_on_names(struct pt_profile *profile, uint64_t from);

/* Whether @note bears on figures that are ranked by @metric and sum to the @width cells of @whole.
 * How locks are measured does not, where nothing waited and nobody asks about waiting. */
bool pt_note_applies(const struct pt_profile *profile, const struct pt_note *note, uint32_t metric,
                     const struct pt_cell *whole, uint32_t width);
