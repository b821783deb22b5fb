/* The known answers of Locks.java. */
#pragma once

#include "tests/agents/hotspot/java.h"

/* Runs @java, a command with its flags, attaches once the scenes are under way, and checks them. */
void check_lock_scenes(const char *const *java, const struct child_options *options);
