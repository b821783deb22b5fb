/* Prepares, between keys, the views that may be wanted next. */
#pragma once

#include "tui/screen.h"

/* Takes one step, if the profile is large and stands still. False once there is nothing to do. */
bool pt_work_ahead(struct pt_screen *screen);
