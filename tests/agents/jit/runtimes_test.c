/* Real runtimes, each on work that splits 3:1. */
#include <stdlib.h>
#include <unistd.h>

#include "tests/agents/jit/shares.h"

/* Of the samples below @driver, those in @heavy and below. Nearly all must be in it or @light. */
static void check_split(const char *driver, const char *heavy, const char *light, double percent)
{
    const char *folded = folded_of(RECORDING, NULL);
    double in_heavy = folded_sum(folded, text("%s.*%s", driver, heavy));
    double in_light = folded_sum(folded, text("%s.*%s", driver, light));
    double anywhere = folded_sum(folded, text("%s|%s", heavy, light));

    CHECK_NEAR(100 * in_heavy / (in_heavy + in_light), percent, 5);
    CHECK_THAT(in_heavy + in_light > 0.95 * anywhere && anywhere > 0.3e9, "%s", folded);
}

TEST(onednn_through_ijit)
{
    record(ARGV(staged(built("tests/agents/jit/sgemm"))), ARGV("OMP_NUM_THREADS=1"));
    check_split("^_start;.*;main", ";heavy;", ";light;", 75);

    const char *folded = folded_of(RECORDING, NULL);
    double generated = folded_sum(folded, "jit_\\w+$");
    CHECK_THAT(generated > 0.2e9, "%s", folded);
    CHECK_NEAR(100 * folded_sum(folded, ";main;heavy;.*;\\w*jit_\\w+$") / generated, 75, 5);
}

/* Node's own agent names the functions, which leaves the regular expressions. */
static void check_node(const char *flag)
{
    static const char script[] =
        "const text = 'a'.repeat(3000); console.log(process.pid);"
        "function driver() { while (!fs.existsSync('stop')) /a+b/.test(text); } driver()";
    struct child *recorder =
        child_start(ARGV(prof_top(), "record", "-e", "cpu-clock", "-o", RECORDING,
                         needed_program("node"), flag, "-e", script),
                    &(struct child_options){.unprivileged = true});

    /* Its functions can be named only while it lives. */
    child_await_output(recorder, "recording to");
    await_samples(RECORDING, ";driver", 100);
    REQUIRE(g_file_set_contents(scratch("stop"), "", 0, NULL));
    REQUIRE_THAT(child_wait(recorder) == 0, "%s", child_stderr(recorder));
    map_of(atoi(child_stdout(recorder)));

    const char *folded = folded_of(RECORDING, NULL);
    CHECK_THAT(folded_sum(folded, "^_start;.*;driver;.*RegExp.*a\\+b") >
                   0.5 * folded_sum(folded, ";driver"),
               "%s", folded);
}

TEST(node_through_a_perf_map)
{
    check_node("--perf-basic-prof");
}

TEST(node_through_a_jitdump)
{
    check_node("--perf-prof");
}

/* As the caller's user, since the environment may lie where nobody else can reach it. */
static void record_python(const char *option)
{
    const char *python = source_file("build-runtimes/python/bin/python3");

    if (access(python, X_OK))
        check_skip("conda-forge's python is not in build-runtimes");
    map_of(atoi(prof_top_output(ARGV("record", "-e", "cpu-clock", "-o", RECORDING, python, option,
                                     source_file("tests/agents/jit/split.py")))));
}

TEST(python_through_its_trampolines)
{
    record_python("-Xperf");
    check_split("^_start;.*;py::driver:", ";py::heavy:", ";py::light:", 75);
    CHECK(!strstr(flat_report(), "interpreter loop"));
}

TEST(python_needs_none_of_them)
{
    record_python("-B");
    CHECK(!strstr(flat_report(), "interpreter loop"));
    CHECK_MATCHES(flat_report(), "split\\.py +heavy");
}
