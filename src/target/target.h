/* What is known of the target at the moment that the pipeline has reached, and the profile that its
 * rows go to. The pipeline owns all of it. */
#pragma once

#include "src/target/locations.h"
#include "src/target/row_writer.h"

struct pt_target {
    bool live;
    struct pt_profile *profile;
    struct pt_module_set *modules;
    struct pt_locations *locations;
    struct pt_tasks *tasks;
    struct pt_row_writer *rows;
    struct pt_wall_time *wall_time;
};
