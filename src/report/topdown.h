/* Top-down analysis in the reports. Each function does nothing for a profile without it. */
#pragma once

#include <jansson.h>

#include "src/profile/topdown.h"
#include "src/report/listing.h"

/* A line each for level 1, level 2 and the sentence; or NULL. The caller frees it with g_strfreev.
 */
char **pt_topdown_lines(const struct pt_profile *profile, const struct pt_quality *quality,
                        const struct pt_cell *whole);

/* Writes the text tables, by function and by thread. */
void pt_topdown_write_tables(const struct pt_report *report, const struct pt_listing *listing);

/* The member `topdown` of the JSON formats: for known shares, or for @listing, where it may be
 * NULL. */
json_t *pt_topdown_describe(const struct pt_topdown *topdown);
json_t *pt_topdown_json(const struct pt_report *report, const struct pt_listing *listing);
