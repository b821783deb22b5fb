/* Running programs from a test. All that these functions return belongs to the current test:
 * when it ends, children are killed and scratch files removed. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <sys/types.h>

#define ARGV(...) ((const char *const[]){__VA_ARGS__, NULL})

/* Polls until @condition holds, and ends the test as failed if it has not within a minute. */
#define WAIT_UNTIL(condition)                                                                      \
    for (gint64 deadline_ = g_get_monotonic_time() + 60 * G_TIME_SPAN_SECOND; !(condition);        \
         g_usleep(5000))                                                                           \
    REQUIRE_THAT(g_get_monotonic_time() < deadline_, "gave up waiting for %s", #condition)

const char *text(const char *format, ...) G_GNUC_PRINTF(1, 2);
const char *file_text(const char *path); /* "" if there is no such file */

const char *built(const char *relative_path);       /* in the build folder */
const char *source_file(const char *relative_path); /* in the project's folder */
const char *scratch(const char *name);              /* in a fresh folder that anyone may write to */

/* Copies @path into the scratch folder, where an unprivileged child can reach it. */
const char *staged(const char *path);

/* The path of a program on PATH; skips the test if there is none. */
const char *needed_program(const char *name);
void need_root(void); /* or else skips the test */

struct child_options {
    bool unprivileged;      /* when the tests run as root, run as nobody */
    const char *const *env; /* NAME=VALUE to set, or NAME to unset */
    void (*setup)(void);    /* runs in the child, before it drops privileges and execs */
};

/* Runs in the scratch folder and in a process group of its own, with its output going to files. */
struct child {
    pid_t pid;
    int input;  /* the write end of its stdin */
    int status; /* once it has ended: as a shell gives it */
    bool ended;
    bool is_prof_top; /* if so, its crash fails the test */
    const char *stdout_path;
    const char *stderr_path;
};

struct child *child_start(const char *const *argv,
                          const struct child_options *options /* or NULL */);
void child_send(struct child *child, const char *input);
void child_await_output(struct child *child, const char *part); /* on stdout or stderr */
bool child_has_ended(struct child *child);
int child_wait(struct child *child); /* closes its stdin first, and returns the status */
const char *child_stdout(const struct child *child);
const char *child_stderr(const struct child *child);

/* Starts a child and waits for its end. */
struct child *child_run(const char *const *argv, const struct child_options *options);
