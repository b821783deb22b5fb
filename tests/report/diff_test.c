#include "src/report/diff.h"
#include "tests/report/fixture.h"

/* The comparison, or the cause of its failure. */
static const char *compare(const struct pt_profile *before, const struct pt_profile *after,
                           struct pt_diff_options options)
{
    g_autofree char *output = NULL;
    size_t size;
    FILE *out = open_memstream(&output, &size);
    g_autoptr(pt_error) error =
        pt_diff_write(&(struct pt_diff_side){before, PT_FILTER_ALL, "old.prof"},
                      &(struct pt_diff_side){after, PT_FILTER_ALL, "new.prof"}, &options, out);

    fclose(out);
    return squeezed(error ? error->cause : output);
}

static const char *compare_self(const struct pt_profile *before, const struct pt_profile *after)
{
    return compare(before, after, (struct pt_diff_options){0});
}

TEST(changes_are_ranked_and_judged)
{
    struct pt_profile *before = blank_profile(), *after = blank_profile();

    add_time(before, "main>slower", 200);
    add_time(after, "main>slower", 500);
    add_time(before, "main>steady", 600);
    add_time(after, "main>steady", 610);
    add_time(before, "main>removed", 200);
    add_time(after, "main>added", 90);

    const char *report = compare_self(before, after);

    CHECK_CONTAINS(report, "cpu-clock went from 1.00s to 1.20s (+20%).");
    CHECK_CONTAINS(report, "+300ms +150% 200ms 500ms 41.7% +21.7 changed app slower\n"
                           "+90.0ms new 0 90.0ms 7.5% +7.5 changed app added\n"
                           "+10.0ms +2% 600ms 610ms 50.8% -9.2 noise app steady\n\nShrank:");
    CHECK_CONTAINS(report, "-200ms gone 200ms 0 0.0% -20.0 changed app removed\n");
    CHECK_CONTAINS(compare(before, after, (struct pt_diff_options){.limit = 1}),
                   "Grew, the first 1 of 3:");
}

TEST(a_longer_run_of_the_same_code_is_only_scaled)
{
    struct pt_profile *before = blank_profile(), *after = blank_profile();

    add_time(before, "a", 300);
    add_time(before, "b", 100);
    add_time(after, "a", 900);
    add_time(after, "b", 300);
    CHECK_CONTAINS(compare_self(before, after),
                   "\n0 changed by more than sampling noise could explain\n2 scaled");
}

TEST(unnamed_code_of_unrelated_files_is_not_pooled)
{
    struct pt_profile *before = blank_profile(), *after = blank_profile();

    add_time(before, "xz!xz+0x10", 300);
    add_time(before, "gzip!gzip+0x10", 200);
    add_time(after, "zstd!zstd+0x10", 100);

    const char *report = compare_self(before, after);

    CHECK_CONTAINS(report, "new 0 100ms 100.0% +100.0 changed zstd [unnamed]");
    CHECK_CONTAINS(report, "gone 300ms 0 0.0% -60.0 changed xz [unnamed]");
}

TEST(functions_are_followed_across_builds)
{
    struct pt_profile *before = blank_profile(), *after = blank_profile();

    add_time(before, "v1!find(int)", 100);
    add_time(after, "v2!find(long)", 101);
    add_time(before, "v1!add(int)", 20);
    add_time(before, "v1!add(double)", 30);
    add_time(after, "v2!add(int)", 22);
    add_time(before, "v1!init", 40);
    add_time(before, "libc.so.6!init", 50);
    add_time(after, "v2!init", 43);
    add_time(after, "libc.so.6!init", 54);
    add_time(before, "v1!v1+0x10", 60);
    add_time(after, "v2!v2+0x20", 65);
    add_time(before, "libc.so.6!libc.so.6+0x30", 70);
    add_time(after, "libc.so.6!libc.so.6+0x30", 76);

    const char *report = compare_self(before, after);

    for (const char *const *row = ARGV(
             "100ms 101ms .* v2 find$", "20.0ms 22.0ms .* v2 add.int.$", "gone .* v1 add.double.$",
             "40.0ms 43.0ms .* v2 init$", "50.0ms 54.0ms .* libc.so.6 init$",
             "60.0ms 65.0ms .* v2 .unnamed.$", "70.0ms 76.0ms .* libc.so.6.0x30$");
         *row; row++)
        CHECK_THAT(g_regex_match_simple(*row, report, G_REGEX_MULTILINE, 0), "no %s in\n%s", *row,
                   report);
}

static void add_twin(struct pt_profile *profile, const char *name, uint64_t twin, const char *file,
                     uint32_t count)
{
    uint32_t caller = stack(profile, "main");
    uint32_t image =
        pt_profile_location(profile, pt_profile_context(profile, caller)->location)->image;
    struct pt_function function = {.image = image, .name = name, .twin = twin};
    struct pt_frame frame = {pt_profile_intern_function(profile, &function), 1, file};
    uint32_t location = pt_profile_intern_logical(profile, &frame);

    add_samples(
        profile, count,
        (struct pt_sample){.context = pt_profile_intern_context(profile, caller, location)});
}

TEST(unrelated_functions_of_one_name_go_by_their_files_or_are_marked)
{
    struct pt_profile *before = blank_profile(), *after = blank_profile();

    add_twin(before, "helper", 1, "/old/a.c", 100);
    add_twin(before, "helper", 2, "/old/b.c", 400);
    add_twin(after, "helper", 7, "/new/b.c", 100);
    add_twin(after, "helper", 8, "/new/a.c", 400);
    add_twin(before, "step", 3, "/old/a.c", 10);
    add_twin(before, "step", 4, "/old/b.c", 20);
    add_twin(after, "step", 9, "", 40);

    const char *report = compare_self(before, after);

    CHECK_CONTAINS(report, "100ms 400ms 74.1% +55.2 changed app helper (a.c)\n");
    CHECK_CONTAINS(report, "400ms 100ms 18.5% -57.0 changed app helper (b.c)\n");
    CHECK_CONTAINS(report, "30.0ms 40.0ms 7.4% +1.7 noise app step [several]\n");

    add_twin(before, "rare", 5, "/old/a.c", 1);
    add_twin(after, "rare", 6, "/new/b.c", 1);
    report = compare_self(before, after);
    CHECK_CONTAINS(report, "app rare (a.c)\n");
    CHECK_CONTAINS(report, "app rare (b.c)\n");
}

TEST(one_long_wait_among_many_short_ones_is_no_evidence)
{
    struct pt_profile *profiles[] = {blank_profile(), blank_profile()};

    for (int side = 0; side < 2; side++) {
        struct pt_profile *profile = profiles[side];
        struct pt_sample erratic = {.metric = OFF_CPU, .context = stack(profile, "read>erratic")};
        struct pt_sample even = {.metric = OFF_CPU, .context = stack(profile, "poll>even")};

        add_samples(profile, 1000, erratic);
        erratic.value = PT_SECOND;
        add_samples(profile, 1 + side, erratic);
        add_samples(profile, 2000 + 1000 * side, even);
    }
    for (int by_total = 0; by_total < 2; by_total++) {
        const char *report =
            compare(profiles[0], profiles[1],
                    (struct pt_diff_options){.metric = "off-cpu", .by_total = by_total});

        CHECK_CONTAINS(report, by_total ? "noise app read\n" : "noise app erratic\n");
        CHECK_CONTAINS(report, by_total ? "scaled app poll\n" : "scaled app even\n");
    }
}

TEST(totals_count_recursion_once)
{
    struct pt_profile *before = blank_profile(), *after = blank_profile();

    add_time(before, "walk>walk>leaf", 100);
    add_time(before, "other", 100);
    add_time(after, "walk>walk>walk>leaf", 400);
    add_time(after, "other", 100);
    CHECK_CONTAINS(compare(before, after, (struct pt_diff_options){.by_total = true}),
                   "+300ms +300% 100ms 400ms 80.0% +30.0 changed app walk\n");
}

/* Samples 100 functions of unequal weight for 5 s, once a @period, with @extra share in one more.
 */
static struct pt_profile *simulate(GRand *random, uint64_t period, double extra)
{
    struct pt_profile *profile = blank_profile();
    uint32_t contexts[101];

    for (int at = 0; at <= 100; at++)
        contexts[at] = stack(profile, text("f%d", at));
    for (uint64_t time = 0; time < 5 * PT_SECOND; time += period) {
        int at = g_rand_double(random) < extra ? 100 : 100 * pow(g_rand_double(random), 3);

        add_samples(profile, 1, (struct pt_sample){.value = period, .context = contexts[at]});
    }
    return profile;
}

TEST(equal_runs_rarely_raise_an_alarm_and_unequal_ones_do)
{
    GRand *random = check_defer((GDestroyNotify)g_rand_free, g_rand_new_with_seed(1));
    int alarms = 0, found = 0;

    for (int pair = 0; pair < 100; pair++) {
        uint64_t period = pair % 2 ? PT_MILLISECOND : 4 * PT_MILLISECOND;
        struct pt_profile *before = simulate(random, period, 0.05);

        alarms += !strstr(compare_self(before, simulate(random, PT_MILLISECOND, 0.05)),
                          "\n0 changed by more than sampling noise could explain\n0 scaled");
        found += !!strstr(compare_self(before, simulate(random, PT_MILLISECOND, 0.12)),
                          "changed app f100\n");
    }
    CHECK_THAT(alarms <= 3, "%d false alarms", alarms);
    CHECK_THAT(found >= 95, "found %d", found);
}

TEST(metrics_must_be_comparable)
{
    g_autoptr(pt_profile) other = pt_profile_create();

    CHECK_TEXT(compare_self(known_profile(), other), "new.prof holds no events to compare");
    REQUIRE_OK(pt_profile_put_metric(other, &(struct pt_metric){.name = "cycles"}, NULL));
    CHECK_TEXT(compare_self(known_profile(), other), "new.prof has no metric named 'cpu-clock'");
    CHECK_CONTAINS(compare(known_profile(), other, (struct pt_diff_options){.metric = "rate"}),
                   "derived");
    CHECK_CONTAINS(compare_self(blank_profile(), known_profile()), "changed app next\n");
}
