/* Writes to stdout and stderr from the background, so that a terminal or a pipe that takes nothing
 * holds up nobody. Each @fd is one of those two. What goes to one file keeps its order. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Copies @bytes. The caller keeps the backlog bounded. A regular file is written at once. */
void pt_spool_write(int fd, const void *bytes, size_t size);

size_t pt_spool_backlog(int fd); /* in bytes */

/* For how long there has been a backlog of which nothing was taken. */
uint64_t pt_spool_stall(int fd);

/* Waits up to @timeout nanoseconds for the backlog to go, and returns whether it has. */
bool pt_spool_await(int fd, uint64_t timeout);

/* The errno of the latest write that failed, and whose bytes were dropped; or 0. */
int pt_spool_failure(int fd);
