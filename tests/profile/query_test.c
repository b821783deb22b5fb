#include "src/profile/inversion.h"
#include "src/profile/rows.h"
#include "src/profile/summary.h"
#include "src/profile/waiting.h"
#include "tests/support/check.h"

enum {
    TIME,
    SAMPLES
};

static struct pt_profile *profile;
static uint32_t image;

/* A function per letter. Capitals are glue. */
static uint32_t function(char letter)
{
    struct pt_function row = {image, g_ascii_isupper(letter) ? PT_FUNCTION_GLUE : 0,
                              .name = (char[]){letter, 0}};

    return pt_profile_intern_function(profile, &row);
}

/* "a1 b2c3" is a at line 1 calling b, into whose line 2 c is inlined, at line 3. */
static void add(const char *stack, uint32_t thread, uint64_t second, uint64_t value)
{
    g_auto(GStrv) words = g_strsplit(stack, " ", -1);
    uint32_t context = PT_CONTEXT_ROOT;

    for (char **word = words; *word; word++) {
        struct pt_frame frames[4];
        uint32_t count = 0;
        uint32_t location = PT_LOCATION_TRUNCATED;

        if (**word != '?') {
            for (const char *at = *word; *at; at += 2)
                frames[count++] = (struct pt_frame){function(at[0]), at[1] - '0', "file.c"};
            location = pt_profile_intern_location(profile, image, g_str_hash(*word), 0);
            pt_profile_name_location(profile, location, frames, count);
        }
        context = pt_profile_intern_context(profile, context, location);
    }
    pt_profile_append(profile, PT_LOG_SAMPLES,
                      &(struct pt_sample){second * PT_SECOND, value, .count = 1, .thread = thread,
                                          .context = context});
}

static void build(void)
{
    profile = check_defer((GDestroyNotify)pt_profile_destroy, pt_profile_create());
    image = pt_profile_intern_image(profile, &(struct pt_image){PT_MODULE_FILE, .name = "app"});
    REQUIRE_OK(pt_profile_put_metric(
        profile, &(struct pt_metric){.name = "time", .unit = PT_UNIT_NANOSECONDS}, NULL));
    REQUIRE_OK(pt_profile_put_metric(profile, &PT_SAMPLES_METRIC, NULL));
    pt_profile_put_process(profile, PT_NONE, &(struct pt_process){.pid = 10});
    pt_profile_put_thread(profile, PT_NONE, &(struct pt_thread){.tid = 10, .name = "main"});
    pt_profile_put_thread(profile, PT_NONE, &(struct pt_thread){.tid = 11, .name = "worker"});
    add("m1 r2 r2 r2 l5", 0, 1, 100);
    add("m1 r2 r3", 0, 2, 20);
    add("m2 r4l5", 1, 3, 4);
    add("? l6 G1", 1, 5, 1);
}

static struct pt_tree *tree_of(struct pt_filter filter)
{
    return check_defer((GDestroyNotify)pt_tree_destroy, pt_tree_create(profile, &filter));
}

/* "name self/total" for each row, largest first. A location shows as its line. */
static void check_rows(struct pt_rows *rows, bool lines, const char *expected)
{
    g_autoptr(GString) actual = g_string_new(NULL);

    pt_rows_sort(rows, profile, TIME, false);
    for (const struct pt_row *row = rows->rows; row < rows->rows + rows->count; row++) {
        if (lines)
            g_string_append_printf(actual, "%u",
                                   pt_profile_location(profile, row->id)->frames->line);
        else
            g_string_append(actual, pt_profile_function(profile, row->id)->name);
        g_string_append_printf(actual, " %d/%d ", (int)row->self[TIME].sum,
                               (int)row->total[TIME].sum);
    }
    CHECK_TEXT(g_strchomp(actual->str), expected);
    pt_rows_destroy(rows);
}

TEST(recursion_counts_once_and_inlined_frames_stand_alone)
{
    build();
    struct pt_tree *tree = tree_of(PT_FILTER_ALL);
    g_autoptr(pt_tree) within = pt_tree_create_within(profile, &PT_FILTER_ALL, function('r'));

    CHECK_EQUAL(pt_tree_total(tree, 0)[SAMPLES].sum, 4);
    check_rows(pt_rows_of_functions(tree), false,
               "l 104/105 r 20/124 G 1/1 m 0/124 [truncated] 0/1");
    check_rows(pt_rows_of_callers(tree, function('r')), false, "r 20/120 m 0/124");
    check_rows(pt_rows_of_callees(tree, function('r')), false, "l 104/104 r 20/120");
    check_rows(pt_rows_of_lines(profile, within, function('r')), true, "3 20/20 2 0/120 4 0/4");
    CHECK_EQUAL(pt_tree_self(tree, pt_tree_hottest_node(tree, function('l'), TIME))[TIME].sum, 100);
}

TEST(the_inverted_tree_starts_at_the_innermost_functions)
{
    build();
    g_autoptr(pt_inversion) inversion = pt_inversion_create(tree_of(PT_FILTER_ALL));

    pt_inversion_unfold(inversion, 0);
    check_rows(pt_rows_of_callees(pt_inversion_tree(inversion), PT_FUNCTION_ROOT), false,
               "l 0/104 r 0/20 G 0/1");
}

TEST(filters_pick_by_thread_and_time_and_hide_glue)
{
    struct pt_filter filter = PT_FILTER_ALL;

    build();
    filter.thread_name = "11";
    CHECK_EQUAL(pt_tree_total(tree_of(filter), 0)[TIME].sum, 5);
    filter.thread_name = "main";
    filter.from = 2 * PT_SECOND;
    CHECK_EQUAL(pt_tree_total(tree_of(filter), 0)[TIME].sum, 20);

    filter = PT_FILTER_ALL;
    filter.from = 5 * PT_SECOND;
    filter.hide_glue = true;
    check_rows(pt_rows_of_functions(tree_of(filter)), false, "l 1/1 [truncated] 0/1");
}

TEST(a_late_name_reaches_earlier_samples)
{
    struct pt_quality quality;

    build();
    uint32_t location = pt_profile_intern_location(profile, image, 1, 0);
    struct pt_sample sample = {9 * PT_SECOND, 7, .count = 1,
                               .context = pt_profile_intern_context(profile, 0, location)};
    struct pt_filter filter = PT_FILTER_ALL;
    pt_profile_append(profile, PT_LOG_SAMPLES, &sample);
    filter.from = sample.time;
    check_rows(pt_rows_of_functions(tree_of(filter)), false, "app+? 7/7");
    pt_quality_measure(profile, &PT_FILTER_ALL, &quality);
    CHECK(quality.samples == 5 && quality.unnamed == 1 && quality.truncated == 1);

    uint64_t revision = pt_profile_revision(profile);
    pt_profile_name_location(profile, location, &(struct pt_frame){.function = function('n')}, 1);
    check_rows(pt_rows_of_functions(tree_of(filter)), false, "n 7/7");
    CHECK(pt_profile_row_revision(profile, PT_TABLE_LOCATIONS, location) > revision);
}

TEST(cpu_time_that_no_sample_saw_is_told)
{
    struct pt_sample reading = {PT_SECOND, PT_SECOND, .count = 1, .metric = PT_READING_CPU_TIME};
    struct pt_quality quality;

    build();
    pt_profile_append(profile, PT_LOG_READINGS, &reading);
    reading.metric = PT_READING_SEEN_TIME;
    reading.value /= 4;
    pt_profile_append(profile, PT_LOG_READINGS, &reading);
    pt_quality_measure(profile, &PT_FILTER_ALL, &quality);
    CHECK_NEAR(pt_quality_seen_share(profile, &quality), 0.25, 0);
    CHECK_EQUAL(pt_quality_not_sampled(profile, &quality), 750 * PT_MILLISECOND);
}

TEST(cpu_time_of_no_thread_is_no_part_of_a_thread_or_a_process)
{
    struct pt_sample reading = {PT_SECOND, PT_SECOND, .count = 1, .metric = PT_READING_CPU_TIME};
    struct pt_filter filters[] = {PT_FILTER_ALL, PT_FILTER_ALL, PT_FILTER_ALL, PT_FILTER_ALL};

    build();
    pt_profile_append(profile, PT_LOG_READINGS, &reading);
    reading.thread = PT_NONE;
    pt_profile_append(profile, PT_LOG_READINGS, &reading);
    reading.metric = PT_READING_LOST;
    pt_profile_append(profile, PT_LOG_READINGS, &reading);
    filters[1].thread = 0;
    filters[2].process = 0;
    filters[3].thread_name = "main";
    for (size_t i = 0; i < G_N_ELEMENTS(filters); i++) {
        struct pt_quality quality;
        struct pt_core_use use;

        pt_quality_measure(profile, &filters[i], &quality);
        pt_core_use_measure(profile, &filters[i], 0, &use);
        CHECK_EQUAL(quality.cpu_time, (i ? 1 : 2) * PT_SECOND);
        CHECK_EQUAL(quality.lost, reading.value);
        CHECK_NEAR(use.work, i ? 0.25 : 0.5, 0);
    }
}

TEST(trends_and_top_functions_follow_the_samples)
{
    build();
    uint32_t leaf = function('l');
    g_autofree uint64_t *trend =
        pt_trend_measure(profile, &PT_FILTER_ALL, PT_TREND_OF_FUNCTIONS, TIME, &leaf, 1, 2);
    g_autofree struct pt_thread_usage *usage =
        pt_thread_usage_measure(profile, &PT_FILTER_ALL, TIME);

    CHECK(trend[0] == 100 && trend[1] == 4);
    CHECK(usage[0].top_function == leaf && usage[1].top_function == leaf);
}

static double ratio_between(uint64_t from_second, uint64_t to_second)
{
    struct pt_filter filter = PT_FILTER_ALL;

    filter.from = from_second * PT_SECOND;
    filter.to = to_second * PT_SECOND;

    g_autoptr(pt_tree) tree = pt_tree_create(profile, &filter);
    return pt_metric_value(profile, pt_profile_find_metric(profile, "ratio"),
                           pt_tree_total(tree, 0));
}

TEST(a_ratio_is_blank_over_time_in_which_an_operand_was_not_sampled)
{
    struct pt_metric late = {.name = "late", .since = 20 * PT_SECOND};
    struct pt_metric ratio = {"ratio", "late / time", .kind = PT_METRIC_DERIVED};
    uint32_t id;

    build();
    REQUIRE_OK(pt_profile_put_metric(profile, &late, &id));
    REQUIRE_OK(pt_profile_put_metric(profile, &ratio, NULL));
    for (uint64_t second = 10; second < 50; second++) {
        add("m1", 0, second, 2);
        if (second >= 20 && second < 40)
            pt_profile_append(profile, PT_LOG_SAMPLES,
                              &(struct pt_sample){second * PT_SECOND, 6, .count = 1, .metric = id});
    }
    late.until = 39 * PT_SECOND;
    REQUIRE_OK(pt_profile_put_metric(profile, &late, NULL));
    CHECK_NEAR(ratio_between(20, 40), 3, 0);
    CHECK(isnan(ratio_between(19, 40)));
    CHECK(isnan(ratio_between(20, 41)));
}
