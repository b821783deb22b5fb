/* What sampling can do here and what it cannot, found by trying. */
#pragma once

#include <glib.h>
#include <stdint.h>

enum pt_verdict {
    PT_VERDICT_OK,
    PT_VERDICT_LIMITED, /* sampling works, but gives less than it could */
    PT_VERDICT_FAILED,
};

struct pt_diagnosis {
    const char *name;
    enum pt_verdict verdict;
    char *finding; /* one line */
    char *remedy;  /* one line; may be NULL */
};

/* Checks this machine, and the @pid_count processes in @pids. Returns struct pt_diagnosis pointers,
 * which the array frees. Raises the soft limits on descriptors and locked memory, as sampling does.
 */
GPtrArray *pt_diagnose_sampling(const uint32_t *pids, size_t pid_count);
