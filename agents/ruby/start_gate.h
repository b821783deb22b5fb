/* A socket at which a launched Ruby waits until its probes are attached. */
#pragma once

#include <glib.h>

#include "src/base/agent.h"

/* Within start(). NULL, and the user told, if it cannot be had. */
struct pt_ruby_start_gate *pt_ruby_start_gate_create(struct pt_agent_host *host);
void pt_ruby_start_gate_destroy(struct pt_ruby_start_gate *gate); /* lets all go */

/* Lets go each process that had arrived by @time, after calling @admit for it. */
void pt_ruby_start_gate_answer(struct pt_ruby_start_gate *gate, uint64_t time,
                               void (*admit)(void *user, uint32_t pid), void *user);
