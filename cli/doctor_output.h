/* The lines that doctor prints. */
#pragma once

#include "counters/perf/doctor_checks.h"

void pt_print_finding(enum pt_verdict verdict, const char *name, const char *text);

/* A further line of the finding before. */
void pt_print_detail(const char *format, ...) G_GNUC_PRINTF(1, 2);
