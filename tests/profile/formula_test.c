#include "src/profile/query.h"
#include "tests/support/check.h"

static const struct pt_cell cells[PT_MAX_METRICS] = {{1000, 100}, {40, 100}, {7, 100}, {5, 2}};

static struct pt_profile *profile_with_events(void)
{
    static const char *const names[] = {"cycles", "cycles-ref", "cpu/event=0x3c/", "rare"};
    struct pt_profile *profile =
        check_defer((GDestroyNotify)pt_profile_destroy, pt_profile_create());

    for (size_t i = 0; i < G_N_ELEMENTS(names); i++)
        REQUIRE_OK(pt_profile_put_metric(profile, &(struct pt_metric){.name = names[i]}, NULL));
    return profile;
}

static struct pt_error *derive(struct pt_profile *profile, const char *name, const char *formula,
                               uint32_t *id)
{
    return pt_profile_put_metric(profile,
                                 &(struct pt_metric){name, formula, .kind = PT_METRIC_DERIVED}, id);
}

static double value_of(const char *formula)
{
    struct pt_profile *profile = profile_with_events();
    uint32_t id;

    REQUIRE_OK(derive(profile, "x", formula, &id));
    return pt_metric_value(profile, id, cells);
}

static const char *refusal_of(const char *formula)
{
    struct pt_error *error = derive(profile_with_events(), "x", formula, NULL);

    REQUIRE_THAT(error, "%s was accepted", formula);
    check_defer((GDestroyNotify)pt_error_destroy, error);
    return error->cause;
}

TEST(operators_bind_as_in_arithmetic)
{
    CHECK_NEAR(value_of("1 + 2 * 3 - 4 / 8"), 6.5, 0);
    CHECK_NEAR(value_of(" (1+2) * -.5 "), -1.5, 0);
    CHECK_NEAR(value_of("8 / 4 / 2"), 1, 0);
    CHECK_NEAR(value_of("1e3*CYCLES"), 1e6, 0);
}

TEST(min_and_max_choose_but_hide_no_blank)
{
    CHECK_NEAR(value_of("min(cycles, 2 * 3) + max(0, 1 - cycles)"), 6, 0);
    CHECK(isnan(value_of("max(0, cycles / rare)")));
    CHECK_CONTAINS(refusal_of("min(1)"), "expected ','");
}

TEST(names_may_hold_dashes_and_slashes)
{
    CHECK_NEAR(value_of("cycles-ref/cycles"), 0.04, 1e-12);
    CHECK_NEAR(value_of("cycles-cycles-ref"), 960, 0);
    CHECK_NEAR(value_of("cpu/event=0x3c//\"cycles\""), 0.007, 1e-12);
}

TEST(a_ratio_is_blank_on_too_few_samples)
{
    CHECK(isnan(value_of("cycles / rare")));
    CHECK(isnan(value_of("cycles / (rare * 2 + 1)")));
    CHECK(isnan(value_of("cycles / (cycles - cycles)")));
    CHECK_NEAR(value_of("rare / cycles"), 0.005, 1e-12);
}

TEST(a_formula_builds_on_earlier_ones_but_not_on_itself)
{
    struct pt_profile *profile = profile_with_events();
    uint32_t id;

    REQUIRE_OK(derive(profile, "half", "cycles / 2", NULL));
    REQUIRE_OK(derive(profile, "quarter", "half / 2", &id));
    CHECK_NEAR(pt_metric_value(profile, id, cells), 250, 0);

    g_autoptr(pt_error) cycle = derive(profile, "half", "quarter", NULL);
    g_autoptr(pt_error) clash = derive(profile, "Cycles", "2", NULL);
    CHECK(cycle && clash);
}

TEST(a_bad_formula_is_refused_at_the_place_of_the_fault)
{
    g_autofree char *deep = g_strnfill(100000, '(');

    CHECK_CONTAINS(refusal_of("cycles / cyclez"), "at 'cyclez'");
    CHECK_CONTAINS(refusal_of("cycles * 0,5"), "expected an operator at ',5'");
    CHECK_CONTAINS(refusal_of("(cycles"), "expected ')' at its end");
    CHECK_CONTAINS(refusal_of(""), "at its end");
    CHECK_CONTAINS(refusal_of(deep), "nested");
}
