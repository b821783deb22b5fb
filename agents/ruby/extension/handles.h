/* The methods that samples have seen. Each is kept alive and in place, so that its address can
 * stand for it, and is described to prof-top once. */
#pragma once

#include "agents/ruby/extension/api.h"
#include "agents/runtime/channel.h"

void pt_handles_init(void);

/* Async-signal-safe. False if there is no room. */
bool pt_handles_keep(ruby_value handle);

/* Sends the labels that are new, dated @time. It allocates Ruby objects. */
void pt_handles_describe(const struct pt_channel *channel, uint64_t time);
