/* What a text report says of a profile of many processes. */
#pragma once

#include "src/profile/rows.h"
#include "src/report/writer.h"

/* The busiest programs among @threads with their shares of the first event, such as "cc1 80%, as
 * 12%"; or NULL where all is of the first process's program. The caller frees it. */
char *pt_programs_summary(const struct pt_profile *profile, const struct pt_rows *threads);

/* A table of the programs, under each its processes, and under each of those its threads. */
void pt_programs_write(const struct pt_report *report);
