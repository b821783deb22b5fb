/* The addresses of generated code that samples have met, remembered so that names which come later
 * can reach them. For this folder only. */
#pragma once

#include "src/pipeline/code/occupancy.h"
#include "src/pipeline/naming.h"

struct pt_sites {
    struct pt_profile *profile;
    struct pt_naming *naming;
    const struct pt_occupancy *ranges;
    GTree *by_address;
    bool live;

    /* While declarations may come late, an address gets a new location in each slice of time. */
    bool sliced;
    uint64_t origin;
    uint64_t slice_start;
};

void pt_sites_init(struct pt_sites *sites, struct pt_profile *profile, struct pt_naming *naming,
                   const struct pt_occupancy *ranges, bool live);
void pt_sites_deinit(struct pt_sites *sites);

/* These two take the profile's lock themselves. */

/* The location for a sample at @time, which the ranges have reached. */
uint32_t pt_sites_locate(struct pt_sites *sites, const struct pt_mapping *mapping, uint64_t address,
                         uint64_t time);

/* The ranges have changed at these addresses, with effect from @time. */
void pt_sites_revise(struct pt_sites *sites, uint64_t start, uint64_t size, uint64_t time);
