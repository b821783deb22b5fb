/* A long run, sped up: stacks and threads that keep changing, under small bounds. */
#include "src/profile/bounds.h"
#include "src/profile/rows.h"
#include "src/profile/summary.h"
#include "tests/support/check.h"
#include "tests/support/process.h"

#define LEAVES 20

static const struct pt_bounds small = {.contexts = 4000,
                                       .merged_rows = 4000,
                                       .ended_threads = 64,
                                       .names = 1000,
                                       .notes = 10,
                                       .text_bytes = 1 << 20};

static struct pt_profile *bounded_profile(void)
{
    struct pt_profile *profile =
        check_defer((GDestroyNotify)pt_profile_destroy, pt_profile_create());

    pt_profile_put_metric(profile, &(struct pt_metric){.name = "ticks"}, NULL);
    pt_profile_set_bounds(profile, &small);
    return profile;
}

static uint32_t call(struct pt_profile *profile, uint32_t caller, const char *kind, uint32_t number)
{
    g_autofree char *name = g_strdup_printf("%s%u", kind, number);

    return pt_profile_intern_context(profile, caller, pt_profile_intern_marker(profile, name));
}

static uint32_t add_thread(struct pt_profile *profile, uint32_t pid)
{
    uint32_t process = pt_profile_put_process(profile, PT_NONE, &(struct pt_process){.pid = pid});

    return pt_profile_put_thread(profile, PT_NONE, &(struct pt_thread){process, .tid = pid});
}

static void add_sample(struct pt_profile *profile, uint64_t time, uint32_t thread, uint32_t context)
{
    pt_profile_append(
        profile, PT_LOG_SAMPLES,
        &(struct pt_sample){time, 1, .count = 1, .thread = thread, .context = context});
}

static const struct pt_row *row_named(const struct pt_profile *profile, const struct pt_rows *rows,
                                      const char *name)
{
    for (uint32_t i = 0; i < rows->count; i++) {
        if (strcmp(pt_profile_function(profile, rows->rows[i].id)->name, name) == 0)
            return &rows->rows[i];
    }
    REQUIRE_THAT(false, "no row %s", name);
    return NULL;
}

TEST(cold_stacks_fold_while_warm_ones_and_self_values_stay_exact)
{
    const uint32_t count = 300000;
    struct pt_profile *profile = bounded_profile();
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    uint32_t thread = add_thread(profile, 1);

    for (uint32_t i = 0; i < count; i++) {
        uint32_t context =
            call(profile, i % 10 ? PT_CONTEXT_ROOT : PT_CONTEXT_TRUNCATED, "main", 0);

        for (int depth = 0; depth < 3; depth++) {
            context = i % 3 ? call(profile, context, "steady", depth)
                            : call(profile, context, "rare", g_rand_int_range(random, 0, 100));
        }
        add_sample(profile, i * PT_SECOND, thread, call(profile, context, "leaf", i % LEAVES));
        if (i % 10000)
            continue;
        pt_profile_fold(profile, PT_LOG_SAMPLES, i * PT_SECOND, UINT64_MAX, 0);
        g_free(pt_profile_compact(profile));
        CHECK(pt_profile_count(profile, PT_TABLE_CONTEXTS) <= small.contexts);
    }

    g_autoptr(pt_tree) tree = pt_tree_create(profile, &PT_FILTER_ALL);
    g_autoptr(pt_rows) rows = pt_rows_of_functions(tree);
    struct pt_quality quality;

    pt_quality_measure(profile, &PT_FILTER_ALL, &quality);
    CHECK_EQUAL(quality.samples, count);
    CHECK_EQUAL(quality.truncated, count / 10);
    CHECK_EQUAL(row_named(profile, rows, "main0")->total->sum, count);
    CHECK_EQUAL(row_named(profile, rows, "steady2")->total->sum, count / 3 * 2);
    CHECK_EQUAL(row_named(profile, rows, "leaf7")->self->sum, count / LEAVES);
    CHECK(row_named(profile, rows, "[folded]")->total->sum > count / 4);
}

TEST(a_renumbering_tells_what_became_of_a_context)
{
    struct pt_profile *profile = bounded_profile();
    uint32_t thread = add_thread(profile, 1);

    for (uint32_t i = 0; i <= small.contexts; i++)
        call(profile, call(profile, PT_CONTEXT_ROOT, "unused", i / 100), "unused", i % 100);

    uint32_t warm = call(profile, PT_CONTEXT_ROOT, "warm", 0);
    uint32_t cold = call(profile, warm, "cold", 0);
    add_sample(profile, 0, thread, warm);

    g_autofree struct pt_renumbering *renumbering = pt_profile_compact(profile);
    bool folded = false;
    REQUIRE(renumbering);
    CHECK_EQUAL(pt_renumber(renumbering, warm, &folded), call(profile, PT_CONTEXT_ROOT, "warm", 0));
    CHECK(!folded);
    CHECK_EQUAL(pt_renumber(renumbering, cold, &folded), call(profile, PT_CONTEXT_ROOT, "warm", 0));
    CHECK(folded);
    CHECK_EQUAL(pt_renumber(renumbering, cold + 1, &folded), PT_NONE);
}

TEST(ended_threads_gather_in_one_and_give_up_their_rows)
{
    const uint32_t count = 5000;
    struct pt_profile *profile = bounded_profile();
    uint32_t lasting = add_thread(profile, 1);

    for (uint32_t i = 0; i < count; i++) {
        uint32_t thread = add_thread(profile, i + 2);

        add_sample(profile, i, thread, PT_CONTEXT_ROOT);
        add_sample(profile, i, lasting, PT_CONTEXT_ROOT);
        pt_profile_release_thread(profile, thread);
        pt_profile_release_process(profile, pt_profile_thread(profile, thread)->process);
        CHECK(!pt_profile_compact(profile));
    }
    CHECK(pt_profile_count(profile, PT_TABLE_THREADS) < small.ended_threads + 5);
    CHECK(pt_profile_count(profile, PT_TABLE_PROCESSES) < small.ended_threads + 5);

    g_autoptr(pt_rows) rows = pt_rows_of_threads(profile, &PT_FILTER_ALL);
    uint64_t total = 0;
    for (const struct pt_row *row = rows->rows; row < rows->rows + rows->count; row++) {
        const struct pt_thread *thread = pt_profile_thread(profile, row->id);

        total += row->self->sum;
        CHECK_EQUAL(pt_profile_process(profile, thread->process)->pid, thread->tid);
        if (thread->tid)
            CHECK_EQUAL(row->self->sum, row->id == lasting ? count : 1);
        else
            CHECK_TEXT(thread->name, "[ended threads]");
    }
    CHECK_EQUAL(total, 2 * count);
}

static void keep_last_row(void *last, const struct pt_sample *rows, size_t count)
{
    *(struct pt_sample *)last = rows[count - 1];
}

TEST(compaction_follows_both_threads_and_both_stacks_of_a_row_in_every_log)
{
    const enum pt_log logs[] = {PT_LOG_SAMPLES, PT_LOG_WAITS, PT_LOG_BRANCHES};
    struct pt_profile *profile = bounded_profile();
    uint32_t lasting = add_thread(profile, 1), ended = add_thread(profile, 2);

    for (uint32_t i = 0; i <= small.contexts; i++)
        call(profile, call(profile, PT_CONTEXT_ROOT, "unused", i / 100), "unused", i % 100);
    for (size_t i = 0; i < G_N_ELEMENTS(logs); i++) {
        struct pt_sample row = {.count = 1,
                                .thread = lasting,
                                .context = call(profile, PT_CONTEXT_ROOT, "own", i),
                                .cpu = ended + 1,
                                .access = ended + 1,
                                .other_thread = ended + 1,
                                .other_context = call(profile, PT_CONTEXT_ROOT, "other", i)};

        /* Enough for the waits to be folded. */
        for (int copy = 0; copy < (logs[i] == PT_LOG_WAITS ? 1 << 17 : 1); copy++)
            pt_profile_append(profile, logs[i], &row);
        pt_profile_fold(profile, logs[i], PT_TIME_END, UINT64_MAX, 0);
    }
    pt_profile_release_thread(profile, ended);
    for (uint32_t i = 0; i < small.ended_threads; i++)
        pt_profile_release_thread(profile, add_thread(profile, i + 3));
    g_free(pt_profile_compact(profile));
    CHECK(pt_profile_count(profile, PT_TABLE_CONTEXTS) < 10);

    /* The ended thread's id goes to one of these. */
    for (uint32_t i = 0; i < small.ended_threads; i++)
        add_thread(profile, i + 1000);
    for (size_t i = 0; i < G_N_ELEMENTS(logs); i++) {
        struct pt_sample row = {0};

        pt_profile_scan_since(profile, logs[i], 0, keep_last_row, &row);
        CHECK_EQUAL(row.count, logs[i] == PT_LOG_WAITS ? 1 << 17 : 1);
        CHECK_EQUAL(row.thread, lasting);
        CHECK(row.cpu == ended + 1 && row.access == ended + 1);
        CHECK_TEXT(pt_profile_thread(profile, row.other_thread - 1)->name, "[ended threads]");
        CHECK_EQUAL(row.context, call(profile, PT_CONTEXT_ROOT, "own", i));
        CHECK_EQUAL(row.other_context, call(profile, PT_CONTEXT_ROOT, "other", i));
    }
}

TEST(accesses_and_data_past_the_bound_say_so)
{
    struct pt_profile *profile = bounded_profile();
    uint32_t datum = PT_DATUM_NONE;

    for (uint32_t i = 0; i <= small.names; i++) {
        CHECK_EQUAL(pt_profile_intern_access(profile, &(struct pt_cache_access){.line = i}),
                    i < small.names ? i : PT_NONE);
        datum = pt_profile_intern_datum(profile, &(struct pt_datum){.name = text("%u", i)});
    }
    CHECK_EQUAL(pt_profile_intern_access(profile, &(struct pt_cache_access){.line = 7}), 7);
    CHECK_TEXT(pt_profile_datum(profile, datum)->name, "[too many]");
    CHECK_CONTAINS(pt_profile_note(profile, 1)->text, "cache lines");
}

TEST(names_past_the_bound_say_so_and_known_ones_stay)
{
    struct pt_profile *profile = bounded_profile();
    uint32_t first = call(profile, PT_CONTEXT_ROOT, "f", 0);
    uint32_t last = first;

    for (uint32_t i = 1; i < 2 * small.names; i++)
        last = call(profile, PT_CONTEXT_ROOT, "f", i);
    CHECK_EQUAL(call(profile, PT_CONTEXT_ROOT, "f", 0), first);
    CHECK_TEXT(
        pt_profile_function(
            profile, pt_profile_location(profile, pt_profile_context(profile, last)->location)
                         ->frames->function)
            ->name,
        "[too many]");
    CHECK(pt_profile_count(profile, PT_TABLE_LOCATIONS) <= small.names + 1);
    CHECK_CONTAINS(pt_profile_note(profile, 0)->text, "[too many]");
}

TEST(metrics_keep_their_names_past_the_bound_on_text)
{
    struct pt_profile *profile = bounded_profile();
    struct pt_metric ratio = {"ratio", "faults / misses", .kind = PT_METRIC_DERIVED};

    pt_profile_put_fact(profile, "long", text("%*d", (int)small.text_bytes, 0));
    REQUIRE_OK(pt_profile_put_metric(profile, &(struct pt_metric){.name = "faults"}, NULL));
    REQUIRE_OK(pt_profile_put_metric(profile, &(struct pt_metric){.name = "misses"}, NULL));
    CHECK_EQUAL(pt_profile_find_metric(profile, "misses"), 2);
    REQUIRE_OK(pt_profile_put_metric(profile, &ratio, NULL));
}

/* Offers more pieces than there is room for, and returns how many were kept. */
static uint32_t fill_with_code(int digits)
{
    struct pt_profile *profile = bounded_profile();

    for (uint32_t i = 0; i < 2 * small.names; i++) {
        uint32_t location = pt_profile_intern_location(profile, PT_IMAGE_MARKERS, 100 + i, 0);

        pt_profile_add_code(profile, &(struct pt_code){location, .bytes = text("%0*x", digits, i)});
    }

    uint32_t kept = pt_profile_count(profile, PT_TABLE_CODE);
    CHECK_EQUAL(strlen(pt_profile_code(profile, kept - 1)->bytes), digits);
    CHECK_CONTAINS(pt_profile_note(profile, 0)->text, "generated code");
    return kept;
}

TEST(code_past_the_bounds_is_left_out)
{
    CHECK(fill_with_code(4) <= small.names);
    CHECK(fill_with_code(4096) <= small.text_bytes / 4096);
}
