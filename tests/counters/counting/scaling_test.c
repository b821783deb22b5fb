/* Making up for the time in which an event had no counter. */
#include "counters/counting/counts.h"
#include "tests/support/check.h"

static struct pt_counter_totals part(uint64_t count, uint64_t running, uint64_t enabled)
{
    return (struct pt_counter_totals){.enabled = enabled, .running = running, .count = count};
}

TEST(each_thread_is_scaled_by_its_own_share)
{
    struct pt_count count = {0};

    pt_count_add(&count, part(1000, 25, 100), true);
    pt_count_add(&count, part(10, 100, 100), true);
    CHECK_NEAR(pt_count_estimate(&count), 4010, 0);
    CHECK_NEAR(pt_count_running_share(&count), 0.625, 0);
}

TEST(a_thread_that_never_had_a_turn_counts_like_the_others)
{
    struct pt_count count = {0};

    pt_count_add(&count, part(0, 0, 50), true);
    CHECK(isnan(pt_count_estimate(&count)));
    pt_count_add(&count, part(100, 50, 100), true);
    CHECK_NEAR(pt_count_estimate(&count), 300, 0);
}

TEST(a_thread_that_slept_has_counted_zero)
{
    struct pt_count count = {0};

    CHECK(isnan(pt_count_estimate(&count)));
    pt_count_add(&count, part(0, 0, 0), true);
    CHECK_NEAR(pt_count_estimate(&count), 0, 0);
    CHECK(isnan(pt_count_running_share(&count)));
}
