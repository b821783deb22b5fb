/* What is learnt of very large frames, and when it is given up. */
#include "counters/perf/overflow/gaps.h"
#include "src/stack/gap_finder.h"
#include "tests/support/check.h"

#define BOTTOM 0x100000
#define WORDS 16384
#define TOP (BOTTOM + WORDS * sizeof(uint64_t))
#define RETURN_ADDR 0x401234

static const struct pt_deep_stack stack = {.sp = BOTTOM, .top = TOP};
static const struct pt_walk_outcome failure = {.whole = false};

/* One frame fills the stack, and keeps its return address in the word at @slot. */
static struct pt_walk_outcome walk(size_t slot)
{
    g_autofree uint64_t *words = g_new0(uint64_t, WORDS);
    struct pt_walk_outcome findings = {.whole = true};
    struct pt_cursor caller = {.pc = RETURN_ADDR,
                               .sp = TOP,
                               .after_call = true,
                               .stack = (const uint8_t *)words,
                               .stack_start = BOTTOM,
                               .stack_size = TOP - BOTTOM};

    words[slot] = RETURN_ADDR;
    pt_find_gap_in_frame(&findings, BOTTOM, &caller);
    return findings;
}

TEST(a_gap_is_anchored_at_either_end_of_its_frame)
{
    struct pt_stack_gap high = walk(WORDS - 1).gaps[0];
    struct pt_stack_gap low = walk(1).gaps[0];

    CHECK(high.anchor == TOP - 8 && high.anchor_value == RETURN_ADDR && high.end <= high.anchor);
    CHECK(low.anchor == BOTTOM + 8 && low.start > low.anchor);
    CHECK(low.end - low.start > (TOP - BOTTOM) * 9 / 10);
    CHECK(walk(WORDS / 2).gap_count == 0);
}

TEST(gaps_are_forgotten_at_a_failure_and_given_up_after_three)
{
    struct pt_stack_gap row[PT_MAX_STACK_GAPS] = {0};
    struct pt_gap_history history = {0};
    struct pt_walk_outcome success = walk(WORDS - 1);

    for (int i = 0; i < 3; i++) {
        pt_gaps_review(row, &history, &stack, &success);
        pt_gaps_review(row, &history, &stack, &success);
        CHECK(row[i].anchor && !row[i + 1].anchor);
        pt_gaps_review(row, &history, &stack, &failure);
        CHECK(!row[i].anchor);
    }
    pt_gaps_review(row, &history, &stack, &success);
    for (int i = 0; i < PT_MAX_STACK_GAPS; i++)
        CHECK(!row[i].anchor);
}
