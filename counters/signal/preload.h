/* Gets the signal engine into a command, or says why it cannot get in. */
#pragma once

#include "src/base/error.h"
#include "src/base/signal_protocol.h"

/* Adds to *environment, an array for g_strfreev(), what starts the engine in a command. */
struct pt_error *pt_signal_preload(const struct pt_signal_settings *settings, bool with_trampoline,
                                   const char *channel_address, char ***environment);

/* Why it cannot be used on @command, which is looked for on PATH; NULL if nothing speaks against
 * it, or if there is no such program. */
struct pt_error *pt_signal_check_command(const char *command, bool with_trampoline);

/* Why it is not in the process; NULL if that is not known. */
struct pt_error *pt_signal_check_process(uint32_t pid);
