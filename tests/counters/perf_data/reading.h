/* Recording with perf, and reading a file to its end. Results belong to the current test. */
#pragma once

#include "counters/perf_data/perf_data.h"

struct tally {
    char *name;
    char *formula;
    uint64_t samples;
    uint64_t total;
};

struct reading {
    struct pt_sink sink;
    GPtrArray *tallies; /* of struct tally, by counter number; with gaps */
    GArray *samples;    /* of uint64_t: a digest of each, in the order of the file */
    GString *messages;  /* the notes, and the error if there was one */
    GString *facts;     /* "key=value" lines */
    GString *mappings;  /* "pid path build-id" lines */
    bool failed;
    uint64_t lost;
    uint64_t with_registers;
    uint64_t horizon;
    uint64_t late_events; /* that came before a horizon already given */
    uint64_t horizon_moves;
};

/* Records the workload with perf's @options, and returns the file. Skips where perf cannot. */
const char *perf_record(const char *options);
const char *perf_record_piped(const char *options);

/* What a shell command prints. Ends the test if it fails. */
const char *output_of(const char *command);

struct reading *read_file(const char *path);
struct reading *read_bytes(const void *bytes, size_t size);

/* The same for many files in one test: the caller destroys the result. */
struct reading *reading_create(const char *path);
void reading_destroy(struct reading *reading);

/* Ends the test if there is no counter @name. */
const struct tally *tally_of(const struct reading *reading, const char *name);
