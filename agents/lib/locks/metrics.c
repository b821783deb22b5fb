#include "agents/lib/locks/metrics.h"

#include <glib.h>

struct pt_lock_names {
    struct pt_agent_host *host;
    GHashTable *addresses;
};

struct pt_lock_names *pt_lock_names_create(struct pt_agent_host *host)
{
    struct pt_lock_names *names = g_new(struct pt_lock_names, 1);

    *names = (struct pt_lock_names){host, g_hash_table_new(NULL, NULL)};
    return names;
}

void pt_lock_names_destroy(struct pt_lock_names *names)
{
    g_hash_table_unref(names->addresses);
    g_free(names);
}

pt_agent_datum_id pt_lock_names_intern(struct pt_lock_names *names,
                                       const struct pt_agent_process *process, uint64_t address,
                                       const char *kind)
{
    static const char warning[] =
        "over " G_STRINGIFY(PT_MAX_NAMED_LOCKS) " locks were contended: "
                                                "further ones count by stack, but are not listed";
    struct pt_agent_host *host = names->host;
    void *key = GSIZE_TO_POINTER(address);

    if (g_hash_table_size(names->addresses) == PT_MAX_NAMED_LOCKS &&
        !g_hash_table_contains(names->addresses, key)) {
        host->note(host, true, warning, NULL);
        return 0;
    }
    g_hash_table_add(names->addresses, key);
    return host->intern_datum(host, process, address, kind);
}
