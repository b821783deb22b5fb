/* Go on AArch64. The scenes are built beforehand, because the emulated machine is too slow. */
#include "tests/agents/go/checks.h"

static const char *scenes(const char *name)
{
    need_root();
    return staged(built(text("tests/agents/go/scenes-%s", name)));
}

/* Without C code, the goroutine is only in a register. */
TEST(stacks_are_whole_through_every_switch)
{
    check_whole_stacks(scenes("oldest-pure"), WITHOUT_C);
}

TEST(and_through_c)
{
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

static void set_ptrace_scope(void *scope)
{
    child_run(ARGV("/bin/sh", "-c", "echo $0 >/proc/sys/kernel/yama/ptrace_scope", scope), NULL);
}

TEST(where_memory_is_closed_the_frames_stay_and_a_note_has_the_remedy)
{
    const char *program = scenes("newest");

    check_defer(set_ptrace_scope, (void *)file_text("/proc/sys/kernel/yama/ptrace_scope"));
    set_ptrace_scope("1");

    const char *folded = sample_scenes(program, "split,long-c", true, ARGV("main\\.mix"), 50);
    CHECK(folded_sum(folded, "^runtime\\.goexit;.*main\\.heavy;main\\.unit;main\\.mix"));
    CHECK(folded_sum(folded, "^\\[truncated\\];runtime\\.asmcgocall;"));
    CHECK(!strstr(folded, "[approximate]"));
    CHECK_CONTAINS(prof_top_output(ARGV("report", "out.prof")), "launch the program from prof-top");
}
