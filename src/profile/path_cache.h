/* How the rest of this folder keeps the critical path up to date. */
#pragma once

#include "src/profile/critical_path.h"

/* One screen asks for the same path many times. Starts as zeros. */
struct pt_path_cache {
    struct pt_path_key {
        uint64_t from;
        uint64_t to;
        uint64_t followed;
        uint64_t end;
        uint64_t samples;
        uint64_t waits;
        uint64_t metrics;
    } key;               /* all that the path depends on */
    struct pt_path path; /* without pieces while there is none */
};

/* After ids or rows have changed in place. */
static inline void pt_path_forget(struct pt_path_cache *cache)
{
    g_clear_pointer(&cache->path.pieces, g_array_unref);
}

/* Visits the path as samples of its metric. Heeds the range, .followed, and @threads unless that is
 * NULL. */
void pt_path_scan(const struct pt_profile *profile, const struct pt_filter *filter,
                  const struct pt_thread_choice *threads, pt_rows_fn *visit, void *user);

/* Comes before samples or waits up to @time lose their times or threads. Adds the main thread's
 * path up to then to the folded waits, which the caller is to merge. False if there is no path. */
bool pt_path_settle(struct pt_profile *profile, uint64_t time);
