/* The list of threads, which the Timeline shares. */
#pragma once

#include "tui/views/views.h"

/* Adds an entry for each thread that passes the filters and either has samples or is alive, with
 * its series in @trends, which has @buckets for each thread. */
void pt_threads_add(struct pt_page *page, const uint64_t *trends, uint32_t buckets);
