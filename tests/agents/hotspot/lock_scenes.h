/* The known answers of Locks.java. */
#pragma once

#include "tests/agents/hotspot/java.h"

/* Runs @java, a command with its flags, attaches once the scenes are under way, and checks them. */
void check_lock_scenes(const char *const *java, const struct child_options *options);

/* Only the scenes in which no lock changes hands, so that neither chance nor load plays a part. */
void check_still_lock_scenes(const char *const *java);
