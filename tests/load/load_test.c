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
