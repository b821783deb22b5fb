/* Profiles phases.c as an unprivileged user. Results belong to the current test. */
#pragma once

#include "tests/support/folded.h"

struct outcome {
    const char *recording;
    const char *idleness; /* folded */
    double serial_time;   /* these two as the workload measured them, in nanoseconds */
    double waited_time;
};

/* Leaves @program, one of those built here, waiting for its go. @env may be NULL. */
struct child *start_phases(const char *program, const char *const *arguments,
                           const char *const *env);
struct outcome profile_to_the_end(struct child *target);

/* Both of the above. */
struct outcome profile_phases(const char *program, const char *const *arguments,
                              const char *const *env);

void check_serial_phase_is_blamed(struct outcome outcome);
