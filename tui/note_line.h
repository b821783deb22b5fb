/* The note at the foot of the screen. */
#pragma once

#include "tui/screen.h"

/* Draws the most urgent of the notes that apply, with the whole of its remedy, in the rows just
 * above @bottom. Returns how many it took. */
int pt_note_line_draw(struct pt_screen *screen, int bottom);
