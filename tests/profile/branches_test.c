/* Branch records in a profile that must stay small. */
#include "src/profile/branches.h"

#include "src/profile/bounds.h"
#include "tests/support/check.h"

static struct pt_profile *profile_with_code(uint32_t *image)
{
    struct pt_profile *profile =
        check_defer((GDestroyNotify)pt_profile_destroy, pt_profile_create());

    REQUIRE_OK(pt_profile_put_metric(profile, &(struct pt_metric){.name = "cycles"}, NULL));
    pt_profile_put_thread(
        profile, PT_NONE,
        &(struct pt_thread){pt_profile_put_process(profile, PT_NONE, &(struct pt_process){0}),
                            .tid = 1});
    *image = pt_profile_intern_image(profile, &(struct pt_image){PT_MODULE_FILE, .name = "app"});
    return profile;
}

static uint32_t at(struct pt_profile *profile, uint32_t parent, uint32_t image, uint64_t address)
{
    return pt_profile_intern_context(profile, parent,
                                     pt_profile_intern_location(profile, image, address, 0));
}

/* A loop of eight bytes at @start. */
static struct pt_sample loop_at(struct pt_profile *profile, uint32_t image, uint64_t start)
{
    uint32_t head = at(profile, PT_CONTEXT_ROOT, image, start);

    return (struct pt_sample){PT_SECOND, .count = 1, .context = at(profile, head, image, start + 8),
                              .other_context = head};
}

static void count_rows(void *total, const struct pt_sample *rows, size_t count)
{
    *(size_t *)total += count;
}

TEST(even_recent_branches_fold_once_there_are_too_many)
{
    const uint64_t count = 1500000;
    uint32_t image;
    struct pt_profile *profile = profile_with_code(&image);
    struct pt_sample row = loop_at(profile, image, 0x100);
    size_t kept = 0;

    for (uint64_t i = 0; i < count; i++) {
        row.value = i % 4 == 0;
        row.latency = i % 2 * 6;
        pt_profile_append(profile, PT_LOG_BRANCHES, &row);
    }
    pt_profile_fold(profile, PT_LOG_BRANCHES, 0, 0, 0);
    CHECK_EQUAL(pt_profile_count(profile, PT_TABLE_NOTES), 0); /* a recorder still needed them */
    pt_profile_fold(profile, PT_LOG_BRANCHES, 0, UINT64_MAX, 0);
    pt_profile_scan_since(profile, PT_LOG_BRANCHES, 0, count_rows, &kept);
    CHECK(kept > 1000000 && kept <= 1 << 20);
    CHECK_EQUAL(pt_profile_count(profile, PT_TABLE_NOTES), 1);

    g_autoptr(pt_branches) branches = pt_branches_create(profile, &PT_FILTER_ALL);
    CHECK(branches->total.taken == count && branches->total.mispredicted == count / 4);
    CHECK_NEAR(pt_branch_mean_cycles(&branches->total), 6, 0);
}

static void keep_first_row(void *first, const struct pt_sample *rows, size_t count)
{
    *(struct pt_sample *)first = rows[0];
}

TEST(compaction_keeps_the_totals_and_the_hot_block)
{
    uint32_t image;
    struct pt_profile *profile = profile_with_code(&image);
    struct pt_bounds bounds = PT_LIVE_BOUNDS;

    bounds.contexts = 100;
    pt_profile_set_bounds(profile, &bounds);
    for (uint64_t i = 1; i <= 200; i++) {
        struct pt_sample row = loop_at(profile, image, i * 0x100);

        row.count = i == 7 ? 100000 : 4;
        pt_profile_append(profile, PT_LOG_BRANCHES, &row);
    }

    struct pt_sample sample = {PT_SECOND, .count = 1,
                               .context = at(profile, PT_CONTEXT_ROOT, image, 0x10)};
    pt_profile_append(profile, PT_LOG_SAMPLES, &sample);
    g_free(pt_profile_compact(profile));

    /* One sample outweighs a few records, and so keeps its place. */
    pt_profile_scan_since(profile, PT_LOG_SAMPLES, 0, keep_first_row, &sample);
    CHECK_EQUAL(pt_profile_context(profile, sample.context)->location,
                pt_profile_intern_location(profile, image, 0x10, 0));
    CHECK(pt_profile_count(profile, PT_TABLE_CONTEXTS) <= bounds.contexts);

    g_autoptr(pt_branches) branches = pt_branches_create(profile, &PT_FILTER_ALL);
    CHECK_EQUAL(branches->total.taken, 100000 + 199 * 4);

    g_autofree char *place = pt_branch_place(profile, branches->branches[1].from);
    CHECK_TEXT(place, ""); /* the cold ones are [folded] */
    CHECK_EQUAL(branches->block_count, 1);
    CHECK_EQUAL(pt_branches_at(branches, image, 0x704).runs, 100000);
    CHECK_EQUAL(pt_branches_at(branches, image, 0x709).runs, 0);
    CHECK_EQUAL(pt_branches_at(branches, image + 1, 0x704).runs, 0);
}
