/* What a launched Ruby is told, and the gate at which it waits until its probes are attached. */
#pragma once

#include <glib.h>

#include "src/base/agent.h"

/* Within start(): has each Ruby load extension/prelude.rb. If false, the user has been told why. */
bool pt_ruby_add_prelude(struct pt_agent_host *host);

struct pt_ruby_start_gate;

/* Within start(). NULL, and the user told, if it cannot be had. */
struct pt_ruby_start_gate *pt_ruby_start_gate_create(struct pt_agent_host *host);
void pt_ruby_start_gate_destroy(struct pt_ruby_start_gate *gate); /* lets all go. NULL is fine */

/* Lets go each process that had knocked by @time, after calling @admit for it. */
void pt_ruby_start_gate_answer(struct pt_ruby_start_gate *gate, uint64_t time,
                               void (*admit)(void *user, uint32_t pid), void *user);
