#include "src/profile/derived.h"

#include <math.h>

#include "src/profile/summary.h"
#include "tests/support/check.h"

enum {
    DIVISOR,
    DIVIDEND,
    RATIO
};

#define PERIOD 1000

static void add_samples(struct pt_profile *profile, uint32_t metric, uint32_t count)
{
    struct pt_sample row = {.time = PT_SECOND,
                            .value = (uint64_t)count * PERIOD,
                            .count = count,
                            .metric = metric,
                            .context = PT_CONTEXT_ROOT};

    if (count)
        pt_profile_append(profile, PT_LOG_SAMPLES, &row);
}

/* The divisor has 10,000 samples in all, and the dividend @count. */
static struct pt_profile *profile_of(struct pt_metric dividend, uint32_t count,
                                     struct pt_metric ratio)
{
    struct pt_profile *profile =
        check_defer((GDestroyNotify)pt_profile_destroy, pt_profile_create());

    dividend.name = "b";
    ratio.name = "ratio";
    ratio.kind = PT_METRIC_DERIVED;
    REQUIRE_OK(pt_profile_put_metric(profile, &(struct pt_metric){"a", .period = PERIOD}, NULL));
    REQUIRE_OK(pt_profile_put_metric(profile, &dividend, NULL));
    REQUIRE_OK(pt_profile_put_metric(profile, &ratio, NULL));
    pt_profile_put_process(profile, PT_NONE, &(struct pt_process){1, PT_NONE, "p", .host = ""});
    pt_profile_put_thread(profile, PT_NONE, &(struct pt_thread){0, 1, "t", PT_THREAD_RUNNING});
    add_samples(profile, DIVISOR, 10000);
    add_samples(profile, DIVIDEND, count);
    return profile;
}

#define SAMPLED ((struct pt_metric){.frequency = 997})
#define FORMULA(text) ((struct pt_metric){.formula = (text), .unit = PT_UNIT_RATIO})

static struct pt_estimate row_of(const struct pt_profile *profile, uint64_t divisor_samples,
                                 uint64_t dividend_samples)
{
    struct pt_cell cells[] = {{divisor_samples * PERIOD, divisor_samples},
                              {dividend_samples * PERIOD, dividend_samples},
                              {0}};

    return pt_metric_estimate(profile, RATIO, cells);
}

TEST(the_error_follows_from_both_counts_of_samples)
{
    struct pt_estimate quotient = row_of(profile_of(SAMPLED, 10000, FORMULA("b / a")), 100, 400);
    struct pt_estimate share = row_of(profile_of(SAMPLED, 10000, FORMULA("b / (a + b)")), 300, 100);

    CHECK_NEAR(quotient.value, 4, 0);
    CHECK_NEAR(quotient.error, 2 * 4 * sqrt(1 / 100.0 + 1 / 400.0), 1e-3);
    CHECK_NEAR(share.error, 2 * sqrt(0.25 * 0.75 / 400), 1e-4);
}

static uint64_t draw_binomial(GRand *random, unsigned trials, double chance)
{
    uint64_t hits = 0;

    while (trials--)
        hits += g_rand_double(random) < chance;
    return hits;
}

TEST(the_truth_is_within_the_error_19_times_in_20)
{
    struct pt_profile *profile = profile_of(SAMPLED, 10000, FORMULA("b / a"));
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    unsigned within = 0;

    for (int run = 0; run < 500; run++) {
        uint64_t divisor = draw_binomial(random, 10000, 0.01);
        struct pt_estimate row = row_of(profile, divisor, draw_binomial(random, 10000, 0.02));

        within += fabs(row.value - 2) <= row.error;
    }
    CHECK_NEAR(within / 500.0, 0.95, 0.03);
}

TEST(a_ratio_is_blank_where_chance_could_have_made_it)
{
    struct pt_profile *profile = profile_of(SAMPLED, 10000, FORMULA("b / a"));

    CHECK(isnan(row_of(profile, 15, 15).value));
    CHECK(isnan(row_of(profile, 12, 3).value));
    CHECK_NEAR(row_of(profile, 40, 40).value, 1, 0);
}

TEST(next_to_none_among_very_many_is_shown)
{
    struct pt_profile *profile = profile_of(SAMPLED, 10000, FORMULA("b / a"));

    CHECK_NEAR(row_of(profile, 1000, 2).value, 0.002, 1e-9);
    CHECK_NEAR(row_of(profile, 1000, 0).value, 0, 0);
    CHECK_NEAR(row_of(profile, 1000, 0).error, 0.002, 1e-6);
}

TEST(nothing_is_derived_from_a_counter_that_never_counted)
{
    struct pt_metric silent = {.frequency = 997, .counted = true, .silent = true};
    struct pt_profile *profile = profile_of(silent, 0, FORMULA("1000 * b / a"));
    g_autofree char *reason = pt_metric_why_blank(profile, RATIO, (struct pt_cell[3]){0});

    CHECK(isnan(row_of(profile, 1000, 0).value));
    CHECK_TEXT(reason, "b never counted");
    CHECK(isnan(row_of(profile_of(silent, 0, FORMULA("a - b")), 1000, 0).value));
    /* As in perf's files, which cannot tell. */
    CHECK(isnan(row_of(profile_of(SAMPLED, 0, FORMULA("b / a")), 1000, 0).value));
}

TEST(a_zero_that_is_certain_stays_one)
{
    struct pt_metric software = {.frequency = 997, .counted = true};
    struct pt_metric preset = {.formula = "a + 2 * b", .unit = PT_UNIT_COUNT};

    CHECK_NEAR(row_of(profile_of(software, 0, FORMULA("b / a")), 1000, 0).value, 0, 0);
    software.silent = true;
    CHECK_NEAR(row_of(profile_of(software, 0, preset), 7, 0).value, 7 * PERIOD, 0);
}

TEST(a_value_that_was_read_is_no_sample_and_is_called_blurred)
{
    struct pt_profile *profile = profile_of((struct pt_metric){0}, 10000, FORMULA("b / a"));
    struct pt_quality quality;

    pt_quality_measure(profile, &PT_FILTER_ALL, &quality);
    CHECK_EQUAL(quality.samples, 10000);
    CHECK(!pt_metric_is_blurred(profile, DIVISOR) && pt_metric_is_blurred(profile, RATIO));
    CHECK(row_of(profile, 15, 15).value == 1 && isnan(row_of(profile, 15, 15).error));
    REQUIRE(pt_profile_count(profile, PT_TABLE_NOTES) == 1);
    CHECK_CONTAINS(pt_profile_note(profile, 0)->text, "blurred between functions");
}
