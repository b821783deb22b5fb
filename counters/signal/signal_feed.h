/* prof-top's side of the signal engine. */
#pragma once

#include "src/base/feed.h"
#include "src/base/signal_protocol.h"

/* Makes the channel, and adds to *environment, an array for g_strfreev(), what starts the engine in
 * a command. It fills in the namespace of @settings itself. */
struct pt_error *pt_signal_feed_create(const struct pt_signal_settings *settings,
                                       bool with_trampoline, char ***environment,
                                       struct pt_feed **ret);
