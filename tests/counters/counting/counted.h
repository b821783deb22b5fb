/* Runs stat, and reads its JSON. Results belong to the current test. */
#pragma once

#include <jansson.h>

#include "tests/support/check.h"
#include "tests/support/process.h"

#define COUNTS_FILE "counts.json"

/* Copies that an unprivileged child can run. */
const char *stat_program(void);
const char *counted_workload(void);

/* A breakpoint called "writes", on the variable that the workload writes to. */
const char *watched_writes(void);

/* `stat -o COUNTS_FILE`, and then @arguments. */
const char *const *stat_arguments(const char *const *arguments);
struct child *stat_start(const char *const *arguments, const struct child_options *options);

/* Waits for @stat, and ends the test unless it exits with @status. */
json_t *counts_after(struct child *stat, int status);
json_t *counts_of(const char *const *arguments, const struct child_options *options);

/* The entry called @name in the array object[@list], or NULL. */
json_t *count_entry(const json_t *object, const char *list, const char *name);

/* These end the test if there is no such metric or thread. A null is NAN, and true is 1. */
double count_figure(const json_t *counts, const char *metric, const char *key);
double count_total(const json_t *counts, const char *metric);
double thread_total(const json_t *counts, const char *thread, const char *metric);

/* A line each, as "LEVEL: TEXT". */
const char *count_notes(const json_t *counts);

#define CHECK_NO_WARNING(counts)                                                                   \
    CHECK_THAT(!strstr(count_notes(counts), "warning: "), "%s", count_notes(counts))
