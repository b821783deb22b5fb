#include "counters/perf/overflow/gaps.h"

/* Gaps are given up for good where more than one walk in a thousand fails while there are any. */
#define DISTRUST_PER_FAILURE 1000
#define MOST_DISTRUST 2500

static bool forget(struct pt_stack_gap *row, const struct pt_deep_stack *stack)
{
    bool any = false;

    for (int i = 0; i < PT_MAX_STACK_GAPS; i++) {
        if (row[i].anchor && row[i].start > stack->sp && row[i].end <= stack->top) {
            row[i].anchor = 0;
            any = true;
        }
    }
    return any;
}

static void learn(struct pt_stack_gap *row, struct pt_gap_history *history,
                  const struct pt_stack_gap *gap)
{
    int place = 0;

    while (place < PT_MAX_STACK_GAPS &&
           (row[place].anchor != gap->anchor || row[place].anchor_value != gap->anchor_value))
        place++;
    if (place == PT_MAX_STACK_GAPS) {
        row[history->next++ % PT_MAX_STACK_GAPS] = *gap;
    } else if (gap->start > row[place].start || gap->end < row[place].end) {
        /* One call site, and frames of several sizes: keep what they have in common. */
        row[place].start = MAX(row[place].start, gap->start);
        row[place].end = MIN(row[place].end, gap->end);
    }
}

void pt_gaps_review(struct pt_stack_gap row[PT_MAX_STACK_GAPS], struct pt_gap_history *history,
                    const struct pt_deep_stack *stack, const struct pt_walk_outcome *findings)
{
    if (!findings->whole && forget(row, stack))
        history->distrust += DISTRUST_PER_FAILURE;
    if (!findings->whole || history->distrust > MOST_DISTRUST)
        return;
    history->distrust -= history->distrust > 0;
    for (uint32_t i = 0; i < findings->gap_count; i++)
        learn(row, history, &findings->gaps[i]);
}
