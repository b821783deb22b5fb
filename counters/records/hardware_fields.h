/* What the CPU itself adds to a sample: branch records, and its report of a load or store. For this
 * folder only. */
#pragma once

#include "counters/records/decoder.h"

/* Reads PERF_SAMPLE_BRANCH_STACK, and fills @branches with the branches that were really taken,
 * latest first. @filter is the event's branch_sample_type. */
void pt_read_branches(struct pt_bytes *body, uint64_t filter, GArray *branches);

/* Reads the weight and the data source, as far as @fields has them. False unless they describe an
 * access to data. */
bool pt_read_access(struct pt_bytes *body, uint64_t fields, uint64_t data_address,
                    struct pt_access *access);
