/* Workers on the frames of real runtimes. */
#include <signal.h>

#include "tests/support/folded.h"

static const char *stacks_so_far(const struct child *target)
{
    g_usleep(100000);
    return child_stdout(child_run(ARGV(prof_top(), "report", "out.prof", "--format", "folded",
                                       "--thread", text("%d", target->pid)),
                                  NULL));
}

/* Two processes of each, whose names differ, so a frame that went to another walk would show. */
TEST(workers_walk_the_frames_of_several_runtimes)
{
    static const char *const programs[][2] = {
        {"/usr/bin/python3 -c", "def NAME():\n while 1: sum(range(99))\nNAME()"},
        {"ruby -e", "def NAME; loop { (1..99).sum { _1 } }; end; NAME()"},
        {"node -e", "function NAME() { for (;;) JSON.stringify([1]); }; NAME()"}};
    g_autoptr(GPtrArray) targets = g_ptr_array_new();
    g_autoptr(GString) pids = g_string_new(NULL);

    need_root();
    for (size_t i = 0; i < 2 * G_N_ELEMENTS(programs); i++) {
        g_autoptr(GString) source = g_string_new(programs[i / 2][1]);

        g_string_replace(source, "NAME", text("work_%zu", i), 0);
        struct child *target = child_start(
            ARGV("sh", "-c", text("exec %s \"$0\"", programs[i / 2][0]), source->str), NULL);
        g_ptr_array_add(targets, target);
        g_string_append_printf(pids, "%s%d", i ? "," : "", target->pid);
    }

    struct child *recorder =
        child_start(ARGV(prof_top(), "record", "-o", "out.prof", "-p", pids->str),
                    &(struct child_options){.env = ARGV("PROF_TOP_WORKERS=3")});
    child_await_output(recorder, "recording to");
    for (guint i = 0; i < targets->len; i++)
        WAIT_UNTIL(folded_sum(stacks_so_far(targets->pdata[i]), text("work_%u", i)) > 1e8);
    kill(recorder->pid, SIGINT);
    REQUIRE_THAT(child_wait(recorder) == 0, "%s", child_stderr(recorder));
    for (guint i = 0; i < targets->len; i++) {
        const char *stacks = stacks_so_far(targets->pdata[i]);

        CHECK_THAT(!folded_sum(stacks, text("work_(?!%u)[0-9]", i)), "%s", stacks);
    }
}
