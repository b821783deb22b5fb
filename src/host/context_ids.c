/* A bounded profile renumbers its contexts now and then. An agent's id therefore also holds how
 * often that had happened, and is brought up to date when it is used. */
#include "src/host/hosted_agent.h"

pt_agent_context_id pt_host_show_context(const struct pt_host *host, uint32_t context)
{
    return context == PT_CONTEXT_ROOT ? 0 : (uint64_t)host->era << 32 | context;
}

void pt_host_begin_era(struct pt_host *host, struct pt_renumbering *renumbering)
{
    struct pt_renumbering **slot = &host->renumberings[host->era++ % PT_KEPT_RENUMBERINGS];

    g_free(*slot);
    *slot = renumbering;
    host->row_counts[PT_TABLE_CONTEXTS] = 0;
}

bool pt_hosted_take_context(struct pt_hosted_agent *hosted, pt_agent_context_id id,
                            uint32_t *context)
{
    const struct pt_host *host = hosted->host;
    struct pt_profile *profile = host->target->profile;
    uint32_t era = id ? id >> 32 : host->era;
    bool folded = era < host->era && host->era - era > PT_KEPT_RENUMBERINGS;

    *context = era > host->era ? PT_NONE : folded ? PT_CONTEXT_ROOT : (uint32_t)id;
    for (; *context && era + 1 < host->era; era++)
        *context = pt_renumber(host->renumberings[era % PT_KEPT_RENUMBERINGS], *context, &folded);
    if (*context && era < host->era) {
        pt_profile_lock(profile);
        *context = pt_profile_restore_context(
            profile, host->renumberings[era % PT_KEPT_RENUMBERINGS], *context);
        pt_profile_unlock(profile);
    }
    if (!pt_hosted_has_row(hosted, PT_TABLE_CONTEXTS, *context))
        return false;
    if (folded) {
        pt_profile_lock(profile);
        *context = pt_profile_folded_context(profile, *context);
        pt_profile_unlock(profile);
    }
    return true;
}
