/* Keeps a crash in somebody else's agent from ending the run. */
#pragma once

#include "src/base/agent.h"

/* An agent that does what @loaded does, and fails if that one crashes in its own code. A crash
 * within a service or a library may leave locks held, so it still ends the program. The result
 * lasts as long as the program. The version must be one that there has been. */
const struct pt_agent *pt_crash_guard_wrap(const struct pt_agent *loaded);
