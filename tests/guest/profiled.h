/* Runs prof-top on the split workload, and reads its reports. Results belong to the current test.
 */
#pragma once

#include <jansson.h>

#include "tests/support/check.h"
#include "tests/support/process.h"

/* Whether this is the emulated guest, whose counts are exact and whose settings are ours. */
bool in_guest(void);

/* Skips the test where cycles cannot be sampled; in the guest, fails it. */
void need_pmu(void);

/* The workload's argument for about @seconds of work. */
const char *turns_for(double seconds);

/* Runs `prof-top FIRST... SECOND...`, whatever comes of it. */
struct child *prof_top(const char *const *first, const char *const *second, bool unprivileged);

/* Records `split TURNS THREADS` with @options, which may be NULL, and returns the JSON report. */
json_t *record_split(const char *const *options, const char *turns, int threads);

/* The latest recording again, in another format. */
const char *report_as(const char *format);

/* The member of the array report[@list] that is called @name; ends the test if there is none. */
json_t *entry_named(json_t *report, const char *list, const char *name);

double function_total(json_t *report, const char *function, const char *metric);
double metric_member(json_t *report, const char *metric, const char *member);

/* Checks that heavy() has 75% of the work in @metric, within one point; on a real CPU, three. */
void check_split(json_t *report, const char *metric);

/* What PAPI counts for @preset over the same work. Skips the test where PAPI cannot. */
double papi_count(const char *turns, const char *preset);
