/* What rules the trampoline out for a whole process. */
#pragma once

#include "src/base/signal_protocol.h"

/* PT_SIGNAL_PROBLEMS if nothing does. It takes the loader's lock. */
enum pt_signal_problem pt_trampoline_refusal(void);
