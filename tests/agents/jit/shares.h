/* What the tests of this folder share. Results belong to the current test. */
#pragma once

#include "tests/support/folded.h"

#define RECORDING "out.prof"
#define UNPRIVILEGED (&(struct child_options){.unprivileged = true})

/* Checks that the stacks that match @pattern hold that percentage of @folded, within 5 points. */
#define CHECK_SHARE(folded, pattern, percent)                                                      \
    CHECK_THAT(fabs(folded_percent(folded, pattern) - (percent)) <= 5, "%s is not %g%% of:\n%s",   \
               pattern, (double)(percent), folded)

#define CHECK_MATCHES(report, pattern)                                                             \
    CHECK_THAT(g_regex_match_simple(pattern, report, G_REGEX_MULTILINE, 0), "no %s in:\n%s",       \
               pattern, report)

/* A copy of the toy JIT that an unprivileged child can run. */
const char *toy(void);

/* Records into RECORDING, without privileges. @arguments are options, and then the command. */
struct child *record(const char *const *arguments, const char *const *environment);

const char *flat_report(void);
const char *annotation_of(const char *function);

/* The path of that process's perf map, which is removed when the test ends. */
const char *map_of(pid_t pid);
