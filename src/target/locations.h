/* Gives addresses their rows in the profile, and has the names filled in as they arrive. */
#pragma once

#include "src/process/space.h"
#include "src/profile/profile.h"

struct pt_locations;

/* A file's code has one owner, so its era is free to say how an address is to be named. */
enum pt_file_era {
    PT_ERA_PLAIN,
    PT_ERA_GLUE,     /* an agent called it that */
    PT_ERA_PHYSICAL, /* without the functions that are inlined there */
};

struct pt_locations *pt_locations_create(struct pt_profile *profile);
void pt_locations_destroy(struct pt_locations *locations); /* without the profile's lock */

/* These two need the profile's lock. A NULL @mapping stands for memory that we know nothing of. */
uint32_t pt_locations_image(struct pt_locations *locations, const struct pt_module *module);
uint32_t pt_locations_intern(struct pt_locations *locations, const struct pt_mapping *mapping,
                             uint64_t runtime_addr, enum pt_file_era era);

/* For generated code, and with the lock too: the function that stands for all of @mapping while
 * there is no better. */
uint32_t pt_locations_mapping_function(struct pt_locations *locations,
                                       const struct pt_mapping *mapping);

/* The variable, or else the mapping, at a data address. Takes the lock itself. */
uint32_t pt_locations_datum(struct pt_locations *locations, const struct pt_space *space,
                            uint64_t runtime_addr);

/* The same for one object of a @kind, such as a lock, which is told from its neighbours. */
uint32_t pt_locations_object(struct pt_locations *locations, const struct pt_space *space,
                             uint64_t runtime_addr, const char *kind);

/* The name of the variable that covers the address, or NULL. The caller frees it. */
char *pt_locations_variable(const struct pt_space *space, uint64_t runtime_addr);

enum pt_naming_pace {
    PT_NAME_WHEN_MANY,
    PT_NAME_SOON, /* a few times a second, since each request wakes two threads */
    PT_NAME_NOW,
};

/* Asks for the names of the locations that are new since it last did, if that is due. Without the
 * lock. */
void pt_locations_request_names(struct pt_locations *locations, enum pt_naming_pace pace);

/* Asks, and then is as pt_symbolizer_wait. Without the lock. */
bool pt_locations_await_names(struct pt_locations *locations, uint64_t timeout);
