/* The lines that open a report: what ran, what was measured, and how far to trust it. */
#pragma once

#include "src/profile/summary.h"

/* The caller frees the text, whose every line ends in a newline. */
char *pt_head_text(const struct pt_profile *profile, const struct pt_filter *filter);

/* "seen 99.0% of CPU, whole stacks 100%, named 99.9%, lost 0". The caller frees it. */
char *pt_trust_text(const struct pt_profile *profile, const struct pt_quality *quality);
