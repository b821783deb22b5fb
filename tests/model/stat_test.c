/* stat on the modelled CPUs. Their events count page faults here, so that all answers are exact. */
#include "tests/counters/counting/counted.h"
#include "tests/model/pipelines.h"

#define AS_FAULTS "PMU_MODEL_AS_FAULTS=*"
#define EIGHT_EVENTS "r81d0,r82d0,r1d1,r2d1,r4d1,r8d1,r10d1,r20d1"

static json_t *count_on(const char *cpu, const char *const *settings, const char *const *arguments)
{
    return counts_after(
        model_start(cpu, stat_arguments(arguments), &(struct model_options){.settings = settings}),
        0);
}

#define CHECK_AS_FAULTS(counts, metric, rate, margin)                                              \
    CHECK_NEAR(count_total(counts, metric), (rate)*count_total(counts, "page-faults"), margin)

TEST(the_default_has_ipc_and_branches_on_every_cpu)
{
    for (const char *const *cpu = MODELLED_CPUS; *cpu; cpu++) {
        json_t *counts =
            count_on(*cpu, ARGV(AS_FAULTS, "PMU_MODEL_RATES=cycles=40,instructions=100,branch=20"),
                     ARGV(counted_workload(), "moves"));

        CHECK_AS_FAULTS(counts, "cycles", 40, 0);
        CHECK_NEAR(count_figure(counts, "cycles", "running_share"), 1, 0);
        CHECK_NEAR(count_total(counts, "ipc"), 2.5, 0);
        CHECK_NEAR(count_total(counts, "branch-miss-rate"), 0.05, 0);
        CHECK_THAT(!*count_notes(counts), "%s: %s", *cpu, count_notes(counts));
        CHECK_TEXT(model_log_values("target=other", "period"), "0");
        CHECK_TEXT(model_log_values("target=other", "frequency"), "0");
    }
}

TEST(every_set_is_counted_on_every_cpu)
{
    for (const char *const *cpu = MODELLED_CPUS; *cpu; cpu++) {
        json_t *counts =
            count_on(*cpu, ARGV("PMU_MODEL_WATCHDOG=1"),
                     ARGV("-e", "{cache}:P,branch,tlb,memory", counted_workload(), "moves"));
        json_t *metrics = json_object_get(counts, "metrics");

        CHECK(json_array_size(metrics) > 15);
        for (size_t i = 0; i < json_array_size(metrics); i++) {
            const json_t *metric = json_array_get(metrics, i);

            CHECK_THAT(json_is_number(json_object_get(metric, "total")), "%s: %s: %s", *cpu,
                       json_string_value(json_object_get(metric, "name")), count_notes(counts));
        }
    }
}

TEST(events_that_take_turns_are_scaled)
{
    json_t *counts =
        count_on("skylake", ARGV(AS_FAULTS, "PMU_MODEL_SMT=1"),
                 ARGV("-e", EIGHT_EVENTS, "-e", "page-faults", counted_workload(), "moves"));

    CHECK_NEAR(count_figure(counts, "r20d1", "running_share"), 0.5, 0.001);
    CHECK_AS_FAULTS(counts, "r20d1", 1, 2);
    CHECK_CONTAINS(count_notes(counts), "scaled estimates");
}

TEST(a_hybrid_cpus_kinds_add_up_and_one_kind_is_not_scaled)
{
    json_t *counts = count_on("alderlake", ARGV(AS_FAULTS),
                              ARGV("-e", "cpu_core/cycles/,cpu_atom/cycles/,{instructions,faults}",
                                   "-e", "page-faults", counted_workload(), "moves"));
    double big = count_total(counts, "cpu_core/cycles/");
    double small = count_total(counts, "cpu_atom/cycles/");

    CHECK_NEAR(big, 1100, 100);
    CHECK_NEAR(small, 3100, 100);
    CHECK_AS_FAULTS(counts, "instructions", 1, 0);
    CHECK_AS_FAULTS(counts, "faults", 1, 0);
    CHECK_CONTAINS(count_notes(counts), "not counted on the cores of cpu_atom");
}

TEST(a_hybrid_arm_cpu_is_counted_where_events_cannot_name_their_pmu)
{
    json_t *counts = count_on("apple", ARGV(AS_FAULTS, "PMU_MODEL_KERNEL=6.1.0"),
                              ARGV("-e", "cycles,page-faults", counted_workload(), "moves"));

    CHECK_AS_FAULTS(counts, "cycles", 1, 0);
    CHECK_EQUAL(model_log_count("target=other meaning=cycles cpu=-1"), 0);
}

static void check_not_counted(const json_t *counts, const char *metric, const char *reason)
{
    CHECK(isnan(count_total(counts, metric)));
    CHECK_CONTAINS(
        json_string_value(json_object_get(count_entry(counts, "metrics", metric), "reason")) ?: "",
        reason);
    CHECK_CONTAINS(count_notes(counts), reason);
}

TEST(an_event_without_a_counter_is_no_zero)
{
    const char *const *crowded = ARGV("PMU_MODEL_SMT=1", "PMU_MODEL_WATCHDOG=1");
    json_t *counts = count_on("skylake", crowded,
                              ARGV("-e", "{cycles,r81d0,r82d0,r1d1,r2d1,r4d1},instructions", "-e",
                                   "stalled-cycles-backend", "true"));

    check_not_counted(counts, "cycles", "never got a counter");
    check_not_counted(counts, "r4d1", "does not fit into the group");
    check_not_counted(counts, "stalled-cycles-backend", "this CPU has no event");
    CHECK(count_total(counts, "instructions") > 0);
    CHECK(isnan(count_total(counts, "ipc")));

    counts =
        count_on("skylake", crowded, ARGV("-e", "r81d0:D,r82d0:D,r1d1:D,r2d1:D,r4d1:D", "true"));
    check_not_counted(counts, "r4d1:D", "is pinned");
}

TEST(a_counter_that_stays_at_zero_is_doubted)
{
    json_t *counts = count_on("skylake", ARGV("PMU_MODEL_SILENT=llc-miss"),
                              ARGV("-e", "cache-misses", counted_workload(), "burns", "user"));

    CHECK_CONTAINS(count_notes(counts), "warning: cache-misses stayed at zero");
}

TEST(threads_are_split_without_further_counters)
{
    for (const char *const *kernel = ARGV("6.1.0", "6.12.0"); *kernel; kernel++) {
        json_t *counts = count_on(
            "zen4",
            ARGV(AS_FAULTS, "PMU_MODEL_RATES=cycles=2", text("PMU_MODEL_KERNEL=%s", *kernel)),
            ARGV("--per-thread", "-e", "{page-faults,cycles},instructions,branch",
                 counted_workload(), "threads"));

        for (const char *const *thread = ARGV("workload", "worker-1", "worker-3"); *thread;
             thread++) {
            CHECK_NEAR(thread_total(counts, *thread, "cycles"),
                       2 * thread_total(counts, *thread, "page-faults"), 0);
            CHECK_NEAR(thread_total(counts, *thread, "ipc"), 0.5, 0);
        }
        CHECK_NEAR(thread_total(counts, "worker-3", "page-faults"), 3015, 15);
        CHECK_NEAR(thread_total(counts, "workload", "page-faults"), 150, 140);
        CHECK_NEAR(count_figure(counts, "cycles", "running_share"), 1, 0);
    }
}

TEST(events_outside_the_cores_have_their_scale_and_unit)
{
    const char *const *arguments = ARGV(
        "-e", "{power/energy-pkg/,page-faults},uncore_imc/cas_count_read/", "-e",
        "uncore_imc_1/cas_count_read/", "--derive", "watts=1e9*power/energy-pkg//elapsed", "true");

    need_root();
    json_t *counts = count_on("icelake", ARGV("PMU_MODEL_UNCORE=1"), arguments);
    CHECK_NEAR(count_total(counts, "power/energy-pkg/"), 2.5, 0);
    CHECK_TEXT(json_string_value(
                   json_object_get(count_entry(counts, "metrics", "power/energy-pkg/"), "unit")),
               "Joules");
    CHECK_NEAR(count_total(counts, "watts") * count_total(counts, "elapsed"), 2.5e9, 1);
    CHECK_NEAR(count_total(counts, "uncore_imc/cas_count_read/"), 3, 0);
    CHECK_NEAR(count_total(counts, "uncore_imc_1/cas_count_read/"), 2, 0);
    CHECK_CONTAINS(count_notes(counts), "power/energy-pkg/ is counted for the whole machine");
    CHECK_EQUAL(model_log_count("target=all"), 0);

    struct model_options user = {ARGV("PMU_MODEL_UNCORE=1"), .unprivileged = true};
    counts = counts_after(model_start("icelake", stat_arguments(arguments), &user), 0);
    check_not_counted(counts, "power/energy-pkg/", "cannot count the whole machine");
    CHECK(count_total(counts, "page-faults") > 0);
}

static const char *const *waiting_for_memory(struct pipeline pipeline)
{
    const char *settings[] = {AS_FAULTS, pipeline_rates(pipeline, 1), "PMU_MODEL_WATCHDOG=1",
                              text("PMU_MODEL_SMT=%d", pipeline.shared > 0), NULL};

    return check_defer(g_free, g_memdup2(settings, sizeof settings));
}

TEST(topdown_gives_the_known_shares_on_each_cpu)
{
    static const struct {
        struct pipeline pipeline;
        const char *events;
        bool splits_backend;
    } rows[] = {
        {{"haswell", .width = 4}, "topdown", false},
        {{"skylake", .width = 4, .shared = 0.8}, "topdown", true},
        {{"icelake", .width = 5}, "topdown", true},
        {{"icelake", .width = 5},
         "{slots,topdown-retiring,topdown-bad-spec,topdown-fe-bound,topdown-be-bound}",
         false},
        {{"sapphirerapids", .width = 6}, "topdown", true},
        {{"sapphirerapids", .width = 6}, "topdown:S", true},
        {{"alderlake", .width = 6}, "topdown", true},
        {{"alderlake", .width = 6}, "topdown:S", false},
        {{"zen4", .width = 6, .shared = 0.5}, "topdown", true},
        {{"zen5", .width = 8}, "topdown", true},
        {{"neoverse", .width = 5}, "topdown", false},
        {{"neoverse-v3", .width = 5}, "topdown", false},
    };

    for (size_t i = 0; i < G_N_ELEMENTS(rows); i++) {
        const char *cpu = rows[i].pipeline.cpu;
        json_t *counts = count_on(cpu, waiting_for_memory(rows[i].pipeline),
                                  ARGV("-e", rows[i].events, counted_workload(), "moves"));
        const json_t *topdown = json_object_get(counts, "topdown");
        double sum = 0;

        for (int share = 0; share < PT_TOPDOWN_LEVEL_1; share++) {
            double value = count_total(counts, pt_topdown_names[share]);

            CHECK_THAT(fabs(value - known_shares[1][share]) < 0.005, "%s, %s: %s is %f", cpu,
                       rows[i].events, pt_topdown_names[share], value);
            sum += value;
        }
        CHECK_NEAR(sum, 1, 1e-6);
        CHECK_TEXT(json_string_value(json_object_get(topdown, "bottleneck")) ?: cpu,
                   rows[i].splits_backend ? "memory-bound" : "backend-bound");
        CHECK_NO_WARNING(counts);
    }
}

TEST(topdown_ends_with_the_bottleneck)
{
    struct model_options user = {waiting_for_memory((struct pipeline){"zen4", .width = 6}),
                                 .unprivileged = true};
    const char *table = child_stderr(model_run(
        "zen4", ARGV("stat", "--per-thread", "-e", "topdown", counted_workload(), "threads"),
        &user));

    CHECK_THAT(
        g_str_has_suffix(table, "\nThe bottleneck is memory (56% of slots): try -e cache next.\n"),
        "%s", table);
    CHECK_THAT(g_regex_match_simple(" 70\\.0\\d .* worker-3 ", table, 0, 0), "%s", table);
}

TEST(a_cpu_without_topdown_names_the_nearest_events)
{
    struct child *stat = model_run("zen2", ARGV("stat", "-e", "topdown", "true"), NULL);

    CHECK_EQUAL(stat->status, 1);
    CHECK_CONTAINS(child_stderr(stat), "the nearest is -e cycles,cache,branch");
}
