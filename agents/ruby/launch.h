/* What a launched Ruby is told, and the door at which it waits until its probes are attached. */
#pragma once

#include <glib.h>

#include "src/base/agent.h"

/* Within start(): has each Ruby load inside/prelude.rb. If false, the user has been told why. */
bool pt_ruby_add_prelude(struct pt_agent_host *host);

struct pt_ruby_door;

/* Within start(). NULL, and the user told, if it cannot be had. */
struct pt_ruby_door *pt_ruby_door_create(struct pt_agent_host *host);
void pt_ruby_door_destroy(struct pt_ruby_door *door); /* lets all go. NULL is fine */

/* Lets go each process that had knocked by @time, after calling @admit for it. */
void pt_ruby_door_answer(struct pt_ruby_door *door, uint64_t time,
                         void (*admit)(void *user, uint32_t pid), void *user);
