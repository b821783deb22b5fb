/* The whole program under more than it has room or time for. */
#include <signal.h>
#include <stdlib.h>

#include "tests/support/folded.h"

#define COMPILE "echo '#include <regex>' | g++ -xc++ -fsyntax-only -"

static const char *replay(const char *workers)
{
    struct child *child =
        child_run(ARGV(prof_top(), "report", "perf.data", "--format", "folded"),
                  &(struct child_options){.env = ARGV(text("PROF_TOP_WORKERS=%s", workers))});

    REQUIRE_THAT(child->status == 0, "%s", child_stderr(child));
    return child_stdout(child);
}

TEST(any_number_of_workers_gives_the_same_stacks)
{
    struct child *perf = child_run(ARGV(needed_program("perf"), "record", "-N", "-e", "cpu-clock:u",
                                        "-F", "4999", "--call-graph", "dwarf", "--", "sh", "-c",
                                        text("%s & %s; wait", COMPILE, COMPILE)),
                                   NULL);
    REQUIRE_THAT(perf->status == 0, "%s", child_stderr(perf));

    const char *alone = replay("1");
    CHECK(folded_percent(alone, ";main;toplev::main;") > 50);
    CHECK(strcmp(replay("2"), alone) == 0);
    CHECK(strcmp(replay("7"), alone) == 0);
}

TEST(workers_unwind_a_live_target)
{
    struct child *recorder =
        child_run(ARGV(prof_top(), "record", "-o", "out.prof", "--", "sh", "-c", COMPILE),
                  &(struct child_options){.env = ARGV("PROF_TOP_WORKERS=4")});

    REQUIRE_THAT(recorder->status == 0, "%s", child_stderr(recorder));
    CHECK(folded_percent(folded_of(scratch("out.prof"), NULL), "^_start;.*;main;toplev::main;") >
          70);
}

/* The agent that measures the locks holds contexts across each folding. */
TEST(a_live_view_folds_cold_contexts_and_still_blames_the_holder)
{
    need_root();
    struct child *viewer = child_start(
        ARGV(prof_top(), "--batch", "--metric", "lock-blame", "--limit", "1000", "--", "sh", "-c",
             text("(while :; do %s; done) & $0 computes 100000 </dev/null", COMPILE),
             built("tests/agents/pthread/contend")),
        &(struct child_options){.env = ARGV("PROF_TOP_CONTEXTS=1000")});

    WAIT_UNTIL(
        g_regex_match_simple("(?s)(shown as\\s+\\[folded\\].*){3}", child_stdout(viewer), 0, 0));
    kill(viewer->pid, SIGINT);
    child_wait(viewer);

    const char *table = g_strrstr(child_stdout(viewer), "Functions by lock-blame");
    REQUIRE(table);
    CHECK_THAT(
        g_regex_match_simple("\\n *[0-9.]+% +\\S+ +([5-9][0-9]|100)\\.[0-9]%.* hold_computing\\n",
                             table, 0, 0),
        "%s", table);
    CHECK(!strstr(child_stdout(viewer), "switched off"));
}

static void starve(pid_t pid)
{
    kill(pid, SIGSTOP);
    g_usleep(450000);
    kill(pid, SIGCONT);
    g_usleep(50000);
}

TEST(falling_behind_is_said_with_a_lower_rate)
{
    struct child *target = child_start(ARGV(built("tests/workloads/scenes"), "endless"), NULL);
    child_await_output(target, "ready");
    struct child *recorder =
        record_process(target->pid, scratch("out.prof"), ARGV("-F", "20000"), NULL);
    const char *advice;

    WAIT_UNTIL((starve(recorder->pid), advice = strstr(child_stderr(recorder), "can hold: -F ")));
    CHECK_CONTAINS(child_stderr(recorder), "cannot keep up");
    CHECK(strtol(strchr(advice, 'F') + 1, NULL, 10) < 14000);
}

TEST(a_wrong_setting_is_refused)
{
    struct child *child = child_run(ARGV(prof_top(), "record", "-o", "out.prof", "--", "true"),
                                    &(struct child_options){.env = ARGV("PROF_TOP_CONTEXTS=50k")});

    CHECK_EQUAL(child->status, 1);
    CHECK_CONTAINS(child_stderr(child), "PROF_TOP_CONTEXTS is '50k'");
    CHECK_CONTAINS(child_stderr(child), "from 1000 to");
}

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

        CHECK_THAT(!folded_sum(stacks, text("work_[^%u]", i)), "%s", stacks);
    }
}
