#include "src/profile/internal.h"
#include "tests/support/check.h"

static void collect(void *array, const struct pt_sample *rows, size_t count)
{
    g_array_append_vals(array, rows, count);
}

static GArray *rows_since(const struct pt_profile *profile, uint64_t position)
{
    GArray *rows = check_defer((GDestroyNotify)g_array_unref,
                               g_array_new(false, false, sizeof(struct pt_sample)));

    pt_profile_scan_since(profile, PT_LOG_SAMPLES, position, collect, rows);
    return rows;
}

static void add_values(void *sum, const struct pt_sample *rows, size_t count)
{
    for (size_t i = 0; i < count; i++)
        *(uint64_t *)sum += rows[i].value;
}

static uint64_t sum_between(const struct pt_profile *profile, uint64_t from, uint64_t to)
{
    uint64_t sum = 0;

    pt_profile_scan(profile, PT_LOG_SAMPLES, from, to, add_values, &sum);
    return sum;
}

TEST(rows_read_back_whatever_their_size_and_order)
{
    const struct pt_sample written[] = {
        {.time = 5000, .value = 1, .count = 1},
        {.time = 2000, .value = UINT64_MAX, .length = 9 * PT_SECOND, .count = 7, .datum = 3},
        {.time = 90000 * PT_SECOND, .value = 2, .count = 1, .metric = 63, .thread = PT_NONE},
        {.time = 2000,
         .count = 1,
         .cpu = 1,
         .latency = 2,
         .access = 3,
         .other_thread = 4,
         .other_context = 5,
         .unjudged = 1},
    };
    g_autoptr(pt_profile) profile = pt_profile_create();

    for (size_t i = 0; i < G_N_ELEMENTS(written); i++)
        pt_profile_append(profile, PT_LOG_SAMPLES, &written[i]);

    GArray *read = rows_since(profile, 0);
    REQUIRE(read->len == G_N_ELEMENTS(written));
    for (size_t i = 0; i < read->len; i++) /* all but the padding at the end */
        CHECK(!memcmp(&g_array_index(read, struct pt_sample, i), &written[i],
                      offsetof(struct pt_sample, unjudged) + sizeof(written->unjudged)));
    CHECK_EQUAL(rows_since(profile, 2)->len, 2);
    CHECK_EQUAL(sum_between(profile, 5000, 90000 * PT_SECOND), 1);
    CHECK_EQUAL(pt_profile_start(profile), 2000);
}

TEST(folding_keeps_totals_and_spares_what_is_still_needed)
{
    const uint32_t count = 600000;
    const uint64_t boundary = 123456 * PT_MILLISECOND;
    const uint64_t recent = 500 * PT_SECOND;
    g_autoptr(pt_profile) profile = pt_profile_create();

    for (uint32_t i = 0; i < count; i++) {
        pt_profile_append(
            profile, PT_LOG_SAMPLES,
            &(struct pt_sample){i * PT_MILLISECOND, .value = 1, .count = 1, .context = i % 2});
    }
    pt_profile_fold(profile, PT_LOG_SAMPLES, recent, 1000, boundary);
    CHECK_EQUAL(rows_since(profile, 0)->len, count);

    pt_profile_fold(profile, PT_LOG_SAMPLES, recent, UINT64_MAX, boundary);
    CHECK(rows_since(profile, 0)->len < count / 5);
    CHECK_EQUAL(sum_between(profile, 0, PT_TIME_END), count);
    CHECK_EQUAL(sum_between(profile, 0, boundary), 123456);
    CHECK_EQUAL(sum_between(profile, recent, recent + PT_SECOND), 1000);
    CHECK_EQUAL(rows_since(profile, count - 10)->len, 10);
}

TEST(an_optional_column_takes_room_only_in_blocks_that_use_it)
{
    g_autoptr(pt_profile) profile = pt_profile_create();

    for (uint32_t i = 0; i <= PT_BLOCK_ROWS; i++)
        pt_profile_append(profile, PT_LOG_SAMPLES, &(struct pt_sample){.count = 1, .cpu = i == 7});
    for (uint32_t i = 0; i < 2; i++) {
        const struct pt_log_block *block = profile->logs[PT_LOG_SAMPLES].blocks->pdata[i];

        for (size_t column = 0; column < PT_OPTIONAL_COLUMNS; column++)
            CHECK_EQUAL(!!block->optional[column], i == 0 && pt_optional_columns[column].offset ==
                                                                 offsetof(struct pt_sample, cpu));
    }
}

TEST(folding_keeps_optional_columns_apart_and_sums_latencies)
{
    const uint32_t each = 8 * PT_BLOCK_ROWS;
    const uint32_t latency = 200000; /* so that a sum overflows 32 bits */
    g_autoptr(pt_profile) profile = pt_profile_create();
    uint64_t counts[PT_OPTIONAL_COLUMNS] = {0}, sums[PT_OPTIONAL_COLUMNS] = {0};

    for (uint32_t i = 0; i < each * PT_OPTIONAL_COLUMNS; i++) {
        struct pt_sample row = {.count = 1, .latency = latency};

        PT_OPTIONAL_CELL(&row, i % PT_OPTIONAL_COLUMNS) += 1;
        pt_profile_append(profile, PT_LOG_SAMPLES, &row);
    }
    pt_profile_fold(profile, PT_LOG_SAMPLES, PT_TIME_END, UINT64_MAX, 0);

    GArray *read = rows_since(profile, 0);
    CHECK_EQUAL(read->len, 2 * PT_OPTIONAL_COLUMNS);
    for (uint32_t i = 0; i < read->len; i++) {
        const struct pt_sample *row = &g_array_index(read, struct pt_sample, i);

        for (size_t column = 0; column < PT_OPTIONAL_COLUMNS; column++) {
            sums[column] += PT_OPTIONAL_CELL(row, column);
            counts[column] += PT_OPTIONAL_CELL(row, column) == 1 ? row->count : 0;
        }
    }
    for (size_t column = 0; column < PT_OPTIONAL_COLUMNS; column++) {
        if (pt_optional_columns[column].summed)
            CHECK_EQUAL(sums[column], (uint64_t)each * PT_OPTIONAL_COLUMNS * latency + each);
        else
            CHECK_EQUAL(counts[column], each);
    }
}

static uint32_t move_thread_2_to_0(void *user, uint32_t thread)
{
    return thread == 2 ? 0 : thread;
}

static uint64_t sum_of_thread(const struct pt_profile *profile, uint32_t thread)
{
    bool takes[3] = {0};
    uint64_t sum = 0;

    takes[thread] = true;
    pt_profile_scan_threads(profile, PT_LOG_SAMPLES, 0, PT_TIME_END,
                            &(struct pt_thread_choice){takes, thread, thread}, add_values, &sum);
    return sum;
}

TEST(a_scan_of_one_thread_finds_its_rows_in_every_block)
{
    g_autoptr(pt_profile) profile = pt_profile_create();

    for (uint32_t i = 0; i < 30000; i++) {
        struct pt_sample row = {.value = 1, .count = 1, .thread = i == 15000 ? PT_NONE : i / 10000};

        pt_profile_append(profile, PT_LOG_SAMPLES, &row);
    }
    CHECK_EQUAL(sum_of_thread(profile, 0), 10001);
    CHECK_EQUAL(sum_of_thread(profile, 1), 10000);
    pt_row_log_rewrite(&profile->logs[PT_LOG_SAMPLES], PT_TABLE_THREADS, move_thread_2_to_0, NULL);
    CHECK_EQUAL(sum_of_thread(profile, 0), 20001);
}
