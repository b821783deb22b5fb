/* The table of ranks in the flat report. */
#pragma once

#include "src/report/listing.h"

/* Writes how the self value of each listed function spreads over the ranks of a parallel job, or
 * nothing where the listing covers fewer than two. */
void pt_ranks_write(const struct pt_report *report, const struct pt_listing *listing);
