/* Launches programs under the signal engine. Results belong to the current test. */
#pragma once

#include "tests/support/confine.h"
#include "tests/support/folded.h"

#define RECORDING "out.prof"
#define AT_EVERY_FAULT "--return-counts", "-e", "page-faults", "-c", "1"

/* Starts `record @options -- @command`. With unprivileged @how, @command must have been staged. */
struct child *start_recording(const char *const *options, const char *const *command,
                              const struct child_options *how /* or NULL */);

/* Also waits, and ends the test unless the status is @status. */
struct child *record_command(const char *const *options, const char *const *command,
                             const struct child_options *how, int status);

/* Checks that @command prints something, and the same when it is recorded. */
struct child *check_undisturbed(const char *const *options, const char *const *command);
