/* The actions that reach beyond the screen: to the clock, the recorder, the sampler, the mouse. */
#pragma once

#include "tui/screen.h"

/* Does nothing for any other action. */
void pt_control_actions_handle(struct pt_screen *screen, enum pt_action action);
