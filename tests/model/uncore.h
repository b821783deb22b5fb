/* PMUs outside the cores: power, with energy-pkg, and uncore_imc_0 and uncore_imc_1, with
 * cas_count_read. Nothing counts underneath. From one reading to the next, power advances by 2.5
 * Joules, and the memory controllers by 1 and by 2 MiB. */
#pragma once

#include <glib.h>
#include <linux/perf_event.h>
#include <stdbool.h>

/* Adds their files below the folder @devices to @files, which maps paths to contents. */
void model_uncore_add_files(GHashTable *files, const char *devices);

bool model_uncore_claims(const struct perf_event_attr *attr);

/* A descriptor, or -1 and errno. */
int model_uncore_open(const struct perf_event_attr *attr, int tid, int cpu);
