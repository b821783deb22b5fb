/* Recordings and perf.data files, read into a profile as the options ask. */
#pragma once

#include "cli/options.h"
#include "src/profile/query.h"

/* Merges the files into @profile, and adds the user's formulas. "-" is stdin. */
struct pt_error *pt_inputs_load(struct pt_profile *profile, char *const *paths, int count,
                                const struct pt_options *options);

struct pt_error *pt_inputs_derive(struct pt_profile *profile, const struct pt_options *options);

/* Refuses a thread that is not in @profile, and a range that lies outside it. */
struct pt_error *pt_inputs_filter(const struct pt_profile *profile,
                                  const struct pt_options *options, struct pt_filter *filter);
