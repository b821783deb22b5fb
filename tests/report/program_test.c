/* Reports of real recordings, through the real program. */
#include "src/store/recording.h"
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

static double figure_of(const char *json, const char *name)
{
    const char *key = text("\"%s\": ", name);
    const char *member = strstr(json, key);

    REQUIRE_THAT(member, "no %s in\n%s", name, json);
    return g_ascii_strtod(member + strlen(key), NULL);
}

/* One thread cannot outrun the clock. @to may be NULL. */
static double cpu_time_between(const char *file, const char *from, const char *to)
{
    const char *json =
        PROF_TOP("report", file, "--format", "json", "--from", from, to ? "--to" : NULL, to);

    CHECK_THAT(figure_of(json, "cpu_time") < 1.2 * figure_of(json, "duration"), "%.200s", json);
    return figure_of(json, "cpu_time");
}

/* CPU time is read less often than these ranges last. */
TEST(short_ranges_get_their_shares_of_the_cpu_time)
{
    const char *file = scratch("busy.prof");
    double sum = 0;

    child_run(ARGV(built("prof-top"), "record", "-o", file, "timeout", "1", "md5sum", "/dev/zero"),
              NULL);
    for (int from = 10; from < 70; from += 5)
        sum += cpu_time_between(file, text("0.%d", from), text("0.%d", from + 5));
    CHECK_NEAR(sum / cpu_time_between(file, "0.1", "0.7"), 1, 1e-4);
    CHECK(cpu_time_between(file, "0.9", NULL) > 0);
}

TEST(a_range_that_cuts_merged_samples_gets_a_warning)
{
    const char *file = scratch("late.prof"), *warning = "Warning the range cuts through figures";
    struct pt_profile *profile = blank_profile();
    struct pt_sample sample = {.context = stack(profile, "main")};

    for (; sample.time < 200 * PT_SECOND; sample.time += PT_MILLISECOND)
        add_samples(profile, 1, sample);
    pt_profile_fold(profile, PT_LOG_SAMPLES, START + 150 * PT_SECOND, UINT64_MAX, 0);
    add_samples(profile, 1,
                (struct pt_sample){sample.time, .length = 30 * PT_SECOND, .metric = OFF_CPU});
    REQUIRE_OK(pt_recording_save(profile, file));

    CHECK_CONTAINS(PROF_TOP("report", file, "--from", "20"), warning);
    CHECK_CONTAINS(PROF_TOP("report", file, "--to", "20"), warning);
    CHECK_CONTAINS(PROF_TOP("diff", file, file, "--from", "20"), warning);
    CHECK(!strstr(PROF_TOP("report", file), warning));
    CHECK(!strstr(PROF_TOP("report", file, "--to", "180"), warning));
    CHECK(!strstr(PROF_TOP("report", file, "--from", "160", "--to", "180"), warning));
}

TEST(the_name_of_the_output_chooses_its_format_but_may_not_be_a_recordings)
{
    const char *file = record("1"), *other = record("2");
    struct child *child = child_run(ARGV(built("prof-top"), "report", file, "-o", other), NULL);

    CHECK_CONTAINS(child_stderr(child), "would overwrite the recording");
    PROF_TOP("report", other, "-o", "page.html");
    CHECK_CONTAINS(file_text(scratch("page.html")), "<html");
}

TEST(a_stripped_program_is_explained_and_its_copies_are_one)
{
    const char *copy = "mkdir a; strip -o a/bare $0; cp -r a b";

    REQUIRE(!child_run(ARGV("sh", "-c", copy, built("tests/report/phases")), NULL)->status);
    PROF_TOP("record", "-o", "out.prof", "--", "sh", "-c", "a/bare 1; b/bare 1");

    const char *report = PROF_TOP("report", "out.prof");
    check_line(report, "^Note bare is stripped");
    CHECK_THAT(!strstr(report, "#2"), "%s", report);
    CHECK(!strstr(PROF_TOP("report", record("1")), "stripped"));
}

TEST(diff_overlooks_precision)
{
    PROF_TOP("record", "-e", "cpu-clock:p", "-o", "precise.prof", built("tests/report/phases"),
             "1");
    check_line(PROF_TOP("diff", "precise.prof", record("5")), "phases churn$");
}
