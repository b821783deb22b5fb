/* What must hold for the scenes, however they were built. */
#pragma once

#include "tests/support/folded.h"

/* The go command of a release such as "1.26", or with NULL Debian's. */
const char *go_command(const char *version);

/* For a build, which with a cold cache on a busy machine takes more than the usual minute. */
void run_long(const char *const *command, const char *const *env);

/* The scenes as a program that anybody can run. @flags and @env may be NULL. */
const char *build_scenes(const char *version, const char *const *flags, const char *const *env);

/* Attaches, and records into out.prof until each of the @patterns has @count samples. */
const char *sample_scenes(const char *program, const char *scenes, bool unprivileged,
                          const char *const *patterns, double count);

enum c_code {
    WITHOUT_C,
    STRIPPED_C,
    NAMED_C,
};

void check_whole_stacks(const char *program, enum c_code c_code); /* needs root */
void check_without_privileges(const char *program);
void check_lock_waits(const char *program, bool unprivileged);
