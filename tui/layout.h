/* Draws the whole screen into curses' memory: the page in sight, and all that surrounds it. */
#pragma once

#include "tui/screen.h"

void pt_layout_draw(struct pt_screen *screen);
