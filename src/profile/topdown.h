/* Top-down analysis of a row: its shares of the pipeline's slots, and what holds it back. */
#pragma once

#include "src/base/topdown_shares.h"
#include "src/profile/summary.h"

struct pt_topdown {
    double share[PT_TOPDOWN_SHARES]; /* NAN where it is blank, or the CPU does not give it */
    double coverage;                 /* as from pt_metric_coverage */
};

/* The metric `retiring`, if the first @width metrics hold all of level 1; else PT_NONE. */
uint32_t pt_topdown_find(const struct pt_profile *profile, uint32_t width);

/* Whether @metric is a share, or an event that serves only those. Tables leave these out. */
bool pt_topdown_owns(const struct pt_profile *profile, uint32_t metric);

/* Whether its events are still being sampled. */
bool pt_topdown_is_running(const struct pt_profile *profile);

/* Each fills in *topdown, and returns pt_topdown_is_known. For the last, @values is by metric. */
bool pt_topdown_of_row(const struct pt_profile *profile, const struct pt_cell *cells,
                       uint32_t width, struct pt_topdown *topdown);
bool pt_topdown_of_total(const struct pt_profile *profile, const struct pt_quality *quality,
                         const struct pt_cell *whole, uint32_t width, struct pt_topdown *topdown);
bool pt_topdown_of_values(const struct pt_profile *profile, const double *values,
                          struct pt_topdown *topdown);

/* Whether all of level 1 is. The functions below need that. */
bool pt_topdown_is_known(const struct pt_topdown *topdown);

/* A few words on why it is not known in @cells. The caller frees them. */
char *pt_topdown_why_blank(const struct pt_profile *profile, const struct pt_cell *cells);

struct pt_bottleneck {
    enum pt_topdown_share share; /* PT_TOPDOWN_RETIRING if there is none */
    const char *words;
    const char *next; /* the events to look at, as -e takes them */
};

struct pt_bottleneck pt_topdown_bottleneck(const struct pt_topdown *topdown);

/* Names the bottleneck and the next events. The caller frees it. */
char *pt_topdown_sentence(const struct pt_topdown *topdown);

/* The share of level 1 that has @cell in a stacked bar of @cells. */
enum pt_topdown_share pt_topdown_share_at(const struct pt_topdown *topdown, int cell, int cells);
