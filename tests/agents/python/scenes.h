/* Runs scenes.py under prof-top. Results belong to the current test. */
#pragma once

#include "tests/support/folded.h"

#define DEBIAN_PYTHON "/usr/bin/python3"
#define TOUR_ROUNDS 5
#define RECORDING "out.prof"
#define MAYBE_APPROXIMATE "^(\\[approximate\\];)?"

extern const struct child_options unprivileged;

void need_bpf(void); /* or else skips the test */

/* The command that runs a Python: "debian", or a folder of build-runtimes. With @options that are
 * unprivileged, it is one that any user can run. */
const char *python_named(const char *name, const struct child_options *options);

/* @command is what comes before the script. The scene then waits in warm_up(). */
struct child *start_scene(const char *const *command, const char *scene, int number,
                          const struct child_options *options);

/* Records @targets, which ends with NULL. Once each has Python frames, they start their scenes. */
struct child *record_scenes(struct child *const *targets, const char *const *arguments,
                            const struct child_options *options);

/* All of that for one scene that ends by itself. Gives the target. */
struct child *play(const char *python, const char *scene, int number, const char *const *arguments,
                   const struct child_options *options);

/* Folded stacks without native frames, of one thread or with 0 of all. */
const char *python_stacks(const char *metric, pid_t tid);

/* The percentage of @function's @metric that its annotation has on the line with this @comment. */
double percent_on_line(const char *function, const char *metric, const char *comment, pid_t tid);

/* Fails, and shows them, if any of @stacks match. */
void check_none(const char *label, const char *stacks, const char *pattern);

/* These play the scene of their name in each of the Pythons, all at once, and check the result. */
void check_tours(const char *const *pythons, const struct child_options *options);
void check_tiny_calls(const char *const *pythons, const struct child_options *options);
void check_gil(const char *python, const struct child_options *options);
