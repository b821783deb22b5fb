#include "agents/lib/locks/blame_weights.h"

/* What the latest holders' weights leave over goes to earlier ones in this many pieces. */
#define PIECES 16
#define SMALLEST_SHARE (1.0 / 4096)

struct account {
    uint32_t tid; /* these two are its key */
    pt_agent_context_id context;
    uint64_t waited;
    double fresh;  /* its weight as a holder since the last settlement */
    double recent; /* the same from before, fading */
};

struct pt_blame_weights {
    GHashTable *accounts;
    double unblamed;
    double fresh; /* these two are sums over the accounts */
    double recent;
};

static guint hash_account(const void *key)
{
    const struct account *account = key;

    return account->tid * 8191 + (guint)account->context;
}

static gboolean is_same_account(const void *left, const void *right)
{
    const struct account *a = left;
    const struct account *b = right;

    return a->tid == b->tid && a->context == b->context;
}

struct pt_blame_weights *pt_blame_weights_create(void)
{
    struct pt_blame_weights *ledger = g_new0(struct pt_blame_weights, 1);

    ledger->accounts = g_hash_table_new_full(hash_account, is_same_account, g_free, NULL);
    return ledger;
}

void pt_blame_weights_destroy(struct pt_blame_weights *ledger)
{
    g_hash_table_unref(ledger->accounts);
    g_free(ledger);
}

static struct account *account_of(struct pt_blame_weights *ledger, uint32_t tid,
                                  pt_agent_context_id context)
{
    struct account key = {.tid = tid, .context = context};
    struct account *account = g_hash_table_lookup(ledger->accounts, &key);

    if (!account) {
        account = g_memdup2(&key, sizeof(key));
        g_hash_table_add(ledger->accounts, account);
    }
    return account;
}

void pt_blame_weights_add_wait(struct pt_blame_weights *ledger, uint32_t tid,
                               pt_agent_context_id context, uint64_t length)
{
    account_of(ledger, tid, context)->waited += length;
    ledger->unblamed += (double)length;
}

static void add_weight(struct pt_blame_weights *ledger, uint32_t tid, pt_agent_context_id context,
                       double weight)
{
    account_of(ledger, context ? tid : 0, context)->fresh += weight;
    ledger->fresh += weight;
}

void pt_blame_weights_add_hold(struct pt_blame_weights *ledger, uint32_t tid, const GArray *spans,
                               uint64_t length, uint64_t waited, uint64_t period)
{
    const struct pt_stack_span *all = (const struct pt_stack_span *)spans->data;
    double seen = 0;

    if (!length || !waited)
        return;
    for (uint32_t i = 0; i < spans->len; i++)
        seen += all[i].weight;

    /* A long hold has its due of samples, so what was seen of it stands for all of it. */
    double whole = period && length >= period ? seen : (double)length;
    for (uint32_t i = 0; whole > 0 && i < spans->len; i++)
        add_weight(ledger, tid, all[i].context, (double)waited * all[i].weight / whole);
    if ((!tid || !period) && seen < (double)length)
        add_weight(ledger, 0, 0, (double)waited * (1 - seen / (double)length));
}

static void enter(GArray *entries, bool blame, const struct account *account, double amount)
{
    struct pt_lock_charge entry = {blame, account->tid, account->context, (uint64_t)(amount + 0.5)};

    if (entry.amount)
        g_array_append_val(entries, entry);
}

bool pt_blame_weights_settle(struct pt_blame_weights *ledger, uint64_t unfinished, bool last,
                             GArray *entries)
{
    double due = MAX(ledger->unblamed - (double)unfinished, 0);
    double fading = ledger->fresh > 0 ? 0.5 : 1;
    double recent = ledger->recent * fading + ledger->fresh;
    double direct = MIN(due, ledger->fresh);
    double piece = (due - direct) / PIECES;
    double progress = g_random_double(); /* in pieces */
    GHashTableIter all;
    struct account *account;

    ledger->recent = 0;
    g_hash_table_iter_init(&all, ledger->accounts);
    while (g_hash_table_iter_next(&all, (void **)&account, NULL)) {
        account->recent = account->recent * fading + account->fresh;
        enter(entries, false, account, (double)account->waited);
        if (account->recent > 0) {
            progress += PIECES * account->recent / recent;

            int pieces = (int)progress;
            progress -= pieces;
            enter(entries, true, account,
                  pieces * piece + (direct > 0 ? direct * account->fresh / ledger->fresh : 0));
        }
        account->waited = 0;
        account->fresh = 0;
        if (account->recent > recent * SMALLEST_SHARE)
            ledger->recent += account->recent;
        else
            g_hash_table_iter_remove(&all);
    }
    ledger->fresh = 0;
    if (recent <= 0 && !last)
        return due > 0;
    if (recent <= 0)
        enter(entries, true, &(struct account){0}, due);
    ledger->unblamed -= due;
    return false;
}
