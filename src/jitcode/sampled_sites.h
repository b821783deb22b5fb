/* The addresses of generated code that samples have met, remembered so that names which come later
 * can reach them. For this folder only. */
#pragma once

#include "src/jitcode/ranges.h"
#include "src/target/locations.h"

struct pt_sampled_sites {
    struct pt_profile *profile;
    struct pt_locations *locations;
    const struct pt_code_ranges *ranges;
    GTree *by_address;
    bool live;
    uint32_t count;
    uint64_t forgotten_at; /* when old ones were last looked for */
    uint64_t latest_news;  /* the time of the latest change that the runtime has told of */

    /* While declarations may come late, an address gets a new location in each slice of time. */
    bool sliced;
    uint64_t origin;
    uint64_t slice_start;
};

void pt_sampled_sites_init(struct pt_sampled_sites *sites, struct pt_profile *profile,
                           struct pt_locations *locations, const struct pt_code_ranges *ranges,
                           bool live);
void pt_sampled_sites_deinit(struct pt_sampled_sites *sites);

/* These two take the profile's lock themselves. */

/* The location for a sample at @time, which the ranges have reached. */
uint32_t pt_sampled_sites_locate(struct pt_sampled_sites *sites, const struct pt_mapping *mapping,
                                 uint64_t address, uint64_t time);

/* The ranges have changed at these addresses, with effect from @time. */
void pt_sampled_sites_revise(struct pt_sampled_sites *sites, uint64_t start, uint64_t size,
                             uint64_t time);
