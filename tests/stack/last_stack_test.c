/* The cached path, when the target's marks cannot be believed. */
#include "src/stack/last_stack.h"
#include "tests/support/check.h"

/* Three frames: a root, a caller and a leaf, whose contexts are 1, 2 and 3. */
#define ROOT_MARK(number) (&(struct pt_trampoline_mark){0x101, 3000, number})
#define CALLER_MARK(number) (&(struct pt_trampoline_mark){0x201, 2000, number})

static void walk_whole(struct pt_last_stack *last, uint64_t serial)
{
    pt_last_stack_begin(last, &(struct pt_trampoline_mark){.serial = serial});
    for (uint32_t i = 1; i <= 3; i++)
        pt_last_stack_add(last,
                          &(struct pt_last_stack_frame){UINT64_C(0x100) * i, 4000 - 1000 * i, i});
    pt_last_stack_end(last, 10);
}

static struct pt_last_stack *walked_trail(void)
{
    struct pt_last_stack *last =
        check_defer((GDestroyNotify)pt_last_stack_destroy, pt_last_stack_create());

    walk_whole(last, 1);
    return last;
}

/* A sample with one frame of its own, whose walk then comes to the frame @met, or to none. */
static enum pt_last_stack_action walk_to(struct pt_last_stack *last,
                                         const struct pt_trampoline_mark *mark,
                                         const struct pt_trampoline_mark *met)
{
    uint32_t context = 0;

    pt_last_stack_begin(last, mark);

    enum pt_last_stack_action verdict =
        met ? pt_last_stack_visit(last, met->pc, met->sp, &context) : PT_LAST_STACK_CUT;
    pt_last_stack_add(last, &(struct pt_last_stack_frame){.context = context});
    pt_last_stack_add(last, &(struct pt_last_stack_frame){0x305, 1000, 4});
    pt_last_stack_end(last, 10);
    return verdict;
}

TEST(an_activation_gathers_the_samples_that_saw_it_and_returns_once)
{
    struct pt_last_stack *last = walked_trail();
    struct pt_return_event event = {0x201, 2000, 0};
    struct pt_activation activation;

    CHECK_EQUAL(walk_to(last, CALLER_MARK(2), CALLER_MARK(0)), PT_LAST_STACK_KNOWN);
    REQUIRE(pt_last_stack_return(last, &event, &activation));
    CHECK(activation.caller == 2 && activation.context == 4);
    CHECK(activation.samples == 2 && activation.run_time == 20);
    CHECK(!pt_last_stack_return(last, &event, &activation));

    walk_whole(last, 3);
    REQUIRE(pt_last_stack_return(last, &event, &activation));
    CHECK_EQUAL(activation.samples, 1);
    REQUIRE(pt_last_stack_return(last, &(struct pt_return_event){0x101, 3000, 0}, &activation));
    CHECK_EQUAL(activation.samples, 3);
}

TEST(after_a_dead_mark_stacks_are_cut_until_a_whole_one_comes)
{
    struct pt_last_stack *last = walked_trail();

    CHECK_EQUAL(walk_to(last, CALLER_MARK(2), ROOT_MARK(0)), PT_LAST_STACK_CUT);
    CHECK_EQUAL(walk_to(last, CALLER_MARK(3), CALLER_MARK(0)), PT_LAST_STACK_CUT);
    walk_whole(last, 4);
    CHECK_EQUAL(walk_to(last, CALLER_MARK(5), CALLER_MARK(0)), PT_LAST_STACK_KNOWN);
}

TEST(after_a_lost_sample_the_same_mark_may_have_other_callers)
{
    CHECK_EQUAL(walk_to(walked_trail(), CALLER_MARK(3), CALLER_MARK(0)), PT_LAST_STACK_CUT);
}

TEST(a_mark_that_a_walk_missed_is_believed_again_once_it_is_met)
{
    struct pt_last_stack *last = walked_trail();

    walk_to(last, ROOT_MARK(2), NULL);
    CHECK_EQUAL(walk_to(last, CALLER_MARK(3), CALLER_MARK(0)), PT_LAST_STACK_CUT);
    CHECK_EQUAL(walk_to(last, ROOT_MARK(4), ROOT_MARK(0)), PT_LAST_STACK_KNOWN);
}
