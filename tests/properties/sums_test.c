/* What holds for every profile, tried on seeded random ones. tests/store compares rows in this way;
 * these compare what queries and reports make of them. */
#include "src/profile/rows.h"
#include "src/store/recording.h"
#include "tests/report/fixture.h"
#include "tests/store/profiles.h"
#include "tests/support/folded.h"

#define SEEDS 24

/* Odd seeds share their metric. */
static struct pt_profile *random_profile(uint32_t seed)
{
    struct pt_profile *profile = empty_profile();

    for (uint32_t thread = 0; thread <= seed % 3; thread++)
        grow_profile(profile, 2 * (seed + 100 * thread) + 1, 5 + 7 * (int)seed);
    return profile;
}

static void add_values(void *sum, const struct pt_sample *rows, size_t count)
{
    for (size_t i = 0; i < count; i++)
        *(uint64_t *)sum += rows[i].value;
}

/* Takes @rows. */
static uint64_t sum_of(struct pt_rows *rows, bool totals)
{
    uint64_t sum = 0;

    for (uint32_t i = 0; i < rows->count; i++)
        sum += (totals ? rows->rows[i].total : rows->rows[i].self)->sum;
    pt_rows_destroy(rows);
    return sum;
}

static void check_nodes(const struct pt_tree *tree)
{
    for (uint32_t node = 0; node < tree->count; node++) {
        uint64_t sum = pt_tree_self(tree, node)->sum;

        for (uint32_t child = tree->nodes[node].first_child; child;
             child = tree->nodes[child].next_sibling)
            sum += pt_tree_total(tree, child)->sum;
        CHECK_EQUAL(sum, pt_tree_total(tree, node)->sum);
    }
}

/* With recursion a sample may pass along several of a function's edges, but never along none. */
static void check_functions(const struct pt_tree *tree, uint64_t whole)
{
    g_autoptr(pt_rows) functions = pt_rows_of_functions(tree);

    for (uint32_t i = 0; i < functions->count; i++) {
        const struct pt_row *row = &functions->rows[i];

        CHECK(row->self->sum <= row->total->sum && row->total->sum <= whole);
        CHECK(row->self->sum + sum_of(pt_rows_of_callees(tree, row->id), true) >= row->total->sum);
    }
}

TEST(self_values_sum_to_the_total_under_any_filter)
{
    for (uint32_t seed = 1; seed <= SEEDS; seed++) {
        struct pt_profile *profile = random_profile(seed);
        struct pt_report_options how = {PT_FILTER_ALL, .per_thread = seed % 5 == 0};
        uint64_t whole = 0;

        how.filter.from = seed % 2 * 2 * PT_SECOND;
        how.filter.thread = seed % 4 ? PT_NONE : 0;
        pt_filter_scan(&how.filter, profile, PT_LOG_SAMPLES, add_values, &whole);

        g_autoptr(pt_tree) tree = pt_tree_create(profile, &how.filter);
        CHECK(whole > 0);
        CHECK_EQUAL(pt_tree_total(tree, 0)->sum, whole);
        CHECK_EQUAL(sum_of(pt_rows_of_functions(tree), false), whole);
        CHECK_EQUAL(sum_of(pt_rows_of_images(profile, tree), false), whole);
        CHECK_EQUAL(sum_of(pt_rows_of_threads(profile, &how.filter), false), whole);
        CHECK_EQUAL(folded_sum(report_text(profile, "folded", how), ""), whole);
        check_nodes(tree);
        check_functions(tree, whole);
    }
}

TEST(reports_are_the_same_once_a_profile_is_saved_and_read_back)
{
    for (uint32_t seed = 1; seed <= SEEDS; seed += 3) {
        struct pt_profile *profile = random_profile(seed);
        struct pt_profile *read = empty_profile();

        REQUIRE_OK(pt_recording_save(profile, scratch("saved")));
        REQUIRE_OK(pt_recording_load(read, scratch("saved")));
        for (const char *const *format = ARGV("flat", "graph", "folded"); *format; format++)
            CHECK_TEXT(report_text(read, *format, PT_REPORT_DEFAULTS),
                       report_text(profile, *format, PT_REPORT_DEFAULTS));
    }
}

static struct pt_profile *merged(struct pt_profile *first, struct pt_profile *second)
{
    struct pt_profile *both = empty_profile();

    REQUIRE_OK(pt_recording_merge(both, first, "first"));
    REQUIRE_OK(pt_recording_merge(both, second, "second"));
    return both;
}

TEST(three_profiles_merge_alike_in_any_order_and_grouping)
{
    for (uint32_t seed = 1; seed <= SEEDS; seed += 6) {
        struct pt_profile *parts[] = {random_profile(seed), random_profile(seed + 1),
                                      random_profile(seed + 2)};
        struct pt_profile *expected = merged(merged(parts[0], parts[1]), parts[2]);

        for (int first = 0; first < 3; first++) {
            for (int step = 1; step < 3; step++) {
                struct pt_profile *other = merged(
                    parts[first], merged(parts[(first + step) % 3], parts[(first + 2 * step) % 3]));

                CHECK(g_str_equal(log_lines(other), log_lines(expected)));
                CHECK_TEXT(report_text(other, "folded", PT_REPORT_DEFAULTS),
                           report_text(expected, "folded", PT_REPORT_DEFAULTS));
            }
        }
    }
}
