#include "agents/lib/sums.h"

#include <glib.h>

struct sum {
    struct pt_agent_thread *thread;
    struct pt_agent_value value;
};

struct pt_sums {
    struct pt_agent_host *host;
    GHashTable *sums; /* a set */
};

static guint hash_sum(const void *key)
{
    const struct sum *sum = key;

    return ((sum->thread->tid * 8191 + sum->value.context) * 8191 + sum->value.datum) * 2 +
           sum->value.metric;
}

static gboolean is_same_sum(const void *left, const void *right)
{
    const struct sum *a = left;
    const struct sum *b = right;

    return a->thread == b->thread && a->value.metric == b->value.metric &&
           a->value.context == b->value.context && a->value.datum == b->value.datum;
}

struct pt_sums *pt_sums_create(struct pt_agent_host *host)
{
    struct pt_sums *sums = g_new(struct pt_sums, 1);

    *sums = (struct pt_sums){host, g_hash_table_new_full(hash_sum, is_same_sum, g_free, NULL)};
    return sums;
}

void pt_sums_destroy(struct pt_sums *sums)
{
    g_hash_table_unref(sums->sums);
    g_free(sums);
}

void pt_sums_add(struct pt_sums *sums, struct pt_agent_thread *thread,
                 const struct pt_agent_value *value)
{
    struct sum fresh = {thread, *value};
    struct sum *sum = g_hash_table_lookup(sums->sums, &fresh);

    if (!sum) {
        g_hash_table_add(sums->sums, g_memdup2(&fresh, sizeof(fresh)));
        return;
    }

    uint64_t start = MIN(sum->value.time - sum->value.length, value->time - value->length);
    sum->value.time = MAX(sum->value.time, value->time);
    sum->value.length = sum->value.time - start;
    sum->value.value += value->value;
}

static gboolean emit_sum(void *key, void *unused, void *user)
{
    struct pt_agent_host *host = user;
    const struct sum *sum = key;

    host->emit(host, sum->thread, &sum->value);
    return true;
}

void pt_sums_flush(struct pt_sums *sums)
{
    g_hash_table_foreach_remove(sums->sums, emit_sum, sums->host);
}
