/* Go on AArch64. The scenes are built beforehand, because the emulated machine is too slow. */
#include "tests/agents/go/checks.h"

static const char *scenes(const char *name)
{
    need_root();
    return staged(built(text("tests/agents/go/scenes-%s", name)));
}

TEST(stacks_are_whole_through_every_switch_and_through_c)
{
    check_whole_stacks(scenes("oldest-pure"), WITHOUT_C);
    check_whole_stacks(scenes("oldest"), NAMED_C);
    check_whole_stacks(scenes("newest"), STRIPPED_C);
}

TEST(without_privileges_what_was_read_late_is_marked)
{
    check_without_privileges(scenes("oldest"));
}

TEST(goroutines_wait_for_mutexes)
{
    check_lock_waits(scenes("oldest-pure"), false);
    check_lock_waits(scenes("newest"), true);
}
