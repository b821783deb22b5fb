/* How far the figures on locks can be trusted. */
#pragma once

#include "src/profile/query.h"

/* Facts: the runtimes whose own locks were not seen, and which of the two metrics are estimates.
 * Both are lists with commas. */
#define PT_UNSEEN_LOCKS_FACT "locks-unseen"
#define PT_ESTIMATED_LOCKS_FACT "locks-estimated"

/* What to say where @filter leaves no lock to list. It is "none" only if that is known. The caller
 * frees it. */
char *pt_locks_explain_none(const struct pt_profile *profile, const struct pt_filter *filter);

/* Whether @metric is `lock-wait` or `lock-blame`, and is an estimate. */
bool pt_locks_are_estimated(const struct pt_profile *profile, uint32_t metric);

/* Whether @function only carries out locking, sleeping or the start of a thread. */
bool pt_locks_is_machinery(const struct pt_profile *profile, uint32_t function);
