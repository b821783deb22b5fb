/* Turns the signal engine's records into events. It trusts nothing in them. */
#pragma once

#include "src/base/agent.h"
#include "src/base/signal_protocol.h"
#include "src/base/source.h"

/* Emits what @message says, whose bytes are 8-byte aligned and no longer the target's to change.
 * False if it is malformed. */
bool pt_signal_decode(const struct pt_signal_settings *settings,
                      const struct pt_agent_message *message, struct pt_sink *sink);
