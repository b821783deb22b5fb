/* Top-down on each modelled CPU, for two functions whose shares are known. */
#include "tests/model/pipelines.h"
#include "tests/model/recorded.h"
#include "tests/tui/terminal.h"

#define WATCHDOG "PMU_MODEL_WATCHDOG=1"
#define LONG_TURNS 40000 /* microseconds */
#define BRIEF_TURNS 30

/* Which of level 1 a CPU splits. */
enum {
    RETIRING = 1 << PT_TOPDOWN_RETIRING,
    BACKEND = 1 << PT_TOPDOWN_BACKEND,
    ALL = (1 << PT_TOPDOWN_LEVEL_1) - 1,
};

static const char *const functions[] = {"first_function", "second_function"};

static struct recorded record_turns(struct pipeline pipeline, const char *events, int microseconds,
                                    int milliseconds)
{
    struct recorded run = record((struct recipe){
        pipeline.cpu, events, ARGV("-F", "4999"),
        .model = {pipeline_settings(pipeline), .unprivileged = true},
        .command = ARGV(turns_program(), text("%d", microseconds), text("%d", milliseconds))});

    run.title =
        text("%s, %s, shared %g %s", pipeline.cpu, events, pipeline.shared, pipeline.more ?: "");
    return run;
}

static json_t *part_of(const struct recorded *run, const char *function, const char *key)
{
    size_t index;
    json_t *entry, *found = NULL;

    json_array_foreach(json_object_get(run->report, "functions"), index, entry)
    {
        if (g_str_equal(text_at(entry, "name"), function))
            found = entry;
    }
    REQUIRE_THAT(found, "%s: no %s", run->title, function);
    return json_object_get(found, key);
}

static double number_at(const json_t *object, const char *key)
{
    return json_is_number(json_object_get(object, key))
               ? json_number_value(json_object_get(object, key))
               : NAN;
}

static void check_sum(const struct recorded *run, const json_t *shares)
{
    double sum = 0;

    for (int share = 0; share < PT_TOPDOWN_LEVEL_1; share++)
        sum += number_at(shares, pt_topdown_names[share]);
    CHECK_THAT(fabs(sum - 1) < 1e-6, "%s: the shares add up to %f", run->title, sum);
}

static void check_functions(const struct recorded *run, unsigned split, double margin)
{
    for (int function = 0; function < 2; function++) {
        const json_t *self = part_of(run, functions[function], "self");

        check_sum(run, self);
        for (int share = 0; share < PT_TOPDOWN_SHARES; share++) {
            double value = number_at(self, pt_topdown_names[share]);

            if (share < PT_TOPDOWN_LEVEL_1 || split >> (share - PT_TOPDOWN_LEVEL_1) / 2 & 1)
                CHECK_THAT(fabs(value - known_shares[function][share]) <= margin,
                           "%s: %s of %s is %.3f, not %.2f", run->title, pt_topdown_names[share],
                           functions[function], value, known_shares[function][share]);
        }
    }
}

/* The functions do equal work, but a busy host gives them unequal time. The first event counts
 * cycles or slots. */
static double known_backend_of_program(const struct recorded *run)
{
    const char *event = text_at(json_array_get(metrics_of_kind(run, "event"), 0), "name");
    double first = number_at(part_of(run, functions[0], "self"), event);
    double second = number_at(part_of(run, functions[1], "self"), event);

    CHECK_NEAR(first / (first + second), 0.5, 0.2);
    return (first * known_shares[0][PT_TOPDOWN_BACKEND] +
            second * known_shares[1][PT_TOPDOWN_BACKEND]) /
           (first + second);
}

static void check_program(const struct recorded *run)
{
    const json_t *shares = json_object_get(json_object_get(run->report, "topdown"), "shares");

    check_sum(run, shares);
    CHECK_NEAR(number_at(shares, "backend-bound"), known_backend_of_program(run), 0.05);
    CHECK_CONTAINS(text_at(json_object_get(run->report, "topdown"), "sentence"), "-e cache next");
    check_sum(run,
              json_object_get(json_array_get(json_object_get(run->report, "threads"), 0), "total"));
    CHECK_NOT_NOTED(run, "never runs");
    CHECK_NOT_NOTED(run, "blurred");
}

TEST(each_cpu_gives_each_function_its_own_shares)
{
    static const struct {
        struct pipeline pipeline;
        unsigned split;
        int milliseconds; /* more where more groups take turns */
    } rows[] = {
        {{"haswell", .width = 4}, 0, 160},
        {{"skylake", .width = 4}, ALL & ~RETIRING, 480},
        {{"skylake", 4, 0.8, WATCHDOG}, ALL & ~RETIRING, 960},
        {{"icelake", 5, .more = WATCHDOG}, ALL & ~RETIRING, 640},
        {{"sapphirerapids", .width = 6}, ALL, 160},
        {{"alderlake", 6, .more = WATCHDOG}, BACKEND, 320},
        {{"zen4", 6, 0.5, WATCHDOG}, ALL, 640},
        {{"zen5", .width = 8}, ALL, 480},
        {{"neoverse", 5, .more = WATCHDOG}, 0, 640},
        {{"neoverse-v3", .width = 5}, 0, 160},
    };

    for (size_t i = 0; i < G_N_ELEMENTS(rows); i++) {
        struct recorded run =
            record_turns(rows[i].pipeline, "topdown", LONG_TURNS, rows[i].milliseconds);

        check_functions(&run, rows[i].split, 0.04);
        check_program(&run);
        if (g_str_equal(rows[i].pipeline.cpu, "zen4"))
            CHECK_NEAR(figure(&run, "smt-contention", "counted"), 0.25, 0.03);
    }
}

/* Shares that were read at another event's samples would be 30 points off. */
TEST(so_it_does_for_turns_far_shorter_than_a_period)
{
    struct recorded run =
        record_turns((struct pipeline){"sapphirerapids", .width = 6}, "topdown", BRIEF_TURNS, 500);

    check_functions(&run, ALL, 0.15);
}

/* Each interval is exact, so the few that span two functions would show. */
TEST(under_a_leader_a_function_gets_the_intervals_that_it_holds_whole)
{
    static const struct {
        struct pipeline pipeline;
        const char *events;
        unsigned split;
    } rows[] = {
        {{"icelake", 5, .more = "PMU_MODEL_KERNEL=6.1.0"},
         "{slots,topdown-retiring,topdown-bad-spec,topdown-fe-bound,topdown-be-bound}",
         0},
        {{"sapphirerapids", .width = 6}, "topdown:S", ALL},
        {{"alderlake", .width = 6}, "topdown:S", 0},
    };

    for (size_t i = 0; i < G_N_ELEMENTS(rows); i++) {
        struct recorded run = record_turns(rows[i].pipeline, rows[i].events, 5000, 120);
        double coverage = number_at(part_of(&run, functions[1], "topdown_coverage"), "self");

        check_functions(&run, rows[i].split, 0.006);
        check_program(&run);
        CHECK(coverage > 0.75 && coverage < 1);
        check_sum(&run, part_of(&run, "main", "total"));
    }
}

TEST(under_a_leader_brief_functions_get_no_shares)
{
    struct recorded run =
        record_turns((struct pipeline){"icelake", .width = 5}, "topdown:S", BRIEF_TURNS, 150);

    for (int function = 0; function < 2; function++) {
        CHECK(isnan(number_at(part_of(&run, functions[function], "self"), "retiring")));
        CHECK_NEAR(number_at(part_of(&run, functions[function], "topdown_coverage"), "self"), 0.5,
                   0.2);
    }
    check_program(&run);
}

TEST(a_cpu_without_the_events_names_the_nearest_thing)
{
    for (const char *const *cpu = ARGV("zen3", "apple"); *cpu; cpu++) {
        struct child *refused = try_to_record((struct recipe){*cpu, .events = "topdown"});

        CHECK_EQUAL(refused->status, 1);
        CHECK_CONTAINS(child_stderr(refused), "the nearest is -e cycles,cache,branch:");

        struct recorded run =
            record((struct recipe){*cpu, "cycles,cache,branch", .model.unprivileged = true});
        CHECK(find_metric(&run, "ipc"));
    }
    CHECK_CONTAINS(child_stderr(try_to_record((struct recipe){"zen4", .events = "topdown:S"})),
                   "leave out the S");
}

TEST(one_key_switches_a_live_run_to_the_set_that_is_advised)
{
    const char *const *settings =
        pipeline_settings((struct pipeline){"sapphirerapids", .width = 6});
    struct terminal *terminal = terminal_open(
        ARGV(built("tests/model/prof-top-model"), "-e", "topdown", "--", turns_program(), "1000",
             "60000"),
        &(struct terminal_options){
            .env = ARGV("PMU_MODEL=sapphirerapids", settings[0], settings[1], settings[2])});

    terminal_await_pattern(
        terminal, "The bottleneck is memory \\(\\d+% of slots\\): try -e cache next. x Switch");
    terminal_await_pattern(terminal, "█+▚?▓?░{6,} .*second_function");
    TERMINAL_PRESS(terminal, "x");
    terminal_await_pattern(terminal, "cache-misses 997 Hz.*\n.* ipc \\d(?s:.*)% .*second_function");
    terminal_await_gone(terminal, "bottleneck");
    TERMINAL_PRESS(terminal, "5", "j");
    terminal_await_pattern(terminal, "retiring-slots .* dropped");
    terminal_quit(terminal);
}

TEST(time_is_still_sampled_after_a_switch_from_a_leaders_group)
{
    for (const char *const *events =
             ARGV("topdown:S",
                  "{slots,topdown-retiring,topdown-bad-spec,topdown-fe-bound,topdown-be-bound}");
         *events; events++) {
        struct terminal *terminal =
            terminal_open(ARGV(built("tests/model/prof-top-model"), "-e", *events, "--",
                               turns_program(), "20000", "60000"),
                          &(struct terminal_options){.env = ARGV("PMU_MODEL=icelake")});

        terminal_await(terminal, "x Switch");
        TERMINAL_PRESS(terminal, "x");
        terminal_await(terminal, "Switched from topdown");
        TERMINAL_PRESS(terminal, "5");
        terminal_await_pattern(terminal, "cycles(-alone)? +[1-9].* 100% ");
        terminal_quit(terminal);
    }
}

TEST(a_sets_rates_come_before_its_counts_and_all_before_the_waiting)
{
    struct terminal *terminal =
        terminal_open(ARGV(built("tests/model/prof-top-model"), "-e", "cycles,cache", "--",
                           turns_program(), "1000", "60000"),
                      &(struct terminal_options){.env = ARGV("PMU_MODEL=sapphirerapids")});

    terminal_await_pattern(terminal, " ipc +miss-rate +rate ");
    terminal_resize(terminal, 220, 24);
    terminal_await_pattern(terminal, "mpki +wall ");
    terminal_quit(terminal);
}
