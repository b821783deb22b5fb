/* A command of the user's, held before its exec until sampling is ready. We never signal it. */
#pragma once

#include <stdint.h>

#include "src/base/error.h"

struct pt_launch;

/* Forks. Every command gets the signals and limits that we had at the first call, so make that
 * before a signal is blocked or a limit raised. With @capture, the command reads
 * /dev/null and writes to a pt_output_capture. */
struct pt_error *pt_launch_create(char *const *argv, char *const *environment, bool capture,
                                  struct pt_launch **ret);

/* A command that was not released never runs. One that was runs on. NULL is fine. */
void pt_launch_destroy(struct pt_launch *launch);

uint32_t pt_launch_pid(const struct pt_launch *launch);

/* Lets it exec, and fails if that does. */
struct pt_error *pt_launch_release(struct pt_launch *launch);

struct pt_launch_end {
    bool ended;
    int signal;         /* that killed it, or 0 */
    int status;         /* as a shell gives it */
    uint64_t user_time; /* these two with the descendants that it waited for */
    uint64_t system_time;
};

/* Whether and how it has ended. It stays a zombie, so that its CPU time can still be read. */
struct pt_launch_end pt_launch_poll(const struct pt_launch *launch);

/* NULL unless its output is captured. */
const struct pt_output_capture *pt_launch_capture(const struct pt_launch *launch);
