/* Pieces of the JSON report that other files use too. Each returns a new reference. */
#pragma once

#include <jansson.h>

#include "src/report/listing.h"

/* A whole number for a stored metric; for a derived one a real, or null where it is blank. */
json_t *pt_json_value(const struct pt_profile *profile, uint32_t metric,
                      const struct pt_cell *cells);
json_t *pt_json_by_metric(const struct pt_profile *profile, const struct pt_cell *cells);
json_t *pt_json_unit(enum pt_unit unit);
json_t *pt_json_facts(const struct pt_profile *profile);
json_t *pt_json_notes(const struct pt_profile *profile);

/* @text as a JSON string, with its quotes. The caller frees it. */
char *pt_json_quote(const char *text);

/* Continues an object of the JSON report with its member "functions". */
void pt_json_stream_functions(const struct pt_report *report, const struct pt_listing *listing);
