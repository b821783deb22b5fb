/* A source of events over the files that `perf record` writes: plain, piped and compressed. */
#pragma once

#include "src/base/source.h"

/* Whether @path is for pt_perf_data_open. It consumes nothing, so it claims "-" and every pipe. */
bool pt_perf_data_claims(const char *path);

/*
 * Opens @path, or stdin for "-". The caller destroys *source. Damage after the file's header is no
 * error: the source gives what comes before it, and a warning. Times are on perf's clock.
 */
struct pt_error *pt_perf_data_open(const char *path, struct pt_source **source);
