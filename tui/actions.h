/* What keys and clicks do, unless the view in sight takes them itself. */
#pragma once

#include "tui/screen.h"

void pt_actions_handle(struct pt_screen *screen, struct pt_input input);
