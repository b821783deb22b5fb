/* The parts of the data report that other formats show too. */
#pragma once

#include <jansson.h>

#include "src/profile/data.h"
#include "src/report/listing.h"

/* The variables and mappings that events' samples hit, and then the cache lines that are shared;
 * or nothing. */
void pt_data_tables_write(const struct pt_report *report, const struct pt_listing *listing);

/* Adds "data" and "cache_lines" to @root. */
void pt_json_add_data(json_t *root, const struct pt_report *report);
