/* diff --fail-above, and how the commands choose their output. */
#include <math.h>

#include "src/report/gate.h"
#include "src/store/recording.h"
#include "tests/report/fixture.h"

#define PROF_TOP(...) child_run(ARGV(built("prof-top"), __VA_ARGS__), NULL)

static struct pt_profile *run_of(uint32_t samples)
{
    struct pt_profile *profile = blank_profile();

    add_time(profile, "main", samples);
    return profile;
}

static const char *verdict_on(const struct pt_profile *before, const struct pt_profile *after,
                              const char *metric, double percent)
{
    char *verdict = NULL;
    bool fails = false;

    REQUIRE_OK(pt_gate_check(&(struct pt_diff_side){before, PT_FILTER_ALL, "old"},
                             &(struct pt_diff_side){after, PT_FILTER_ALL, "new"}, metric, percent,
                             &fails, &verdict));
    CHECK_EQUAL(fails, g_str_has_prefix(verdict, "failed"));
    return check_defer(g_free, verdict);
}

TEST(growth_must_pass_both_the_limit_and_the_noise)
{
    CHECK_TEXT(verdict_on(run_of(10000), run_of(11000), NULL, 5),
               "failed: cpu-clock went from 10.0s to 11.0s (+10%), which is over the limit of +5%");
    CHECK_CONTAINS(verdict_on(run_of(10000), run_of(11000), NULL, 10), "passed");
    CHECK_CONTAINS(verdict_on(run_of(100), run_of(110), NULL, 5), "but could be noise");
    CHECK_CONTAINS(verdict_on(run_of(10000), run_of(5000), NULL, 0), "passed");
    CHECK_CONTAINS(verdict_on(run_of(0), run_of(100), NULL, 5), "failed");
    CHECK_CONTAINS(verdict_on(run_of(0), run_of(0), NULL, 0), "passed");
}

TEST(one_long_wait_is_no_single_sample)
{
    struct pt_profile *before = blank_profile(), *after = blank_profile();

    add_samples(before, 1, (struct pt_sample){.value = PT_SECOND, .metric = OFF_CPU});
    add_samples(after, 1, (struct pt_sample){.value = 2 * PT_SECOND, .metric = OFF_CPU});
    CHECK_CONTAINS(verdict_on(before, after, "off-cpu", 5), "failed");
}

static uint32_t poisson(GRand *dice, double mean)
{
    uint32_t count = 0;

    while ((mean += log(1 - g_rand_double(dice))) > 0)
        count++;
    return count;
}

TEST(equal_runs_pass_even_without_an_allowance)
{
    g_autoptr(GRand) dice = g_rand_new_with_seed(1);
    int grew = 0;

    for (int pair = 0; pair < 200; pair++) {
        const char *verdict =
            verdict_on(run_of(poisson(dice, 300)), run_of(poisson(dice, 300)), NULL, 0);

        CHECK_CONTAINS(verdict, "passed");
        grew += !!strstr(verdict, "over the limit");
    }
    CHECK(grew > 60);
}

static const char *saved(struct pt_profile *profile, const char *name)
{
    REQUIRE_OK(pt_recording_save(profile, scratch(name)));
    return name;
}

TEST(a_real_regression_exits_with_3_and_still_draws)
{
    for (const char *const *factor = ARGV("1", "12"); *factor; factor++)
        REQUIRE(!PROF_TOP("record", "-e", "cpu-clock", "-o", *factor, "--",
                          built("tests/report/phases"), *factor)
                     ->status);

    struct child *gate = PROF_TOP("diff", "--fail-above", "10%", "-o", "diff.svg", "1", "12");
    CHECK_EQUAL(gate->status, 3);
    CHECK_CONTAINS(child_stderr(gate), "over the limit of +10%");
    CHECK_CONTAINS(file_text(scratch("diff.svg")), "data-name=\"varying\"");
    CHECK_EQUAL(PROF_TOP("diff", "--fail-above", "0", "12", "1")->status, 0);
    CHECK_EQUAL(PROF_TOP("diff", "1", "12")->status, 0);
    CHECK_EQUAL(PROF_TOP("diff", "--fail-above", "nan", "1", "12")->status, 2);
}

TEST(the_longest_known_suffix_chooses_the_format)
{
    static const char *const expected[][2] = {{"x.SVG", "<svg"},
                                              {"x.json", "\"version\": 1"},
                                              {"x.trace.json", "traceEvents"},
                                              {"x.firefox.json", "stackTable"},
                                              {"x.speedscope.json", "speedscope.app"},
                                              {"x.collapsed", "main 10000000\n"},
                                              {"x.pprof", "\x1f\x8b"},
                                              {"x.txt", "Function"}};
    const char *file = saved(run_of(10), "run.prof");

    for (size_t i = 0; i < G_N_ELEMENTS(expected); i++) {
        CHECK_TEXT(child_stderr(PROF_TOP("report", file, "-o", expected[i][0])), "");
        CHECK_CONTAINS(file_text(scratch(expected[i][0])), expected[i][1]);
    }
    CHECK_CONTAINS(child_stderr(PROF_TOP("report", file, "-o", "x.png")), "no known format");
    PROF_TOP("diff", file, file, "-o", "diff.html");
    CHECK_CONTAINS(file_text(scratch("diff.html")), "<html");
}

TEST(a_refused_output_is_left_as_it_was)
{
    const char *file = saved(run_of(10), "run.prof");

    for (const char *const *name = ARGV("x.svg", "x.json"); *name; name++)
        REQUIRE(g_file_set_contents(scratch(*name), "kept", -1, NULL));
    CHECK_CONTAINS(child_stderr(PROF_TOP("record", "-o", "x.svg", "--", "true")),
                   "prof-top report run.prof -o x.svg");
    CHECK_EQUAL(PROF_TOP("stat", "-o", "x.svg", "--", "true")->status, 2);
    CHECK_EQUAL(PROF_TOP("merge", "-o", "x.svg", file)->status, 2);
    CHECK_EQUAL(PROF_TOP("report", file, "-o", "x.svg", "--metric", "rate")->status, 2);
    CHECK_CONTAINS(child_stderr(PROF_TOP("diff", file, file, "-o", "x.json")), "flat, svg, html");
    CHECK_CONTAINS(child_stderr(PROF_TOP("diff", file, file, "-o", file)), "overwrite its input");
    CHECK_TEXT(file_text(scratch("x.svg")), "kept");
    CHECK_TEXT(file_text(scratch("x.json")), "kept");
    CHECK_CONTAINS(child_stderr(PROF_TOP("report", file, "-o", "/dev/full")), "No space left");

    struct child *cut = child_run(
        ARGV("sh", "-c", "ulimit -f 1; $0 report $1 -o cut.html", built("prof-top"), file), NULL);
    CHECK_CONTAINS(child_stderr(cut), "File too large");
    CHECK_EQUAL(child_run(ARGV("test", "-s", "cut.html"), NULL)->status, 1);
}
