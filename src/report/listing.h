/* The functions of one part of a report, ranked, and the calls between them. */
#pragma once

#include "src/profile/rows.h"
#include "src/report/writer.h"

struct pt_listing {
    struct pt_filter filter;
    struct pt_tree *tree;
    const struct pt_cell *whole; /* the sums over all samples */
    /* Has a row for PT_FUNCTION_ROOT where some samples have no stack. */
    struct pt_rows functions;
    struct pt_rows *queried;
};

typedef struct pt_listing pt_listing;

struct pt_listing *pt_listing_create(const struct pt_report *report, const struct pt_filter *filter,
                                     bool by_total);
void pt_listing_destroy(struct pt_listing *listing);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(pt_listing, pt_listing_destroy)

/* Whether the report ranks by the elapsed time of exact calls. Its tables then leave out the rows
 * that only a counter's samples saw, for which pt_report_lists() is false. */
bool pt_report_is_exact(const struct pt_report *report);
bool pt_report_lists(const struct pt_report *report, const struct pt_row *row);

/* Drops the rows of the functions that were not chosen, or are not listed. */
void pt_listing_narrow(struct pt_listing *listing, const struct pt_report *report);

/* Adds an empty row for each chosen function that has branch records, and no row yet. */
void pt_listing_add_branching(struct pt_listing *listing, const struct pt_report *report);

/* Both arrays are by function id, and each of their tables is ranked by total. */
struct pt_calls {
    struct pt_rows *callers;
    struct pt_rows *callees;
    struct pt_row *storage;
    struct pt_rows *edges;
};

typedef struct pt_calls pt_calls;

struct pt_calls *pt_calls_create(const struct pt_report *report, const struct pt_tree *tree);
void pt_calls_destroy(struct pt_calls *calls);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(pt_calls, pt_calls_destroy)

static inline bool pt_report_is_split(const struct pt_report *report)
{
    return report->options->per_thread || report->options->per_program;
}

/* Calls @visit once, with the report's filter and no thread; or, in a report that is split per
 * thread or program, for each one that has samples, busiest first. */
typedef void pt_part_fn(const struct pt_report *report, const struct pt_filter *filter,
                        const struct pt_row *thread, void *user);
void pt_report_each_part(const struct pt_report *report, pt_part_fn *visit, void *user);

/* The name of the thread or program that a visit is for. The caller frees it. */
char *pt_part_label(const struct pt_report *report, const struct pt_row *part);
