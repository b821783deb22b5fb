/* Gives accesses their fields in the profile. Debug information that is yet to be read is left to a
 * thread of its own in a live run, and those fields get their names later. */
#pragma once

#include "src/process/data_resolver.h"
#include "src/profile/profile.h"

struct pt_field_names;

/* Borrows @profile, and goes before the modules that it is asked about. All functions here take
 * the profile's lock themselves. */
struct pt_field_names *pt_field_names_create(struct pt_profile *profile, bool live);
void pt_field_names_destroy(struct pt_field_names *names);

/* Sets the field of @access, and its position where that has a use. */
void pt_field_names_find(struct pt_field_names *names, const struct pt_data_question *question,
                         struct pt_cache_access *access);

/* These two are as pt_locations_request_names and pt_locations_await_names. */
void pt_field_names_request(struct pt_field_names *names);
bool pt_field_names_await(struct pt_field_names *names, uint64_t timeout);
