/* Level 2: stacks at blocking and lock blame, from outside. See docs/locks-attached.md. */
#pragma once

#include "agents/pthread/level.h"

extern const struct pt_pthread_level pt_futex_level;
