/*
 * Takes a launched command's output, and keeps the latest of it in a fixed amount of memory.
 *
 * The command writes to a pipe, and must neither block nor get SIGPIPE, whatever becomes of us. So
 * the reader is a process of its own, which goes on while we are stopped. It ends with us, and a
 * waiting `cat` then discards the output until the last writer has gone.
 */
#pragma once

#include "src/base/error.h"

struct pt_output_capture;

/* Call it from the main thread. *fd, which the caller closes, is for the command. */
struct pt_error *pt_output_capture_create(struct pt_output_capture **ret, int *fd);
void pt_output_capture_destroy(struct pt_output_capture *capture); /* NULL is fine */

char *pt_output_capture_latest(const struct pt_output_capture *capture); /* the caller frees it */
