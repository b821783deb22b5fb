/* Reports of real recordings, through the real program. */
#include "tests/report/fixture.h"

static const char *output_of(const char *const *argv)
{
    struct child *child = child_run(argv, NULL);

    REQUIRE_THAT(child->status == 0, "%s", child_stderr(child));
    return squeezed(child_stdout(child));
}

#define PROF_TOP(...) output_of(ARGV(built("prof-top"), __VA_ARGS__))

static const char *record(const char *factor)
{
    const char *file = scratch(text("%s.prof", factor));

    PROF_TOP("record", "-e", "cpu-clock", "-o", file, "--", built("tests/report/phases"), factor);
    return file;
}

static void check_line(const char *report, const char *pattern)
{
    CHECK_THAT(g_regex_match_simple(pattern, report, G_REGEX_MULTILINE, 0), "no %s in\n%s", pattern,
               report);
}

TEST(a_recording_reads_in_the_text_formats)
{
    const char *file = record("1");
    const char *annotated = PROF_TOP("report", file, "--format", "annotate");

    check_line(PROF_TOP("report", file), "Function\n.* phases churn$");
    check_line(PROF_TOP("report", file, "--format", "graph", "--function", "large"),
               " from main\n.* phases large\n.* calls churn$");
    check_line(PROF_TOP("report", file, "--format", "folded"), "^_start;.*;main;large;churn \\d+$");
    check_line(annotated, "^[1-9][\\d.]+% .* (while .steps--.|value = value . value . 7;)");
    check_line(annotated, " [0-9a-f]+ (imul|mul|madd)");
}

TEST(diff_finds_the_function_that_does_more)
{
    check_line(PROF_TOP("diff", "--total", record("1"), record("5")),
               "^\\+.* changed phases varying$");
}
