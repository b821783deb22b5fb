/* Finds the data that a sample touched, by the CPU's report or else by its registers, and gives it
 * its rows in the profile. */
#pragma once

#include "src/data/field_names.h"
#include "src/target/target.h"

struct pt_accesses;

/* Borrows @target and @names. Without @of_all_samples, only those with a report get an access. */
struct pt_accesses *pt_accesses_create(const struct pt_target *target, struct pt_field_names *names,
                                       bool of_all_samples);
void pt_accesses_destroy(struct pt_accesses *accesses);

/* Sets the datum, access and latency of @row. Gives the address of the instruction that made the
 * access, or else the sample's own. Takes the profile's lock itself. */
uint64_t pt_accesses_describe(struct pt_accesses *accesses, const struct pt_space *space,
                              uint32_t tid, const struct pt_sample_event *sample,
                              struct pt_sample *row);
