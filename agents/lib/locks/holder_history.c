#include "agents/lib/locks/holder_history.h"

#define MAX_SPANS 512

/* Either context survives in proportion to its weight, so shares stay right on average. */
static struct pt_stack_span merge(const struct pt_stack_span *first,
                                  const struct pt_stack_span *second)
{
    double weight = first->weight + second->weight;
    bool keep_first = g_random_double() * weight < first->weight;

    return (struct pt_stack_span){first->start, second->end, weight,
                                  keep_first ? first->context : second->context};
}

/* Merges neighbours in the older three quarters, up to a weight that is even among them. */
static void thin_out(GArray *spans)
{
    struct pt_stack_span *all = (struct pt_stack_span *)spans->data;
    uint32_t older = spans->len / 4 * 3;
    uint32_t kept = 1;
    double total = 0;

    for (uint32_t i = 0; i < older; i++)
        total += all[i].weight;
    for (uint32_t i = 1; i < older; i++) {
        if (all[kept - 1].weight + all[i].weight <= 4 * total / older)
            all[kept - 1] = merge(&all[kept - 1], &all[i]);
        else
            all[kept++] = all[i];
    }
    g_array_remove_range(spans, kept, older - kept);
}

void pt_holder_history_add(struct pt_holder_history *history, struct pt_stack_span span,
                           uint64_t keep_from)
{
    GArray *spans = history->spans = history->spans ?: g_array_new(false, false, sizeof(span));
    const struct pt_stack_span *all = (const struct pt_stack_span *)spans->data;
    uint32_t old = 0;

    while (old < spans->len && all[old].end < keep_from)
        history->forgotten_until = all[old++].end;
    if (old)
        g_array_remove_range(spans, 0, old);
    if (spans->len == MAX_SPANS)
        thin_out(spans);
    g_array_append_val(spans, span);
}

void pt_holder_history_clear(struct pt_holder_history *history)
{
    g_clear_pointer(&history->spans, g_array_unref);
}

double pt_holder_history_since(const struct pt_holder_history *history, uint64_t since,
                               GArray *spans)
{
    double weight = 0;

    g_array_set_size(spans, 0);
    for (uint32_t i = history->spans ? history->spans->len : 0; i--;) {
        struct pt_stack_span span = g_array_index(history->spans, struct pt_stack_span, i);

        if (span.end <= since)
            break;
        if (span.start < since)
            span.weight *= (double)(span.end - since) / (double)(span.end - span.start);
        g_array_append_val(spans, span);
        weight += span.weight;
    }
    return weight;
}
