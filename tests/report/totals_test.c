/* Totals from the counters themselves, and the part of them that no sample covers. */
#include <jansson.h>

#include "src/report/diff.h"
#include "src/store/recording.h"
#include "tests/report/fixture.h"

enum {
    MISSES,
    LOADS
};

static void add_reading(struct pt_profile *profile, enum pt_reading reading, uint32_t metric,
                        int second, uint64_t value)
{
    pt_profile_append(profile, PT_LOG_READINGS,
                      &(struct pt_sample){START + second * PT_SECOND, value, PT_SECOND, 1, reading,
                                          PT_NONE, .context = metric});
}

/* Twenty samples in the middle of @second, and the reading at its end. */
static void add_second(struct pt_profile *profile, uint32_t metric, int second, uint64_t sampled,
                       uint64_t counted)
{
    struct pt_sample sample = {START + second * PT_SECOND - PT_SECOND / 2, sampled / 20, .count = 1,
                               .metric = metric, .context = stack(profile, "main")};

    for (int i = 0; i < 20; i++)
        pt_profile_append(profile, PT_LOG_SAMPLES, &sample);
    if (!pt_profile_metric(profile, metric)->counted)
        return;
    add_reading(profile, PT_READING_COUNTED, metric, second, counted);
    add_reading(profile, PT_READING_COVERED, metric, second, sampled);
}

/* Misses: 200 of 800 in samples. Loads: 800 of 1,600. */
static struct pt_profile *two_seconds(bool counted)
{
    struct pt_profile *profile =
        check_defer((GDestroyNotify)pt_profile_destroy, pt_profile_create());
    const struct pt_metric metrics[] = {
        {"misses", .counted = counted},
        {"loads", .counted = counted},
        {"rate", "misses / loads", PT_METRIC_DERIVED, .unit = PT_UNIT_RATIO},
    };

    for (size_t i = 0; i < G_N_ELEMENTS(metrics); i++)
        REQUIRE_OK(pt_profile_put_metric(profile, &metrics[i], NULL));
    pt_profile_put_process(profile, PT_NONE, &(struct pt_process){40, PT_NONE, .name = "app"});
    pt_profile_put_thread(profile, PT_NONE, &(struct pt_thread){.tid = 40, .name = "app"});
    pt_profile_observe(profile, START);
    add_second(profile, MISSES, 1, 100, 100);
    add_second(profile, LOADS, 1, 400, 800);
    add_second(profile, MISSES, 2, 100, 700);
    add_second(profile, LOADS, 2, 400, 800);
    pt_profile_observe(profile, START + 2 * PT_SECOND);
    return profile;
}

/* -1 if it is absent. */
static double figure(const struct pt_profile *profile, struct pt_filter filter, size_t metric,
                     const char *key)
{
    json_auto_t *root = json_loads(
        report_text(profile, "json", (struct pt_report_options){.filter = filter}), 0, NULL);
    json_t *value = json_object_get(json_array_get(json_object_get(root, "metrics"), metric), key);

    return value ? json_number_value(value) : -1;
}

static const char *flat(const struct pt_profile *profile)
{
    return squeezed(report_text(profile, "flat", PT_REPORT_DEFAULTS));
}

TEST(the_count_is_the_total_and_the_rest_is_a_row)
{
    struct pt_profile *profile = two_seconds(true);

    CHECK_CONTAINS(flat(profile), "misses: 800 counted, 25.0% in samples\n");
    CHECK_CONTAINS(flat(profile), "\n600 800 [not sampled]\n");
    CHECK_CONTAINS(report_text(profile, "html", PT_REPORT_DEFAULTS), "600 misses, 800 loads");
    CHECK_EQUAL(figure(profile, PT_FILTER_ALL, MISSES, "total"), 200);
    CHECK_EQUAL(figure(profile, PT_FILTER_ALL, MISSES, "counted"), 800);
    CHECK_EQUAL(figure(profile, PT_FILTER_ALL, MISSES, "not_sampled"), 600);
}

TEST(a_ratio_says_what_it_is_computed_from)
{
    CHECK_CONTAINS(flat(two_seconds(true)), "rate: 0.50 (misses / loads), from the counts\n");
    CHECK_CONTAINS(flat(two_seconds(false)), "rate: 0.25 (misses / loads), from the samples\n");
    CHECK_NEAR(figure(two_seconds(true), PT_FILTER_ALL, 2, "counted"), 0.5, 0);
}

TEST(a_range_has_its_own_count_and_a_thread_has_none)
{
    struct pt_profile *profile = two_seconds(true);
    struct pt_filter first = PT_FILTER_ALL, second = first, quiet = first, thread = first;

    first.to = second.from = START + PT_SECOND;
    quiet.to = START + PT_SECOND / 4;
    thread.thread_name = "app";
    CHECK_EQUAL(figure(profile, first, MISSES, "counted"), 100);
    CHECK_EQUAL(figure(profile, second, MISSES, "counted"), 700);
    CHECK_EQUAL(figure(profile, quiet, MISSES, "counted"), 0);
    CHECK_NEAR(figure(profile, thread, MISSES, "counted"), -1, 0);
}

TEST(merged_runs_have_a_count_only_if_each_has)
{
    struct pt_profile *both = two_seconds(true), *old_first = two_seconds(false);

    REQUIRE_OK(pt_recording_save(two_seconds(true), scratch("counted")));
    REQUIRE_OK(pt_recording_load(both, scratch("counted")));
    CHECK_EQUAL(figure(both, PT_FILTER_ALL, MISSES, "counted"), 1600);
    REQUIRE_OK(pt_recording_merge(both, two_seconds(false), "old"));
    REQUIRE_OK(pt_recording_load(old_first, scratch("counted")));
    CHECK_NEAR(figure(both, PT_FILTER_ALL, MISSES, "counted"), -1, 0);
    CHECK_NEAR(figure(old_first, PT_FILTER_ALL, MISSES, "counted"), -1, 0);
    CHECK(!strstr(flat(both), "[not sampled]"));
}

TEST(a_count_that_missed_threads_is_a_lower_bound)
{
    struct pt_profile *profile = two_seconds(true);

    add_reading(profile, PT_READING_MISSED, MISSES, 2, PT_SECOND / 2);
    CHECK_CONTAINS(flat(profile), "misses: at least 800 counted");
    CHECK_CONTAINS(flat(profile), "from the samples");
    CHECK_NEAR(figure(profile, PT_FILTER_ALL, MISSES, "counted"), -1, 0);
}

TEST(a_counter_that_never_ran_has_no_count)
{
    struct pt_profile *profile = two_seconds(true);

    add_reading(profile, PT_READING_ENABLED, MISSES, 2, PT_SECOND);
    CHECK_NEAR(figure(profile, PT_FILTER_ALL, MISSES, "counted"), -1, 0);
}

TEST(a_comparison_is_of_counts)
{
    struct pt_diff_side before = {
        .profile = two_seconds(true), .filter = PT_FILTER_ALL, .label = "a"};
    struct pt_profile *grown = two_seconds(true);
    struct pt_diff_side after = {.profile = grown, .filter = PT_FILTER_ALL, .label = "b"};
    FILE *out = fopen(scratch("diff"), "w");

    add_reading(grown, PT_READING_COUNTED, MISSES, 2, 100);
    REQUIRE_OK(pt_diff_write(&before, &after, &(struct pt_diff_options){0}, out));
    fclose(out);
    CHECK_CONTAINS(file_text(scratch("diff")), "misses went from 800 to 900");
    CHECK_CONTAINS(file_text(scratch("diff")), "[not sampled] went from 600 to 700");
}
