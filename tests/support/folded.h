/* Asking the real program about a recording. Results belong to the current test. */
#pragma once

#include "tests/support/check.h"
#include "tests/support/process.h"

/* A copy of the program, with its agents, that an unprivileged child can run. */
const char *prof_top(void);

/* Runs it, and ends the test unless it succeeds. Gives its stdout. */
const char *prof_top_output(const char *const *arguments);

/* Starts `record -o @recording -p PID` with further @arguments, and waits until it samples. */
struct child *record_process(pid_t pid, const char *recording, const char *const *arguments,
                             const struct child_options *options);

/* The folded stacks of @metric, or of the first event if that is NULL. */
const char *folded_of(const char *recording, const char *metric);

/* The same for a recording that is being written; "" while there is nothing to read. */
const char *folded_so_far(const char *recording, const char *metric);

/* The sum over the stacks in which the GRegex @pattern finds a match, and its percentage of all. */
double folded_sum(const char *folded, const char *pattern);
double folded_percent(const char *folded, const char *pattern);

/* How many samples keep a share within @points percentage points of the truth, in all but one of
 * 100,000 runs. */
double samples_for_margin(double points);

/* Waits until a @recording that is being written holds @count samples that match @pattern. */
void await_samples(const char *recording, const char *pattern, double count);

/* Waits until its report by @metric matches @pattern, in which ^ and $ stand for a line's ends. */
void await_report(const char *recording, const char *metric, const char *pattern);

/* Interrupts a `record`, and ends the test unless that succeeds. */
void stop_recording(struct child *recorder);

/* The text of the member "deadlocks" of the JSON report; "" if there are none. */
const char *deadlocks_of(const char *recording);
