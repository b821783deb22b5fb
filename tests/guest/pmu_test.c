/* Real counter overflows against known answers, on any PMU: the emulated one, or this machine's. */
#include "counters/events/plan.h"
#include "tests/guest/profiled.h"

/* Every stack that ends in heavy() runs from the program's entry point through main(). */
static void check_whole_stacks(void)
{
    g_auto(GStrv) lines = g_strsplit(report_as("folded"), "\n", -1);
    unsigned stacks = 0;

    for (char **line = lines; *line; line++)
        if (strstr(*line, "heavy"))
            stacks +=
                CHECK_THAT(g_str_has_prefix(*line, "_start;") && strstr(*line, ";main;work;heavy"),
                           "%s", *line);
    CHECK(stacks > 0);
}

TEST(cycles_split_three_to_one_with_whole_stacks)
{
    need_pmu();
    json_t *report = record_split(ARGV("-e", "cycles"), turns_for(0.5), 0);

    check_split(report, "cycles");
    check_whole_stacks();
    CHECK(metric_member(report, "cycles", "samples") > 100);
    CHECK_EQUAL(json_integer_value(json_object_get(report, "lost")), 0);
}

TEST(deep_stacks_of_new_threads_are_whole)
{
    need_pmu();
    need_root();
    REQUIRE(!prof_top(ARGV("record", "-o", "split.prof", "-e", "cycles", "-c", "5000000", "--"),
                      ARGV(built("tests/counters/perf/overflow/abyss"), "thread", "40", "400"),
                      false)
                 ->status);

    g_auto(GStrv) lines = g_strsplit(report_as("folded"), "\n", -1);
    unsigned stacks = 0;
    for (char **line = lines; *line; line++)
        if (strstr(*line, "_work;"))
            stacks += CHECK(strstr(*line, strstr(*line, "left_work") ? ";take_turns;left;"
                                                                     : ";take_turns;right;"));
    CHECK(stacks >= 2);
}

TEST(a_fixed_period_weighs_each_sample_by_it)
{
    need_pmu();
    json_t *report = record_split(ARGV("-e", "cycles:u", "-c", "1000000"), turns_for(0.3), 0);

    check_split(report, "cycles:u");
    CHECK_NEAR(metric_member(report, "cycles:u", "total") /
                   metric_member(report, "cycles:u", "samples"),
               1e6, 1e4);
}

TEST(the_default_is_cycles_with_instructions_in_later_threads_too)
{
    need_pmu();
    json_t *report = record_split(NULL, turns_for(0.3), 2);
    json_t *first = json_array_get(json_object_get(report, "metrics"), 0);

    if (!g_strcmp0(json_string_value(json_object_get(first, "name")), "samples"))
        first = json_array_get(json_object_get(report, "metrics"), 1);
    CHECK_TEXT(json_string_value(json_object_get(first, "name")), "cycles");

    double later = function_total(report, "late_thread", "instructions") /
                   function_total(report, "main", "instructions");
    printf("# two later threads have %.3f times the instructions of the first\n", later);
    CHECK_NEAR(later, 2, 0.1);
    CHECK(function_total(report, "late_thread", "ipc") > 0);
}

TEST(a_native_name_samples)
{
    static const char *const names[] = {"arm_ac57::CPU_CYCLES", "UNHALTED_CORE_CYCLES",
                                        "CYCLES_NOT_IN_HALT", "CPU_CLK_UNHALTED", "CPU_CYCLES"};

    need_pmu();
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
        g_autoptr(pt_plan) plan = NULL;
        g_autoptr(pt_error) error = pt_plan_create(names[i], &plan);

        if (!error) {
            check_split(record_split(ARGV("-e", names[i]), turns_for(0.3), 0), names[i]);
            return;
        }
        REQUIRE_THAT(!in_guest(), "%s", error->cause);
    }
    check_skip("libpfm4 does not know this CPU");
}

static void check_against_papi(json_t *report, const char *turns, const char *preset, double margin)
{
    double ratio = function_total(report, "work", preset) / papi_count(turns, preset);

    printf("# %s is %.4f of PAPI's own count\n", preset, ratio);
    CHECK_NEAR(ratio, 1, margin);
}

TEST(presets_agree_with_papis_own_counting)
{
    need_pmu();
    const char *turns = turns_for(0.4);
    json_t *report = record_split(ARGV("-e", "{PAPI_TOT_CYC,PAPI_TOT_INS}:uS"), turns, 0);

    check_split(report, "PAPI_TOT_CYC");
    check_against_papi(report, turns, "PAPI_TOT_INS", 0.01);
    /* On real hardware two runs of the same work take different numbers of cycles. */
    if (in_guest())
        check_against_papi(report, turns, "PAPI_TOT_CYC", 0.01);
}

TEST(the_live_table_shows_ipc)
{
    need_pmu();
    struct child *top =
        prof_top(ARGV("--batch", "--", built("tests/guest/split"), turns_for(0.3)), NULL, false);
    const char *table = check_defer(g_free, g_ascii_strdown(child_stdout(top), -1));

    CHECK_THAT(!top->status, "%s", child_stderr(top));
    CHECK_CONTAINS(table, "cycles");
    CHECK_CONTAINS(table, "ipc");
    CHECK_CONTAINS(table, "heavy");
}

/* The figure that follows @label in the finding on @event. */
static double figure_of(const char *findings, const char *event, const char *label)
{
    const char *finding = strstr(findings, text("ok       %s ", event));
    const char *figure = finding ? strstr(finding, label) : NULL;

    REQUIRE_THAT(figure, "%s is not right in:\n%s", event, findings);
    return g_ascii_strtod(figure + strlen(label), NULL);
}

static void check_place(const char *findings, const char *event, double points)
{
    CHECK_NEAR(figure_of(findings, event, "place right: "), figure_of(findings, event, "(known "),
               points);
}

/* An ordinary user counts no kernel code, so the totals must be nearly exact. Places get four
 * times what chance does to 600 samples. */
TEST(the_counters_pass_their_own_check)
{
    need_pmu();
    struct child *doctor = prof_top(ARGV("doctor", "--check-counters"), NULL, true);
    if (!in_guest() && strstr(child_stderr(doctor), "perf_event_paranoid"))
        doctor = prof_top(ARGV("doctor", "--check-counters"), NULL, false);

    const char *findings = child_stdout(doctor);
    g_auto(GStrv) lines = g_strsplit(findings, "\n", -1);
    for (char **line = lines; *line; line++)
        printf("# %s\n", *line);
    CHECK_THAT(!doctor->status, "%s", child_stderr(doctor));
    CHECK_NEAR(figure_of(findings, "instructions", "total right: "), 1, 0.025);
    check_place(findings, "instructions", 5);
    check_place(findings, "cycles", 8);
    if (in_guest())
        CHECK_CONTAINS(findings, "\n2 right, 0 wrong.");
    else
        CHECK_NEAR(figure_of(findings, "instructions", "), "), 100, 2);
    if (strstr(findings, "  branches "))
        CHECK_NEAR(figure_of(findings, "branches", "total right: "), 1, 0.025);
}
