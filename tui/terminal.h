/* Stands between curses and the terminal. Curses would wait for ever on a terminal that takes no
 * output, so it writes to a pipe that is emptied into stdout's spool, and the line modes are set
 * here. */
#pragma once

#include <stdbool.h>
#include <stdio.h>

/* The stream for curses, which lasts until pt_terminal_close. NULL, with errno, on failure. */
FILE *pt_terminal_open(void);

/* Passes keys on one by one, without echo, and output as it is. */
void pt_terminal_take(void);

/* Gives what curses wrote a moment to get out, and restores the modes. */
void pt_terminal_give_back(void);
void pt_terminal_close(void); /* gives it back too */

/* For a signal handler: writes @reset_sequence if the terminal takes it, and restores the modes. */
void pt_terminal_abandon(const char *reset_sequence);

/* Whether so much output waits that no more should be made. */
bool pt_terminal_is_behind(void);
