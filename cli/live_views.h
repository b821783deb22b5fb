/* The two ways to watch a live run. Each starts it, shows it until it ends, and closes it. */
#pragma once

#include "cli/commands.h"

pt_command_fn pt_watch_on_screen, pt_watch_in_batch;
