/* This machine's processes and their CPU use, from /proc. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

struct pt_running_process {
    uint32_t pid;
    bool ours; /* may be profiled without more privilege, as far as its owner tells */
    char *user;
    char *command; /* printable */
    uint32_t threads;
    uint64_t cpu_time;
    uint64_t read_at;
    double cpu; /* cores used since the reading before */
};

/* An array of struct pt_running_process, busiest first, without kernel threads and this process.
 * @earlier is the reading before, or NULL. The caller unrefs the result. */
GArray *pt_process_table_read(const GArray *earlier);
