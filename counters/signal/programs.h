/* Which programs the signal engine can get into. */
#pragma once

#include <stdint.h>

#include "src/base/error.h"

/* Why it cannot be used on @command, which is looked for on PATH; NULL if nothing speaks against
 * it, or if there is no such program. */
struct pt_error *pt_signal_check_command(const char *command, bool with_trampoline);

/* Why it is not in the process; NULL if that is not known. */
struct pt_error *pt_signal_check_process(uint32_t pid);
