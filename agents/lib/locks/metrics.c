#include "agents/lib/locks/metrics.h"

void pt_lock_metrics_init(struct pt_lock_metrics *metrics, struct pt_agent_host *host)
{
    static const struct pt_agent_frame unknown = {.name = "[unknown holder]"};

    metrics->host = host;
    metrics->wait = host->add_metric(host, "lock-wait", PT_AGENT_NANOSECONDS);
    metrics->blame = host->add_metric(host, "lock-blame", PT_AGENT_NANOSECONDS);
    metrics->unknown_holder = host->extend_context(host, 0, host->intern_frame(host, &unknown));
    metrics->named = g_hash_table_new(NULL, NULL);
}

void pt_lock_metrics_deinit(struct pt_lock_metrics *metrics)
{
    g_hash_table_unref(metrics->named);
}

pt_agent_datum_id pt_lock_metrics_name(struct pt_lock_metrics *metrics,
                                       const struct pt_agent_process *process, uint64_t address,
                                       const char *kind)
{
    static const char warning[] =
        "over " G_STRINGIFY(PT_MAX_NAMED_LOCKS) " locks were contended: "
                                                "further ones count by stack, but are not listed";
    struct pt_agent_host *host = metrics->host;
    void *key = GSIZE_TO_POINTER(address);

    if (g_hash_table_size(metrics->named) == PT_MAX_NAMED_LOCKS &&
        !g_hash_table_contains(metrics->named, key)) {
        host->note(host, true, warning, NULL);
        return 0;
    }
    g_hash_table_add(metrics->named, key);
    return host->intern_datum(host, process, address, kind);
}

void pt_lock_metrics_mark_estimate(struct pt_lock_metrics *metrics)
{
    struct pt_agent_host *host = metrics->host;

    /* Polls make estimates of both metrics, and then the fact says so already. */
    if (!metrics->is_marked && !*host->fact(host, "locks-estimated"))
        host->set_fact(host, "locks-estimated", "lock-blame");
    metrics->is_marked = true;
}
