/* Whatever way a test goes wrong, it counts as failed. */
#include "tests/support/check.h"
#include "tests/support/process.h"

static const char *failing(void)
{
    return built("tests/harness/failing");
}

/* Runs a project with a program for each of @names, which passes one test and then runs that. */
static struct child *run_programs(const char *const *names)
{
    const char *project = "project('failing')\n";

    for (; *names; names++) {
        project = text("%stest('%s', find_program('%s'), args: ['passes', '%s'], protocol: 'tap', "
                       "timeout: %d)\n",
                       project, *names, failing(), *names, g_str_equal(*names, "hangs") ? 1 : 60);
    }
    REQUIRE(g_file_set_contents(scratch("meson.build"), project, -1, NULL));
    REQUIRE(!child_run(ARGV(needed_program("meson"), "setup", "build"), NULL)->status);
    return child_run(ARGV(source_file("tests/run-programs"), "build"), NULL);
}

TEST(a_crash_an_exit_a_hang_and_a_single_failure_all_count)
{
    struct child *run =
        run_programs(ARGV("crashes", "exits", "hangs", "crashes_at_exit", "fails_only_once",
                          "asserts_nothing", "ignores_a_crash_of_prof_top", "misspelt"));

    CHECK_EQUAL(run->status, 1);
    for (const char *const *line =
             ARGV("0 - crashes gave 1 of 2 results", "0 - exits gave 1 of 2 results",
                  "0 - hangs ran out of time", "0 - crashes_at_exit ended with status -9",
                  "2 - fails_only_once", "2 - asserts_nothing", "2 - ignores_a_crash_of_prof_top",
                  "0 - misspelt ended with status 1");
         *line; line++)
        CHECK_CONTAINS(child_stdout(run), text("not ok %s\n", *line));
    CHECK(!strstr(child_stdout(run), "not ok 1 - passes"));
}

#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
static void check_reported(const char *fault, const char *report)
{
    struct child *run = child_run(ARGV(failing(), "ignores_a_grandchild"),
                                  &(struct child_options){.env = ARGV(text("FAULT=%s", fault))});

    CHECK_CONTAINS(child_stdout(run), "not ok 1");
    CHECK_CONTAINS(child_stderr(run), report);
}

TEST(a_report_counts_even_if_nobody_looks_at_the_program_that_has_it)
{
#ifdef __SANITIZE_ADDRESS__
    check_reported("overruns", "heap-buffer-overflow");
    check_reported("overflows", "signed integer overflow");
    check_reported("leaks", "detected memory leaks");
#else
    check_reported("races", "data race");
#endif
}
#endif
