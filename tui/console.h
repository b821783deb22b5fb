/* The terminal itself: taking it over, waiting for input, and giving it back on every way out. */
#pragma once

#include <curses.h>
#include <stdint.h>

#include "src/base/error.h"

#define PT_KEY_ESCAPE 27
#define PT_KEY_CONTROL(letter) ((letter)&0x1f)

enum pt_input_kind {
    PT_INPUT_NONE, /* the deadline came */
    PT_INPUT_KEY,
    PT_INPUT_PRESS, /* of the mouse's first button */
    PT_INPUT_RELEASE,
    PT_INPUT_WHEEL,
    PT_INPUT_RESIZE,
    PT_INPUT_END, /* a fatal signal, or a hang-up */
};

struct pt_input {
    enum pt_input_kind kind;
    int code; /* a byte or curses key; rows to scroll; or the signal */
    int x;
    int y;
};

/* One console at a time, used by the thread that opened it. */
struct pt_error *pt_console_open(void);
void pt_console_close(void);

/* Shows what has been drawn, then waits for input until @deadline, which may be PT_TIME_END. */
struct pt_input pt_console_wait(uint64_t deadline);

/* Without the mouse, the terminal selects text as usual. Returns whether it is now in use. */
bool pt_console_toggle_mouse(void);
