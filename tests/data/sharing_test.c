/* Which cache lines are shared, and how, for made-up accesses. */
#include "src/profile/bounds.h"
#include "src/profile/data.h"
#include "src/store/recording.h"
#include "tests/data/query.h"
#include "tests/pipeline/script.h"

#define HEAP 0x100000
#define OTHER_PID 20
#define MONITOR 12

static const struct pt_access load = {.size = 8}, store = {.size = 8, .write = true};

static void map(struct script *script, uint32_t pid, struct pt_mapping_event mapping)
{
    put(script, pid, pid, (struct pt_event){.kind = PT_EVENT_MAPPING, .mapping = mapping});
}

static struct script *begin_with_heap(void)
{
    struct script *script = begin();

    map(script, PID, (struct pt_mapping_event){HEAP, 1 << 30, .path = "[heap]"});
    return script;
}

static void touch(struct script *script, uint32_t tid, uint64_t address,
                  const struct pt_access *access)
{
    run(script, tid < OTHER_PID ? PID : tid, tid, 1,
        (struct pt_sample_event){.data_address = address, .access = access});
}

static const char *saved(struct script *script, const char *name)
{
    REQUIRE_OK(pt_recording_save(play(script), scratch(name)));
    return name;
}

static const char *shared_lines(struct script *script)
{
    return query(saved(script, "out.prof"), SHARED_LINES);
}

static struct script *in_turns(uint64_t first, const struct pt_access *first_access,
                               uint64_t second, const struct pt_access *second_access)
{
    struct script *script = begin_with_heap();

    for (int turn = 0; turn < 20; turn++) {
        touch(script, PID, HEAP + first, first_access);
        touch(script, WORKER, HEAP + second, second_access);
    }
    return script;
}

TEST(it_takes_one_line_two_threads_and_a_write)
{
    CHECK_TEXT(shared_lines(in_turns(0, &store, 56, &load)),
               "false: [heap]+0 w1/1, [heap]+56 r0/1");
    CHECK_TEXT(shared_lines(in_turns(8, &store, 8, &load)), "true: [heap]+8 w1/2");
    CHECK_TEXT(shared_lines(in_turns(8, &store, 12, &load)), "true: [heap]+8 w1/1, [heap]+12 r0/1");
    CHECK_TEXT(shared_lines(in_turns(56, &store, 64, &store)), "");
    CHECK_TEXT(shared_lines(in_turns(0, &load, 8, &load)), "");
}

TEST(a_rare_look_at_both_fields_leaves_it_false)
{
    struct script *script = begin_with_heap();

    for (int turn = 0; turn < 40; turn++) {
        touch(script, PID, HEAP, &store);
        touch(script, WORKER, HEAP + 8, &store);
        if (turn == 20 || turn == 21)
            touch(script, MONITOR, HEAP + 8 * (turn - 20), &load);
    }
    CHECK_TEXT(shared_lines(script), "false: [heap]+0 w1/2, [heap]+8 w1/2");
}

TEST(many_fields_that_all_write_are_true_sharing)
{
    struct script *script = begin_with_heap();

    for (uint64_t turn = 0; turn < 40; turn++) {
        touch(script, PID, HEAP + turn % 4 * 8, &store);
        touch(script, WORKER, HEAP + turn % 4 * 8, &store);
    }
    CHECK(g_str_has_prefix(shared_lines(script), "true: "));
}

static bool contend(const struct pt_touch *a, const struct pt_touch *b)
{
    return a->who && b->who && a->who != b->who && (a->write || b->write) &&
           a->first_time < b->last_time && b->first_time < a->last_time;
}

TEST(the_sweep_finds_what_a_look_at_every_pair_finds)
{
    g_autoptr(GRand) dice = g_rand_new_with_seed(1);
    int wrong = 0, shared = 0;

    for (int round = 0; round < 5000; round++) {
        g_autoptr(GPtrArray) touches = g_ptr_array_new();
        struct pt_touch all[5];
        bool any = false;

        for (size_t i = 0; i < G_N_ELEMENTS(all); i++) {
            all[i] = (struct pt_touch){.use.samples = 1,
                                       .who = g_rand_int_range(dice, 0, 4),
                                       .first_time = g_rand_int_range(dice, 0, 8),
                                       .offset = 8 * g_rand_int_range(dice, 0, 2),
                                       .write = g_rand_boolean(dice)};
            all[i].last_time = all[i].first_time + g_rand_int_range(dice, 0, 4);
            g_ptr_array_add(touches, &all[i]);
            for (size_t k = 0; k < i; k++)
                any |= contend(&all[i], &all[k]);
        }
        wrong += any != (pt_sharing_of(touches) != PT_SHARING_NONE);
        shared += any;
    }
    CHECK_EQUAL(wrong, 0);
    CHECK(shared > 1000 && shared < 4000);
}

/* Pair by pair, this would take longer than a test may. */
TEST(a_line_of_a_million_threads_is_judged)
{
    enum {
        THREADS = 1000000
    };
    g_autofree struct pt_touch *all = g_new(struct pt_touch, THREADS);
    g_autoptr(GPtrArray) touches = g_ptr_array_new();

    for (int i = 0; i < THREADS; i++) {
        all[i] = (struct pt_touch){.use.samples = 1, .who = i + 1, .last_time = 1, .write = true};
        g_ptr_array_add(touches, &all[i]);
    }
    CHECK_EQUAL(pt_sharing_of(touches), PT_SHARING_TRUE);
}

TEST(a_long_place_leaves_the_table_of_lines_aligned)
{
    struct script *script = begin();

    map(script, PID,
        (struct pt_mapping_event){HEAP, 1 << 20, .path = "/a-file-with-quite-a-long-name"});
    touch(script, PID, HEAP, &store);
    touch(script, PID, HEAP, &store);

    const char *table =
        strstr(prof_top_output(ARGV("report", saved(script, "out.prof"), "--format", "data")),
               "more than one sample");
    REQUIRE(table);

    g_auto(GStrv) lines = g_strsplit(table, "\n", -1);
    CHECK_CONTAINS(lines[2], "in a-file-with-quite-a-long-name");
    CHECK_EQUAL(g_strrstr(lines[2], "  ") + 2 - lines[2], strstr(lines[1], "Fields") - lines[1]);
}

TEST(memory_that_is_handed_on_is_not_shared)
{
    struct script *script = begin_with_heap();

    for (int turn = 0; turn < 20; turn++)
        touch(script, turn < 10 ? PID : WORKER, HEAP, &store);
    CHECK_TEXT(shared_lines(script), "");
}

/* The second process has the file's second page at another address. */
static void share_a_file(struct script *script, uint32_t pid, bool shared, uint64_t inode)
{
    uint64_t start = pid == PID ? HEAP + 0x1000 : 0x900000;

    map(script, pid,
        (struct pt_mapping_event){pid == PID ? HEAP : start, 0x2000, pid == PID ? 0 : 0x1000,
                                  "/dev/zero (deleted)", .shared = shared, .device_minor = 1,
                                  .inode = inode});
    for (int turn = 0; turn < 4; turn++) {
        touch(script, pid, start + (pid == PID ? 0 : 8), &store);
        script->time += 50000000;
    }
}

static const char *lines_of_two_recordings(bool shared, uint64_t other_inode)
{
    struct script *first = begin(), *second = begin();

    share_a_file(first, PID, shared, 7);
    share_a_file(second, OTHER_PID, shared, other_inode);
    prof_top_output(
        ARGV("merge", "-o", "both.prof", saved(first, "1.prof"), saved(second, "2.prof")));
    return query("both.prof",
                 ".cache_lines[] | .sharing, .address, .in_shared_memory, .fields[].tids[]");
}

TEST(processes_share_a_line_by_its_place_in_the_file_also_when_merged)
{
    CHECK_TEXT(lines_of_two_recordings(true, 7), "false0x1000true1020");
    CHECK_TEXT(lines_of_two_recordings(true, 8), "");
    CHECK_TEXT(lines_of_two_recordings(false, 7), "");
}

TEST(one_address_in_two_processes_is_two_lines)
{
    struct script *script = begin_with_heap();

    map(script, OTHER_PID, (struct pt_mapping_event){HEAP, 0x1000, .path = "[heap]"});
    for (int turn = 0; turn < 20; turn++)
        touch(script, turn % 2 ? PID : OTHER_PID, HEAP, &store);
    CHECK_TEXT(shared_lines(script), "");
}

TEST(latencies_and_levels_are_told)
{
    static const struct pt_access slow = {.latency = 300, .level = 13};
    static const struct pt_access contended = {
        .latency = 60, .level = 3, .modified_elsewhere = true};
    struct script *script = in_turns(0, &store, 8, &contended);

    touch(script, PID, HEAP + 0x1000, &slow);
    touch(script, PID, 0, &slow);
    saved(script, "out.prof");
    CHECK_TEXT(query("out.prof",
                     "[.data[] | [.name, (.latency | floor), .served_by, .estimated]] | tojson"),
               "[[\"[heap]\",71,{\"RAM\":1,\"other core\":20},false],"
               "[\"[unknown data]\",300,{\"RAM\":1},false]]");
    CHECK_TEXT(query("out.prof", ".cache_lines[] | .total[\"cpu-clock\"]"), "40000000");
    CHECK(g_regex_match_simple(" 60 +other core 100% +read +8 ",
                               prof_top_output(ARGV("report", "out.prof", "--format", "data")), 0,
                               0));
}

TEST(a_large_table_neither_fills_the_profile_nor_hides_later_sharing)
{
    struct script *script = begin_with_heap();

    for (uint64_t line = 1; line <= 20000; line++)
        touch(script, PID, HEAP + line * PT_CACHE_LINE, &load);
    for (int turn = 0; turn < 20; turn++)
        touch(script, turn % 2 ? PID : WORKER, HEAP + turn % 2 * 8, &store);

    struct pt_profile *profile = play(script);
    CHECK(pt_profile_count(profile, PT_TABLE_ACCESSES) < 17000);
    pt_profile_set_bounds(
        profile, &(struct pt_bounds){1000, 1000000, 1000, 4000, 1000, .text_bytes = 1 << 20});
    g_free(pt_profile_compact(profile));
    CHECK(pt_profile_count(profile, PT_TABLE_ACCESSES) <= 1000);

    g_autoptr(pt_data) data = pt_data_create(profile, &PT_FILTER_ALL, 0, NULL);
    CHECK_EQUAL(data->use.samples, 20020);
    CHECK_EQUAL(data->use.writes, 20);
    REQUIRE(data->lines->len == 1);
    CHECK_EQUAL(((struct pt_cache_line *)data->lines->pdata[0])->sharing, PT_SHARING_FALSE);
}
