/* Whether each counter lands on the right one of two functions that are shorter than a period. */
#include "tests/model/recorded.h"
#include "tests/support/folded.h"

#define MARGIN 5.0 /* percentage points */
#define RATE 4999

/* A part of the margin is left for the time outside of the two functions. */
#define ENOUGH_SAMPLES samples_for_margin(MARGIN - 0.5)
#define LONG_ENOUGH (1000 * ENOUGH_SAMPLES / RATE)
#define AT_RATE "-F", G_STRINGIFY(RATE)

static void check_share(const struct recorded *run, const char *metric, double of_touch_page)
{
    const char *folded = folded_of(run->path, metric);
    double touching = folded_percent(folded, ";touch_page(;|$)");
    double computing = folded_percent(folded, ";compute(;|$)");

    CHECK_THAT(MIN(touching, of_touch_page) + MIN(computing, 100 - of_touch_page) >= 100 - MARGIN,
               "%s: of %s, touch_page has %.1f%% and compute %.1f%%", run->title, metric, touching,
               computing);
}

TEST(the_default_on_every_cpu)
{
    for (const char *const *cpu = MODELLED_CPUS; *cpu; cpu++) {
        struct recorded run =
            record((struct recipe){*cpu, NULL, ARGV(AT_RATE), LONG_ENOUGH,
                                   .model.settings = ARGV("PMU_MODEL_AS_FAULTS=instructions")});

        check_share(&run, "cycles", 50);
        check_share(&run, "instructions", 100);
    }
}

/* The filter reads the counters underneath the model, so only the samples are checked here. */
TEST(events_on_the_cpus_have_a_fixed_period_and_serve_each_kind_of_core)
{
    need_root();
    for (const char *const *cpu = ARGV("alderlake", "zen4", "apple"); *cpu; cpu++) {
        struct recorded run = record((struct recipe){
            *cpu, NULL, ARGV(AT_RATE, "--cpu-wide", "always"), .milliseconds = LONG_ENOUGH});

        check_share(&run, "cycles", 50);
        CHECK_TEXT(model_log_values("target=all meaning=cycles", "frequency"), "0");
        CHECK_TEXT(model_log_values("target=all meaning=instructions", "pmu"),
                   model_log_values("target=other meaning=instructions", "pmu"));
        CHECK_NOT_NOTED(&run, "unsampled");
    }
}

TEST(a_software_group_under_the_kernel_engine)
{
    struct recorded run = record((struct recipe){.events = "{cpu-clock,page-faults}",
                                                 .arguments = ARGV(AT_RATE, "--engine", "kernel"),
                                                 .milliseconds = LONG_ENOUGH});

    check_share(&run, "cpu-clock", 50);
    check_share(&run, "page-faults", 100);
}

/* At the default rate, since the signals for the faults take their time out of touch_page. */
TEST(a_software_group_under_the_signal_engine)
{
    struct recorded run = record((struct recipe){.events = "{cpu-clock,page-faults}",
                                                 .arguments = ARGV("--engine", "signal"),
                                                 .milliseconds = ENOUGH_SAMPLES});

    check_share(&run, "cpu-clock", 50);
    check_share(&run, "page-faults", 100);
}

/* Many samples of the clock take the handler into fresh pages of the channel. */
TEST(the_signal_handlers_own_faults_are_not_the_programs)
{
    struct recorded run = record((struct recipe){.events = "cpu-clock,page-faults/period=1/",
                                                 .arguments = ARGV(AT_RATE, "--engine", "signal"),
                                                 .milliseconds = 200});
    const char *folded = folded_of(run.path, "page-faults/period=1/");

    CHECK(folded_sum(folded, ";touch_page$") > 100);
    /* Its first call may have to map the code of the clock. */
    CHECK_NEAR(folded_sum(folded, ";compute(;|$)"), 0, 2);
}

/* The faults then go where the time goes, which is the blur that the other tests rule out. */
static void check_read_at_samples(struct recipe recipe, const char *leader, const char *member)
{
    recipe.events = text("{%s,%s}:S", leader, member);
    recipe.milliseconds = 300;

    struct recorded run = record(recipe);
    double samples = figure(&run, leader, "samples");

    CHECK(figure(&run, member, "total") > samples);
    CHECK_NEAR(folded_percent(folded_of(run.path, member), ";compute(;|$)"), 50, 30);
    CHECK_EQUAL(figure(&run, "samples", "total"), samples);
    CHECK_EQUAL(json_integer_value(json_object_get(run.report, "samples")), samples);
}

TEST(a_group_with_s_is_read_at_its_leaders_samples)
{
    check_read_at_samples((struct recipe){.arguments = ARGV("--engine", "kernel")}, "cpu-clock",
                          "page-faults");
    check_read_at_samples((struct recipe){.arguments = ARGV("--engine", "signal")}, "cpu-clock",
                          "page-faults");
    check_read_at_samples(
        (struct recipe){"skylake", .model.settings = ARGV("PMU_MODEL_AS_FAULTS=instructions")},
        "cycles", "instructions");
    CHECK_TEXT(model_log_values("target=other meaning=instructions", "frequency"), "0");
}
