/* Whether a metric's total grew by too much between two profiles. */
#pragma once

#include "src/report/diff.h"

/* @metric is as in struct pt_diff_options. The caller frees *verdict, a sentence. */
struct pt_error *pt_gate_check(const struct pt_diff_side *before, const struct pt_diff_side *after,
                               const char *metric, double percent, bool *fails, char **verdict);
