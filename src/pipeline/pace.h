/* Notices when prof-top cannot keep up with a live target, and names a rate that it could hold. */
#pragma once

#include "src/profile/profile.h"

/* Starts zeroed. The pipeline adds to the two counts. */
struct pt_pace {
    uint64_t samples;
    uint64_t lost;
    uint64_t since;
    uint32_t bad_spells; /* in a row */
    double advised_share;
};

/* Judges the counts once they cover long enough, and starts them again. Takes the profile's lock.
 */
void pt_pace_judge(struct pt_pace *pace, struct pt_profile *profile, uint64_t time);
