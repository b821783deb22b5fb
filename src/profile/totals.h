/* A metric's total over the whole target: the counter's own value, where that was read. */
#pragma once

#include "src/profile/summary.h"

enum pt_total_basis {
    PT_TOTAL_OF_SAMPLES,
    PT_TOTAL_COUNTED,  /* for a derived metric: all of its operands were */
    PT_TOTAL_AT_LEAST, /* counted, but part of the target ran out of the counter's reach */
};

struct pt_total {
    enum pt_total_basis basis;
    double value;         /* NAN as with pt_metric_value */
    uint64_t counted;     /* the same without rounding, for an event that was counted; else 0 */
    uint64_t not_sampled; /* of those */
};

/* @whole has the sums of all samples under the filter that @quality was measured with. */
struct pt_total pt_total_of(const struct pt_profile *profile, const struct pt_quality *quality,
                            const struct pt_cell *whole, uint32_t metric);

/* Events for the [not sampled] row: 0 where the gap is slight, and for a clock, whose gap the CPU
 * time tells. */
uint64_t pt_total_gap(const struct pt_profile *profile, const struct pt_quality *quality,
                      const struct pt_cell *whole, uint32_t metric);
