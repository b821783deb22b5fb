/* Tells the user when a key has changed nothing on the screen. */
#pragma once

#include "tui/screen.h"

/* Call after each drawing, before the message is drawn. */
void pt_idle_key_notice(struct pt_screen *screen);
