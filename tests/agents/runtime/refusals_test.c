/* What the signal engine and the trampoline cannot do, and how they say so. */
#include <sys/stat.h>
#include <unistd.h>

#include "tests/agents/runtime/rig.h"

static void check_refused(const char *const *options, const char *const *command,
                          const struct child_options *how, int status, const char *reason)
{
    CHECK_CONTAINS(child_stderr(record_command(options, command, how, status)), reason);
}

/* @command runs until the test ends. */
static void check_noticed(const char *const *command, const char *reason)
{
    child_await_output(start_recording(ARGV("--engine", "signal"), command, NULL), reason);
}

static const char *compiled(const char *source_name, const char *source,
                            const char *const *compiler)
{
    REQUIRE(g_file_set_contents(scratch(source_name), source, -1, NULL));

    struct child *build = child_run(
        compiler, &(struct child_options){.env = ARGV(text("GOCACHE=%s", built("go-cache")))});
    REQUIRE_THAT(build->status == 0, "%s", child_stderr(build));
    return scratch("program");
}

TEST(wrong_options_are_wrong_usage)
{
    check_refused(ARGV("--engine", "steam"), ARGV("true"), NULL, 2, "kernel or signal");
    check_refused(ARGV("--engine", "kernel", "--return-counts"), ARGV("true"), NULL, 2,
                  "needs the signal engine");
    check_refused(ARGV("--engine", "signal", "-p", "1"), ARGV(NULL), NULL, 2,
                  "that prof-top launches");
}

TEST(an_event_that_cannot_be_had_is_not_swapped)
{
    struct child_options confined = {.setup = refuse_perf_events};

    check_refused(ARGV("--engine", "signal", "-e", "cpu-clock:k"), ARGV("true"), NULL, 1,
                  "only user code");
    check_refused(ARGV("-e", "page-faults"), ARGV("true"), &confined, 1,
                  "cannot sample page-faults");
    check_refused(ARGV("--engine", "kernel"), ARGV("true"), &confined, 1, "seccomp filter");
}

TEST(a_static_program_is_refused_and_noticed_among_descendants)
{
    const char *program =
        compiled("a.c", "#include <time.h>\nint main(void) { while (clock() < 6e7); }",
                 ARGV("cc", "-static", "a.c", "-o", "program"));

    check_refused(ARGV("--engine", "signal"), ARGV(program), NULL, 1, "linked statically");
    check_refused(ARGV(NULL), ARGV(program), &(struct child_options){.setup = refuse_perf_events},
                  1, "the signal engine cannot");
    check_noticed(ARGV("env", program), "linked statically");
}

TEST(a_setuid_program_is_refused)
{
    const char *program = staged(built("tests/agents/runtime/paces"));

    need_root();
    REQUIRE(!chown(program, 1, 1) && !chmod(program, 04700));
    check_refused(ARGV("--engine", "signal"), ARGV(program), NULL, 1, "is setuid");
}

TEST(a_program_that_is_started_without_the_engine_is_noticed)
{
    check_noticed(ARGV("env", "-i", built("tests/workloads/scenes"), "endless"),
                  "started without LD_PRELOAD");
}

TEST(such_a_program_is_noticed_when_only_a_worker_runs)
{
    check_noticed(ARGV("sh", "-c", "env -i \"$0\" worker; :", built("tests/agents/runtime/paces")),
                  "started without LD_PRELOAD");
}

TEST(a_program_that_is_started_as_another_user_is_noticed)
{
    need_root();
    check_noticed(ARGV(needed_program("setpriv"), "--reuid=65534",
                       staged(built("tests/workloads/scenes")), "endless"),
                  "started as another user");
}

TEST(go_gets_no_trampoline)
{
    const char *program = compiled("a.go", "package main\nfunc main() { println(\"ran\") }",
                                   ARGV(needed_program("go"), "build",
                                        "-ldflags=-linkmode=external", "-o", "program", "a.go"));

    check_refused(ARGV("--return-counts"), ARGV(program), NULL, 1, "moves stacks");
    check_refused(ARGV("--return-counts"), ARGV("env", program), NULL, 0, "moves stacks");
}

#if defined(__x86_64__)
TEST(under_a_shadow_stack_it_samples_and_counts_no_returns)
{
    check_refused(ARGV("--return-counts"), ARGV(built("tests/agents/runtime/paces"), "spawned"),
                  &(struct child_options){.env = ARGV("PRETEND_SHADOW_STACK=1")}, 0,
                  "shadow stack");
    CHECK(folded_sum(folded_of(RECORDING, NULL), ";in_spawned") > 0);
    CHECK_EQUAL(folded_sum(folded_of(RECORDING, "returns"), "."), 0);
}
#endif

TEST(doctor_says_that_a_launch_works_without_perf_events)
{
    struct child *doctor = child_run(ARGV(built("prof-top"), "doctor"),
                                     &(struct child_options){.setup = refuse_perf_events});

    CHECK(g_regex_match_simple("^ok +signal engine", child_stdout(doctor), G_REGEX_MULTILINE, 0));
}
