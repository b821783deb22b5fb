#include "agents/lib/locks/blame_weights.h"

/* What the latest holders' weights leave over goes to earlier ones in this many pieces. */
#define PIECES 16
#define SMALLEST_SHARE (1.0 / 4096)

struct weighted_stack {
    uint32_t tid; /* these two are its key */
    pt_agent_context_id context;
    uint64_t waited;
    double fresh;  /* its weight as a holder since blame was last shared out */
    double recent; /* the same from before, fading */
};

struct pt_blame_weights {
    GHashTable *stacks;
    double unblamed;
    double fresh; /* these two are sums over the stacks */
    double recent;
};

static guint hash_stack(const void *key)
{
    const struct weighted_stack *stack = key;

    return stack->tid * 8191 + (guint)stack->context;
}

static gboolean is_same_stack(const void *left, const void *right)
{
    const struct weighted_stack *a = left;
    const struct weighted_stack *b = right;

    return a->tid == b->tid && a->context == b->context;
}

struct pt_blame_weights *pt_blame_weights_create(void)
{
    struct pt_blame_weights *weights = g_new0(struct pt_blame_weights, 1);

    weights->stacks = g_hash_table_new_full(hash_stack, is_same_stack, g_free, NULL);
    return weights;
}

void pt_blame_weights_destroy(struct pt_blame_weights *weights)
{
    g_hash_table_unref(weights->stacks);
    g_free(weights);
}

static struct weighted_stack *stack_of(struct pt_blame_weights *weights, uint32_t tid,
                                       pt_agent_context_id context)
{
    struct weighted_stack key = {.tid = tid, .context = context};
    struct weighted_stack *stack = g_hash_table_lookup(weights->stacks, &key);

    if (!stack) {
        stack = g_memdup2(&key, sizeof(key));
        g_hash_table_add(weights->stacks, stack);
    }
    return stack;
}

void pt_blame_weights_add_wait(struct pt_blame_weights *weights, uint32_t tid,
                               pt_agent_context_id context, uint64_t length)
{
    stack_of(weights, tid, context)->waited += length;
    weights->unblamed += (double)length;
}

static void add_weight(struct pt_blame_weights *weights, uint32_t tid, pt_agent_context_id context,
                       double weight)
{
    stack_of(weights, context ? tid : 0, context)->fresh += weight;
    weights->fresh += weight;
}

void pt_blame_weights_add_hold(struct pt_blame_weights *weights, uint32_t tid, const GArray *spans,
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
        add_weight(weights, tid, all[i].context, (double)waited * all[i].weight / whole);
    if ((!tid || !period) && seen < (double)length)
        add_weight(weights, 0, 0, (double)waited * (1 - seen / (double)length));
}

static void add_charge(GArray *charges, bool blame, const struct weighted_stack *stack,
                       double amount)
{
    struct pt_lock_charge charge = {blame, stack->tid, stack->context, (uint64_t)(amount + 0.5)};

    if (charge.amount)
        g_array_append_val(charges, charge);
}

bool pt_blame_weights_share_out(struct pt_blame_weights *weights, uint64_t unfinished, bool last,
                                GArray *charges)
{
    double due = MAX(weights->unblamed - (double)unfinished, 0);
    double fading = weights->fresh > 0 ? 0.5 : 1;
    double recent = weights->recent * fading + weights->fresh;
    double direct = MIN(due, weights->fresh);
    double piece = (due - direct) / PIECES;
    double progress = g_random_double(); /* in pieces */
    GHashTableIter all;
    struct weighted_stack *stack;

    weights->recent = 0;
    g_hash_table_iter_init(&all, weights->stacks);
    while (g_hash_table_iter_next(&all, (void **)&stack, NULL)) {
        stack->recent = stack->recent * fading + stack->fresh;
        add_charge(charges, false, stack, (double)stack->waited);
        if (stack->recent > 0) {
            progress += PIECES * stack->recent / recent;

            int pieces = (int)progress;
            progress -= pieces;
            add_charge(charges, true, stack,
                       pieces * piece + (direct > 0 ? direct * stack->fresh / weights->fresh : 0));
        }
        stack->waited = 0;
        stack->fresh = 0;
        if (stack->recent > recent * SMALLEST_SHARE)
            weights->recent += stack->recent;
        else
            g_hash_table_iter_remove(&all);
    }
    weights->fresh = 0;
    if (recent <= 0 && !last)
        return due > 0;
    if (recent <= 0)
        add_charge(charges, true, &(struct weighted_stack){0}, due);
    weights->unblamed -= due;
    return false;
}
