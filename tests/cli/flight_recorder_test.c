/* record --last, and a recording whose profile is compacted under it. */
#include <signal.h>
#include <unistd.h>

#include "src/base/clock.h"
#include "tests/support/folded.h"

#define ON_CUE built("tests/workloads/on_cue")

static struct child *start_target(void)
{
    struct child *target = child_start(ARGV(ON_CUE), NULL);

    child_await_output(target, "done nothing");
    return target;
}

static void cue(struct child *target, const char *work)
{
    child_send(target, text("%s\n", work));
    child_await_output(target, text("done %s", work));
}

static struct child *keep_last(struct child *target, const char *seconds, const char *file,
                               const struct child_options *options)
{
    struct child *recorder =
        child_start(ARGV(built("prof-top"), "record", "-e", "cpu-clock", "--last", seconds, "-o",
                         file, "-p", text("%d", target->pid)),
                    options);

    child_await_output(recorder, text("kill -USR2 %d", recorder->pid));
    return recorder;
}

static double milliseconds_in(const char *file, const char *function)
{
    struct child *report =
        child_run(ARGV(built("prof-top"), "report", "--format=folded", file), NULL);

    CHECK_EQUAL(report->status, 0);
    CHECK(!strstr(child_stderr(report), "incomplete"));
    return folded_sum(child_stdout(report), function) / 1e6;
}

TEST(each_signal_saves_a_whole_file_and_displaces_none)
{
    struct child *target = start_target();

    REQUIRE(g_file_set_contents(scratch("a.prof"), "the last run", -1, NULL));
    REQUIRE(g_file_set_contents(scratch("a-1.prof"), "its incident", -1, NULL));

    struct child *recorder = keep_last(target, "600", "a.prof", NULL);
    cue(target, "early");
    kill(recorder->pid, SIGUSR2);
    WAIT_UNTIL(access(scratch("a-2.prof"), F_OK) == 0);
    CHECK(milliseconds_in("a-2.prof", "main;early_work") > 100);
    CHECK_TEXT(file_text(scratch("a.prof")), "the last run");
    cue(target, "late");
    stop_recording(recorder);

    CHECK_EQUAL(milliseconds_in("a-2.prof", "late_work"), 0);
    CHECK_EQUAL(milliseconds_in("a.prof", "early_work"), milliseconds_in("a-2.prof", "early_work"));
    CHECK(milliseconds_in("a.prof", "main;late_work") > 100);
    CHECK_TEXT(file_text(scratch("a-1.prof")), "its incident");
    CHECK_TEXT(file_text(scratch("a.prof.old")), "the last run");
}

TEST(older_work_is_gone_and_a_wait_that_goes_on_is_there)
{
    struct child *target = start_target();
    struct child *recorder = keep_last(target, "0.5", "a.prof", NULL);

    cue(target, "early");
    for (uint64_t end = pt_now() + PT_SECOND; pt_now() < end;)
        g_usleep(10000);
    kill(recorder->pid, SIGUSR2);
    child_await_output(recorder, "over 500ms to a-1.prof");
    CHECK_EQUAL(milliseconds_in("a-1.prof", "early_work"), 0);
    CHECK_NEAR(folded_sum(folded_of("a-1.prof", "wall"), ""), 5e8, 1e6);
    stop_recording(recorder);
}

TEST(a_recording_whose_folder_is_gone_is_saved_elsewhere)
{
    struct child *target = start_target();

    REQUIRE(g_mkdir_with_parents(scratch("out"), 0700) == 0);

    struct child *recorder =
        keep_last(target, "600", "out/a.prof",
                  &(struct child_options){.env = ARGV(text("TMPDIR=%s", scratch("")))});
    cue(target, "early");
    REQUIRE(rmdir(scratch("out")) == 0);
    kill(recorder->pid, SIGINT);
    CHECK_EQUAL(child_wait(recorder), 1);

    const char *path = strstr(child_stderr(recorder), "the recording is in ");
    REQUIRE(path);
    path += strlen("the recording is in ");
    CHECK(milliseconds_in(text("%.*s", (int)strcspn(path, " "), path), "early_work") > 100);
}

TEST(what_cannot_work_is_refused_at_the_start)
{
    struct child *child = child_run(
        ARGV(built("prof-top"), "record", "--last", "5", "-o", "/dev/null", "--", "true"), NULL);

    CHECK_EQUAL(child->status, 2);
    CHECK_CONTAINS(child_stderr(child), "is no file");
    child = child_run(
        ARGV(built("prof-top"), "record", "--last", "5", "-o", "no/a", "--", "touch", "ran"), NULL);
    CHECK_EQUAL(child->status, 1);
    CHECK(access(scratch("ran"), F_OK) != 0);
}

TEST(a_recording_has_whole_stacks_past_the_bound_on_contexts)
{
    struct child *target = start_target();
    struct child *recorder =
        record_process(target->pid, "a.prof", ARGV("-e", "cpu-clock", "-F", "4000"),
                       &(struct child_options){.env = ARGV("PROF_TOP_CONTEXTS=1000")});

    cue(target, "branch");
    stop_recording(recorder);

    const char *folded = folded_of("a.prof", NULL);
    CHECK(folded_percent(folded, "main(;branch_out){21}(;|$)") > 90);
    CHECK_EQUAL(folded_sum(folded, "\\[folded\\]"), 0);
    CHECK(!strstr(prof_top_output(ARGV("report", "a.prof")), "to bound memory"));
    CHECK(!strstr(child_stderr(recorder), "to bound memory"));
}
