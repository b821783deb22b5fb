/* What asks prof-top to end: a signal, or the duration. Until then it waits for its readers, as any
 * program does. From then on it gives up on one that takes nothing. */
#pragma once

#include <signal.h>
#include <stdbool.h>

#include "src/base/clock.h"

/* Blocks the signals that ask for the end, and SIGCHLD, and returns their set. They stay blocked,
 * so that a second Ctrl-C cannot cut a recording's end off. */
sigset_t pt_ending_block_signals(void);

void pt_ending_set_deadline(uint64_t time);

/* Notes that @ending_signal came, unless it is 0, and gives the exit status. Ctrl-C is an ordinary
 * way to finish, and other signals give the status that a shell would. */
int pt_ending_take_signal(int ending_signal);

/* From any thread. */
bool pt_ending_is_due(void);

/* Waits for the spool of stdout or stderr. Returns false if it gave up. */
bool pt_ending_await_output(int fd);
