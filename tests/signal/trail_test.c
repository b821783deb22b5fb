/* The cached path, when the target's marks cannot be believed. */
#include "src/pipeline/trail.h"
#include "tests/support/check.h"

/* Three frames: a root, a caller and a leaf, whose contexts are 1, 2 and 3. */
#define ROOT_MARK(number) (&(struct pt_trail_mark){0x101, 3000, number})
#define CALLER_MARK(number) (&(struct pt_trail_mark){0x201, 2000, number})

static void walk_whole(struct pt_trail *trail, uint64_t serial)
{
    pt_trail_begin(trail, &(struct pt_trail_mark){.serial = serial});
    for (uint32_t i = 1; i <= 3; i++)
        pt_trail_add(trail, &(struct pt_trail_frame){UINT64_C(0x100) * i, 4000 - 1000 * i, i});
    pt_trail_end(trail, 10);
}

static struct pt_trail *walked_trail(void)
{
    struct pt_trail *trail = check_defer((GDestroyNotify)pt_trail_destroy, pt_trail_create());

    walk_whole(trail, 1);
    return trail;
}

/* A sample with one frame of its own, whose walk then comes to the frame @met, or to none. */
static enum pt_trail_verdict walk_to(struct pt_trail *trail, const struct pt_trail_mark *mark,
                                     const struct pt_trail_mark *met)
{
    uint32_t context = 0;

    pt_trail_begin(trail, mark);

    enum pt_trail_verdict verdict =
        met ? pt_trail_visit(trail, met->pc, met->sp, &context) : PT_TRAIL_CUT;
    pt_trail_add(trail, &(struct pt_trail_frame){.context = context});
    pt_trail_add(trail, &(struct pt_trail_frame){0x305, 1000, 4});
    pt_trail_end(trail, 10);
    return verdict;
}

TEST(an_activation_gathers_the_samples_that_saw_it_and_returns_once)
{
    struct pt_trail *trail = walked_trail();
    struct pt_return_event event = {0x201, 2000, 0};
    struct pt_activation activation;

    CHECK_EQUAL(walk_to(trail, CALLER_MARK(2), CALLER_MARK(0)), PT_TRAIL_KNOWN);
    REQUIRE(pt_trail_return(trail, &event, &activation));
    CHECK(activation.caller == 2 && activation.context == 4);
    CHECK(activation.samples == 2 && activation.run_time == 20);
    CHECK(!pt_trail_return(trail, &event, &activation));

    walk_whole(trail, 3);
    REQUIRE(pt_trail_return(trail, &event, &activation));
    CHECK_EQUAL(activation.samples, 1);
    REQUIRE(pt_trail_return(trail, &(struct pt_return_event){0x101, 3000, 0}, &activation));
    CHECK_EQUAL(activation.samples, 3);
}

TEST(after_a_dead_mark_stacks_are_cut_until_a_whole_one_comes)
{
    struct pt_trail *trail = walked_trail();

    CHECK_EQUAL(walk_to(trail, CALLER_MARK(2), ROOT_MARK(0)), PT_TRAIL_CUT);
    CHECK_EQUAL(walk_to(trail, CALLER_MARK(3), CALLER_MARK(0)), PT_TRAIL_CUT);
    walk_whole(trail, 4);
    CHECK_EQUAL(walk_to(trail, CALLER_MARK(5), CALLER_MARK(0)), PT_TRAIL_KNOWN);
}

TEST(after_a_lost_sample_the_same_mark_may_have_other_callers)
{
    CHECK_EQUAL(walk_to(walked_trail(), CALLER_MARK(3), CALLER_MARK(0)), PT_TRAIL_CUT);
}

TEST(a_mark_that_a_walk_missed_is_believed_again_once_it_is_met)
{
    struct pt_trail *trail = walked_trail();

    walk_to(trail, ROOT_MARK(2), NULL);
    CHECK_EQUAL(walk_to(trail, CALLER_MARK(3), CALLER_MARK(0)), PT_TRAIL_CUT);
    CHECK_EQUAL(walk_to(trail, ROOT_MARK(4), ROOT_MARK(0)), PT_TRAIL_KNOWN);
}
