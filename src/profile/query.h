/* What all queries share: the filter that picks samples, and the cells that hold their sums. */
#pragma once

#include "src/base/clock.h"
#include "src/profile/samples.h"

struct pt_filter {
    uint64_t from; /* from <= time < to */
    uint64_t to;
    /* Each of these is an id, or PT_NONE for any. */
    uint32_t process;
    uint32_t thread;
    uint32_t image; /* of the innermost frame */
    uint32_t datum;
    const char *field;       /* the profile's own text, as pt_sample_field gives it; or NULL */
    uint64_t line;           /* as pt_sample_line gives it; or 0 */
    const char *thread_name; /* borrowed: a thread's exact name, or its tid in decimal; or NULL */
    const char *program;     /* borrowed: the name of the processes to take; or NULL */
    bool hide_glue;          /* leave out frames with PT_FUNCTION_GLUE */
    uint32_t followed;       /* the thread whose critical path it is; PT_NONE for the main one */
};

#define PT_FILTER_ALL                                                                              \
    ((struct pt_filter){.to = PT_TIME_END,                                                         \
                        .process = PT_NONE,                                                        \
                        .thread = PT_NONE,                                                         \
                        .image = PT_NONE,                                                          \
                        .followed = PT_NONE,                                                       \
                        .datum = PT_NONE})

static inline bool pt_filter_picks_data(const struct pt_filter *filter)
{
    return filter->datum != PT_NONE || filter->field || filter->line;
}

/* The name of the field that @sample touched, or else of its datum. */
const char *pt_sample_field(const struct pt_profile *profile, const struct pt_sample *sample);

/* A number for the cache line that it touched, the same in all processes that share it; or 0. */
uint64_t pt_sample_line(const struct pt_profile *profile, const struct pt_sample *sample);

/* The thread's own name; or for a process's stand-in one that tells it from those of other
 * processes, such as "[other] postgres 123". The caller frees it. */
char *pt_thread_name(const struct pt_profile *profile, uint32_t thread);

bool pt_filter_takes_thread(const struct pt_filter *filter, const struct pt_profile *profile,
                            uint32_t thread);

/* Visits the rows of @log that @filter picks. Of a reading it heeds only time and thread.
 * Readings without a thread pass a choice of threads, except those of CPU time. The samples end
 * with those of the critical path, which are in no order. */
void pt_filter_scan(const struct pt_filter *filter, const struct pt_profile *profile,
                    enum pt_log log, pt_rows_fn *visit, void *user);

/* A quick upper bound on the rows of samples that @filter picks, from its range alone. */
uint64_t pt_filter_most_samples(const struct pt_filter *filter, const struct pt_profile *profile);

/* The length of the longest merged row that an end of @filter's range cuts through, or 0.
 * Such a row is picked or left out whole, by its last time. */
uint64_t pt_filter_longest_cut(const struct pt_filter *filter, const struct pt_profile *profile);

/* Queries give an array of these per row, indexed by metric. A derived metric has no sum, and
 * its samples are those that one operand took while another was not being sampled. */
struct pt_cell {
    uint64_t sum;
    uint64_t samples;
};

static inline void pt_cells_add(struct pt_cell *sums, const struct pt_cell *cells, uint32_t width)
{
    for (uint32_t metric = 0; metric < width; metric++) {
        sums[metric].sum += cells[metric].sum;
        sums[metric].samples += cells[metric].samples;
    }
}

/* Also counts it under "samples", if it is of the first event. */
void pt_cells_add_sample(struct pt_cell *cells, const struct pt_profile *profile,
                         const struct pt_sample *sample);

static inline bool pt_cells_empty(const struct pt_cell *cells, uint32_t width)
{
    for (uint32_t metric = 0; metric < width; metric++) {
        if (cells[metric].samples || cells[metric].sum)
            return false;
    }
    return true;
}

/* A row's value for @metric, which is below the width of the query that made @cells. A derived
 * metric is computed here, and is NAN where it would mislead: see derived.h. */
double pt_metric_value(const struct pt_profile *profile, uint32_t metric,
                       const struct pt_cell *cells);
