/* The ids by which agents know contexts, which outlast the renumberings of a bounded profile. */
#pragma once

#include "src/base/agent.h"
#include "src/profile/bounds.h"

struct pt_context_ids;

/* Borrows @profile, and takes its lock where need be. Without @renumbered, nothing is kept. */
struct pt_context_ids *pt_context_ids_create(struct pt_profile *profile, bool renumbered);
void pt_context_ids_destroy(struct pt_context_ids *ids);

/* An id that stays exact for good. A live view that records nothing has only so many of them. */
pt_agent_context_id pt_context_ids_keep(struct pt_context_ids *ids, uint32_t context);

/* An id for a sample of @thread. It stays exact while that is the thread's latest, and in any case
 * through four renumberings. Once it is used after one, it stays so for good. */
pt_agent_context_id pt_context_ids_lend(struct pt_context_ids *ids, const void *thread,
                                        uint32_t context);
void pt_context_ids_thread_gone(struct pt_context_ids *ids, const void *thread);

/* The profile's context. For an id that was never given, it may be past the table's end. */
uint32_t pt_context_ids_find(struct pt_context_ids *ids, pt_agent_context_id id);

/* Takes over what pt_profile_compact returned. */
void pt_context_ids_renumber(struct pt_context_ids *ids, struct pt_renumbering *renumbering);
