/* The differential flame graph of two profiles. */
#pragma once

#include "src/report/matching.h"

/* Writes an svg element. @metrics has each side's id of the metric. */
void pt_diff_flame_write(const struct pt_diff_side *const sides[PT_SIDES],
                         const uint32_t metrics[PT_SIDES], FILE *out);

/* Writes a page with that graph above @report, the comparison as text. */
void pt_diff_page_write(const struct pt_diff_side *const sides[PT_SIDES],
                        const uint32_t metrics[PT_SIDES], const char *report, FILE *out);
