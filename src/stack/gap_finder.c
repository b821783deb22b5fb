#include "src/stack/gap_finder.h"

#define WORD sizeof(uint64_t)

/* Saved registers lie at one end of a frame or the other, within this distance. */
#define MARGIN 1024

static void add_gap(struct pt_walk_outcome *outcome, struct pt_stack_gap gap)
{
    if (outcome->gap_count < PT_MAX_STACK_GAPS)
        outcome->gaps[outcome->gap_count++] = gap;
}

static bool holds(const struct pt_cursor *cursor, uint64_t slot, uint64_t value)
{
    uint64_t word;

    return pt_cursor_read(cursor, slot, &word) && word == value;
}

void pt_find_gap_in_frame(struct pt_walk_outcome *outcome, uint64_t callee_sp,
                          const struct pt_cursor *caller)
{
    for (uint64_t distance = 0; caller->after_call && distance < MARGIN; distance += WORD) {
        uint64_t high = caller->sp - WORD - distance;
        uint64_t slot = holds(caller, high, caller->pc) ? high : callee_sp + distance;

        if (holds(caller, slot, caller->pc)) {
            add_gap(outcome, (struct pt_stack_gap){callee_sp + MARGIN, caller->sp - MARGIN, slot,
                                                   caller->pc});
            return;
        }
    }
}

void pt_find_gap_in_root(struct pt_walk_outcome *outcome, const struct pt_cursor *root)
{
    uint64_t top = root->stack_start + root->stack_size;
    uint64_t word;

    if (pt_cursor_read(root, root->sp - WORD, &word) && top - root->sp >= PT_WIDE_FRAME)
        add_gap(outcome, (struct pt_stack_gap){root->sp + MARGIN, top, root->sp - WORD, word});
}
