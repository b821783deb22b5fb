/* Names locks, up to a limit, since a program may make new ones for ever. */
#pragma once

#include "src/base/agent.h"

#define PT_MAX_NAMED_LOCKS 100000

struct pt_lock_names;

/* @host must outlast it. */
struct pt_lock_names *pt_lock_names_create(struct pt_agent_host *host);
void pt_lock_names_destroy(struct pt_lock_names *names);

/* Past the limit, an address that has not been named before gets 0, and a warning is given. */
pt_agent_datum_id pt_lock_names_intern(struct pt_lock_names *names,
                                       const struct pt_agent_process *process, uint64_t address,
                                       const char *kind);
