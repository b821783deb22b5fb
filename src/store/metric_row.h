/* What validator and importer both need to know about a recording's metrics. */
#pragma once

#include "src/profile/samples.h"
#include "src/store/chunk.h"

/* The result borrows its texts from @table. */
static inline struct pt_metric pt_metric_row(const Proftop__Metrics *table, size_t row)
{
    return (struct pt_metric){
        .name = table->name[row],
        .formula = table->formula[row],
        .kind = table->kind[row],
        .unit = table->unit[row],
        .frequency = table->frequency[row],
        .period = table->period[row],
        .precise = table->precise[row] != 0,
        .dropped = table->dropped[row] != 0,
        .since = table->since[row],
        .until = table->until[row],
        .counted = table->counted[row] != 0,
        .silent = table->silent[row] != 0,
    };
}

static inline bool pt_reading_concerns_metric(uint64_t reading)
{
    return reading == PT_READING_ENABLED || reading == PT_READING_RUNNING ||
           reading == PT_READING_THROTTLED || reading == PT_READING_COUNTED ||
           reading == PT_READING_COVERED || reading == PT_READING_MISSED;
}
