/* Runs a program in a real terminal: tmux, on a socket of its own. As in process.h, all that these
 * functions return belongs to the current test. Each wait ends the test, showing the screen, if
 * what it waits for does not come. */
#pragma once

#include "tests/support/check.h"
#include "tests/support/process.h"

struct terminal_options {
    int columns; /* 80 by 24 unless given */
    int rows;
    const char *const *env; /* NAME=VALUE; the locale is C.UTF-8, and TERM has 256 colours */
    bool unprivileged;
    void (*setup)(void); /* as a child's; the job inherits what it does */
};

struct terminal;

/* Starts @argv in the scratch folder, as a shell's foreground job. @options may be NULL. */
struct terminal *terminal_open(const char *const *argv, const struct terminal_options *options);
pid_t terminal_pid(struct terminal *terminal);

/* Presses keys by tmux's names for them: "q", "Enter", "Escape", "Down", "C-z". */
#define TERMINAL_PRESS(terminal, ...) terminal_press(terminal, ARGV(__VA_ARGS__))
void terminal_press(struct terminal *terminal, const char *const *keys);
void terminal_type(struct terminal *terminal, const char *characters);
/* Presses the mouse's first button at one column of row @y, and releases it at another. */
void terminal_drag(struct terminal *terminal, int y, int from_x, int to_x);
void terminal_resize(struct terminal *terminal, int columns, int rows);
void terminal_hang_up(struct terminal *terminal);

const char *terminal_screen(struct terminal *terminal);
const char *terminal_styled_screen(struct terminal *terminal); /* with SGR sequences */

/* These return the screen that met the condition. A pattern is a GRegex, with ^ and $ by line. */
const char *terminal_await(struct terminal *terminal, const char *part);
const char *terminal_await_gone(struct terminal *terminal, const char *part);
const char *terminal_await_pattern(struct terminal *terminal, const char *pattern);
const char *terminal_await_styled(struct terminal *terminal, const char *pattern);

/* For where the screen is too small to show any effect. */
void terminal_await_input_read(struct terminal *terminal);

/* Waits for the whole screen to equal the file at @path. With PT_UPDATE_SNAPSHOTS set, writes it.
 */
void terminal_await_snapshot(struct terminal *terminal, const char *path);

/* After Ctrl-Z: waits until the job has stopped, and lets it go on in the foreground. */
void terminal_await_stop(struct terminal *terminal);
void terminal_resume(struct terminal *terminal);

/* Returns the status, as a shell gives it. */
int terminal_await_exit(struct terminal *terminal);

/* Presses q, and checks for status 0 and a restored terminal. */
void terminal_quit(struct terminal *terminal);

/* Once the job has ended or stopped: checks the line modes, screen, cursor, keypad and mouse. */
void terminal_check_restored(struct terminal *terminal);
