/* Calls found one function at a time, against the profile's own queries. */
#include "src/report/edges.h"
#include "tests/report/fixture.h"

static void check_same(const struct pt_profile *profile, struct pt_rows *found,
                       struct pt_rows *expected)
{
    uint32_t at = 0;

    pt_rows_sort(found, profile, CPU_CLOCK, true);
    pt_rows_sort(expected, profile, CPU_CLOCK, true);
    REQUIRE(found->count == expected->count && found->count);
    for (; at < found->count; at++) {
        CHECK_EQUAL(found->rows[at].id, expected->rows[at].id);
        CHECK_EQUAL(found->rows[at].self->sum, expected->rows[at].self->sum);
        CHECK_EQUAL(found->rows[at].total->sum, expected->rows[at].total->sum);
    }
    pt_rows_destroy(expected);
}

TEST(recursion_counts_each_call_once_in_a_stack)
{
    struct pt_profile *profile = blank_profile();
    g_autoptr(GRand) dice = g_rand_new_with_seed(1);

    for (int i = 0; i < 300; i++) {
        const char *frames = text("f%d", i % 5);

        for (int depth = g_rand_int_range(dice, 0, 15); depth > 0; depth--)
            frames = text("%s>f%d", frames, g_rand_int_range(dice, 0, 5));
        add_time(profile, frames, 1 + i % 3);
    }

    g_autoptr(pt_tree) tree = pt_tree_create(profile, &PT_FILTER_ALL);
    g_autoptr(pt_rows) functions = pt_rows_of_functions(tree);
    g_autoptr(pt_edges) edges = pt_edges_create(tree);

    for (const struct pt_row *row = functions->rows; row < functions->rows + functions->count;
         row++) {
        check_same(profile, pt_edges_of(edges, row->id, PT_CALLERS),
                   pt_rows_of_callers(tree, row->id));
        check_same(profile, pt_edges_of(edges, row->id, PT_CALLEES),
                   pt_rows_of_callees(tree, row->id));
    }
}
