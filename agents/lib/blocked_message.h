/* For listen(): messages that carry the stack of a blocked thread. */
#pragma once

#include "src/base/agent.h"
#include "src/os/blocked_thread.h"

/* Posts @message, with the stack of its thread if that is blocked now: in the @expected call,
 * unless that is NULL. Returns whether it has the stack. */
bool pt_post_with_blocked_stack(struct pt_agent_outbox *outbox, struct pt_agent_message message,
                                const struct pt_blocked_call *expected);
