/* Says in plain words where a thread's elapsed time went. */
#pragma once

#include "src/profile/query.h"

/* One or two sentences on the thread that @filter chooses, or else on the main one. NULL for a
 * profile that does not follow its threads' time. The caller frees the text. */
char *pt_elapsed_explain(const struct pt_profile *profile, const struct pt_filter *filter);
