#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

#include "src/base/clock.h"
#include "src/profile/query.h"
#include "src/store/exporter.h"
#include "src/store/format.h"
#include "src/store/framing.h"
#include "src/store/output_name.h"
#include "src/store/recorder.h"
#include "src/store/recording.h"
#include "tests/store/profiles.h"
#include "tests/support/check.h"
#include "tests/support/process.h"

#define STEPS 3

static struct pt_profile *loaded(const char *path)
{
    struct pt_profile *profile = empty_profile();

    REQUIRE_OK(pt_recording_load(profile, path));
    return profile;
}

static struct pt_profile *saved(uint32_t seed, int samples, const char *path)
{
    struct pt_profile *profile = empty_profile();

    grow_profile(profile, seed, samples);
    REQUIRE_OK(pt_recording_save(profile, path));
    return profile;
}

TEST(what_is_saved_reads_back)
{
    for (uint32_t seed = 1; seed <= 12; seed++) {
        struct pt_profile *profile = saved(seed, seed == 12 ? 35000 : seed * 9, scratch("a"));

        CHECK(g_str_equal(log_lines(loaded(scratch("a"))), log_lines(profile)));
        CHECK_TEXT(warning_of(loaded(scratch("a"))), "");
    }
}

TEST(merging_in_any_order_keeps_each_file_its_own_code)
{
    for (uint32_t seed = 1; seed <= 8; seed++) {
        saved(seed, 20, scratch("a"));

        struct pt_profile *second = saved(seed * 3 + 1, 20, scratch("b"));
        struct pt_profile *forward = loaded(scratch("a"));
        struct pt_profile *backward = loaded(scratch("b"));

        REQUIRE_OK(pt_recording_merge(forward, second, "b"));
        REQUIRE_OK(pt_recording_load(backward, scratch("a")));
        CHECK_TEXT(log_lines(forward), log_lines(backward));
        CHECK_EQUAL(pt_profile_log_position(forward, PT_LOG_SAMPLES), 40);
        CHECK_TEXT(pt_profile_find_fact(forward, "host"),
                   text("node%u, node%u", seed, seed * 3 + 1));
    }
}

TEST(an_event_keeps_its_times_and_one_that_some_files_lack_gets_a_warning)
{
    struct pt_profile *profile = saved(1, 20, scratch("a"));
    struct pt_metric late = {
        .name = "late", .period = 5, .since = 2 * PT_SECOND, .until = 3 * PT_SECOND};

    REQUIRE_OK(pt_profile_put_metric(profile, &late, NULL));
    REQUIRE_OK(pt_recording_save(profile, scratch("b")));

    struct pt_profile *read = loaded(scratch("b"));
    CHECK_EQUAL(pt_profile_metric(read, 1)->since - pt_profile_start(read), PT_SECOND);
    CHECK_EQUAL(pt_profile_metric(read, 1)->until - pt_profile_start(read), 2 * PT_SECOND);
    CHECK_TEXT(warning_of(read), "");
    REQUIRE_OK(pt_recording_load(read, scratch("a")));
    CHECK_CONTAINS(warning_of(read), "differ in their events");
}

static const char *saved_at_rate(uint64_t frequency, uint64_t period)
{
    struct pt_profile *profile = empty_profile();
    struct pt_metric metric = {.name = "faults", .frequency = frequency, .period = period};
    const char *path = scratch(text("%d-%d", (int)frequency, (int)period));

    REQUIRE_OK(pt_profile_put_metric(profile, &metric, NULL));
    REQUIRE_OK(pt_recording_save(profile, path));
    return path;
}

TEST(files_at_different_rates_get_a_warning_and_state_no_rate)
{
    const char *paths[] = {saved_at_rate(0, 1), saved_at_rate(0, 50), saved_at_rate(99, 0),
                           saved_at_rate(997, 0)};

    for (size_t first = 0; first < G_N_ELEMENTS(paths); first++) {
        for (size_t second = 0; second < G_N_ELEMENTS(paths); second++) {
            struct pt_profile *profile = loaded(paths[first]);

            REQUIRE_OK(pt_recording_load(profile, paths[second]));

            const struct pt_metric *metric = pt_profile_metric(profile, 0);
            CHECK_EQUAL(!!strstr(warning_of(profile), "different rates"), first != second);
            CHECK_EQUAL(metric->period == 1, first == 0 && second == 0);
            CHECK_EQUAL(metric->period || metric->frequency, first == second);
        }
    }
}

TEST(the_merged_rows_of_a_long_run_read_back)
{
    struct pt_profile *profile = empty_profile();
    g_autoptr(GRand) dice = g_rand_new_with_seed(1);
    struct pt_sample row = {.value = 1, .count = 1};

    grow_profile(profile, 1, 0);
    for (uint64_t second = 1; second < 150000; second++) {
        row.time = second * PT_SECOND;
        row.datum = pt_profile_intern_datum(
            profile, &(struct pt_datum){.name = text("%d", g_rand_int_range(dice, 0, 4000))});
        pt_profile_append(profile, PT_LOG_SAMPLES, &row);
    }
    pt_profile_fold(profile, PT_LOG_SAMPLES, PT_TIME_END, UINT64_MAX, 0);
    REQUIRE_OK(pt_recording_save(profile, scratch("long")));
    CHECK(g_str_equal(log_lines(loaded(scratch("long"))), log_lines(profile)));
}

TEST(recorder_follows_changes_and_keeps_the_old_file)
{
    g_autoptr(pt_recorder) recorder = NULL;
    struct pt_profile *profile = saved(1, 10, scratch("a"));
    const char *before = log_lines(profile);
    struct stat status;

    REQUIRE_OK(pt_recorder_create(scratch("a"), &recorder));
    CHECK_TEXT(log_lines(loaded(scratch("a"))), before);
    REQUIRE_OK(pt_recorder_start(recorder, profile));
    WAIT_UNTIL(pt_recorder_status(recorder).positions[PT_LOG_SAMPLES] == 10);
    CHECK_CONTAINS(warning_of(loaded(scratch("a"))), "incomplete");
    pt_profile_lock(profile);
    grow_profile(profile, 2, 10);
    pt_profile_unlock(profile);
    REQUIRE_OK(pt_recorder_finish(recorder, NULL));
    CHECK_TEXT(log_lines(loaded(scratch("a"))), log_lines(profile));
    CHECK_TEXT(log_lines(loaded(scratch("a.old"))), before);
    CHECK(stat(scratch("a"), &status) == 0 && (status.st_mode & 0777) == 0600);
}

/* Runs @mishap, a line for the shell, in the middle of a recording to d/a. */
static struct pt_error *record_through(const char *mishap, struct pt_profile *profile,
                                       const char **path)
{
    g_autoptr(pt_recorder) recorder = NULL;

    REQUIRE(child_run(ARGV("sh", "-c", "rm -rf d e; mkdir d"), NULL)->status == 0);
    grow_profile(profile, 1, 10);
    REQUIRE_OK(pt_recorder_create(scratch("d/a"), &recorder));
    REQUIRE_OK(pt_recorder_start(recorder, profile));
    WAIT_UNTIL(pt_recorder_status(recorder).positions[PT_LOG_SAMPLES] == 10);
    CHECK_EQUAL(child_run(ARGV("sh", "-c", mishap), NULL)->status, 0);
    pt_profile_lock(profile);
    grow_profile(profile, 2, 10);
    pt_profile_unlock(profile);

    struct pt_error *error = pt_recorder_finish(recorder, NULL);
    *path = text("%s", pt_recorder_final_path(recorder));
    return error;
}

TEST(a_recording_is_whole_whatever_is_done_to_its_file)
{
    static const struct {
        const char *mishap;
        const char *path;
        const char *other; /* the file that then holds "other" */
    } cases[] = {
        {"rm d/a", "d/a", NULL},
        {"rm -r d", "d/a", NULL},
        {"rm -r d; mkdir d", "d/a", NULL},
        {": >d/a", "d/a", NULL},
        {"truncate -s 50 d/a", "d/a", NULL},
        {"echo more >>d/a", "d/a", NULL},
        {"echo same size | dd of=d/a bs=1 seek=40 conv=notrunc", "d/a", NULL},
        {"echo other >d/a", "d/a", "d/a.1"},
        {"echo other >d/b; : >d/a.1; mv d/b d/a", "d/a", "d/a.2"},
        {"rm d/a; mkdir d/a; echo other >d/a/b", "d/a.1", "d/a/b"},
        {"rm d/a; echo other >d/b; ln -s b d/a", "d/a.1", "d/b"},
        {"mv d/a d/b; echo other >d/a", "d/b", "d/a"},
        {"mv d e", "e/a", NULL},
    };

    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        struct pt_profile *profile = empty_profile();
        const char *path;

        REQUIRE_OK(record_through(cases[i].mishap, profile, &path));
        REQUIRE_THAT(g_str_has_suffix(path, cases[i].path), "%s: %s", cases[i].mishap, path);
        CHECK_TEXT(log_lines(loaded(path)), log_lines(profile));
        CHECK_TEXT(warning_of(loaded(path)), "");
        if (cases[i].other)
            CHECK_TEXT(file_text(scratch(cases[i].other)), "other\n");
    }
}

TEST(an_overwritten_recording_keeps_what_its_profile_has_merged)
{
    struct pt_profile *profile = empty_profile();
    g_autoptr(pt_recorder) recorder = NULL;

    grow_profile(profile, 1, 0);
    for (uint64_t row = 1; row <= 150000; row++)
        pt_profile_append(profile, PT_LOG_SAMPLES,
                          &(struct pt_sample){row * PT_MILLISECOND, .value = 1, .count = 1});

    const char *whole = log_lines(profile);
    REQUIRE_OK(pt_recorder_create(scratch("a"), &recorder));
    REQUIRE_OK(pt_recorder_start(recorder, profile));
    WAIT_UNTIL(pt_recorder_status(recorder).positions[PT_LOG_SAMPLES] == 150000);
    pt_profile_lock(profile);
    pt_profile_fold(profile, PT_LOG_SAMPLES, PT_TIME_END, UINT64_MAX, 0);
    CHECK(!g_str_equal(log_lines(profile), whole));
    pt_profile_unlock(profile);
    CHECK(truncate(scratch("a"), 0) == 0);
    REQUIRE_OK(pt_recorder_finish(recorder, NULL));
    CHECK(g_str_equal(log_lines(loaded(scratch("a"))), whole));
}

TEST(a_recording_that_cannot_be_put_back_is_an_error)
{
    const char *path;
    g_autoptr(pt_error) error =
        record_through("rm -r d; mkdir e; ln -s e d", empty_profile(), &path);

    CHECK_CONTAINS(error ? error->cause : "", "cannot be written again");
    CHECK(access(scratch("e/a"), F_OK) != 0);
}

static void add_values(void *sum, const struct pt_sample *rows, size_t count)
{
    for (size_t i = 0; i < count; i++)
        *(uint64_t *)sum += rows[i].value;
}

TEST(sparse_samples_of_years_read_back_at_their_times)
{
    struct pt_profile *profile = empty_profile();
    const uint64_t hour = 3600 * PT_SECOND;

    grow_profile(profile, 1, 1);
    for (uint64_t row = 1; row <= 20000; row++) {
        /* Every other one is from long before. */
        struct pt_sample sample = {
            .time = (row % 2 ? row : row / 7 + 1) * hour, .value = row, .count = 1};

        pt_profile_append(profile, PT_LOG_SAMPLES, &sample);
    }
    REQUIRE_OK(pt_recording_save(profile, scratch("years")));
    CHECK_TEXT(warning_of(loaded(scratch("years"))), "");
    CHECK(g_str_equal(log_lines(loaded(scratch("years"))), log_lines(profile)));

    uint64_t sum = 0;
    pt_profile_scan(profile, PT_LOG_SAMPLES, 15001 * hour, 15003 * hour + 1, add_values, &sum);
    CHECK_EQUAL(sum, 15001 + 15003);
}

TEST(merged_samples_of_years_read_back_with_their_lengths)
{
    struct pt_profile *profile = empty_profile();
    const uint64_t step = 600 * PT_SECOND, rows = 200000;
    uint64_t sum = 0;

    grow_profile(profile, 1, 1);
    for (uint64_t row = 1; row <= rows; row++)
        pt_profile_append(profile, PT_LOG_SAMPLES,
                          &(struct pt_sample){.time = row * step, .value = 3, .count = 1});
    pt_profile_fold(profile, PT_LOG_SAMPLES, rows * step, UINT64_MAX, 0);
    REQUIRE_OK(pt_recording_save(profile, scratch("years")));

    const struct pt_profile *copy = loaded(scratch("years"));
    struct pt_filter middle = PT_FILTER_ALL;

    middle.from = rows / 2 * step;
    CHECK(pt_filter_longest_cut(&middle, copy) > 50 * (86400 * PT_SECOND));
    CHECK(g_str_equal(log_lines(copy), log_lines(profile)));
    pt_profile_scan(copy, PT_LOG_SAMPLES, step, PT_TIME_END, add_values, &sum);
    CHECK_EQUAL(sum, 3 * rows);
}

/* A file written in steps, with its size and contents after each. */
struct stepped {
    struct pt_frame_writer writer;
    void (*spoil)(Proftop__Chunk *chunk); /* applied to the last one; may be NULL */
    size_t sizes[STEPS];
    const char *contents[STEPS];
    char *bytes;
};

static void write_chunk(void *user, struct pt_chunk *chunk)
{
    struct stepped *file = user;

    if (file->spoil && chunk->message->last)
        file->spoil(chunk->message);
    REQUIRE_OK(pt_frame_writer_put_chunk(&file->writer, chunk));
    pt_chunk_destroy(chunk);
}

static struct stepped write_steps(void (*spoil)(Proftop__Chunk *chunk))
{
    struct stepped file = {.spoil = spoil};
    struct pt_profile *profile = empty_profile();
    struct pt_exporter *exporter = pt_exporter_create(profile, 0, write_chunk, &file);

    pt_frame_writer_init(&file.writer, creat(scratch("steps"), 0600), "steps");
    for (int step = 0; step < STEPS; step++) {
        grow_profile(profile, step + 1, 3);
        pt_exporter_catch_up(exporter, step == STEPS - 1);
        file.sizes[step] = file.writer.bytes;
        file.contents[step] = log_lines(profile);
    }
    close(file.writer.fd);
    pt_frame_writer_deinit(&file.writer);
    pt_exporter_destroy(exporter);
    REQUIRE(g_file_get_contents(scratch("steps"), &file.bytes, NULL, NULL));
    check_defer(g_free, file.bytes);
    return file;
}

/* Expects just the steps that end by @damage, and returns the warning or the error. */
static const char *check_damaged(const struct stepped *file, size_t size, size_t damage)
{
    g_autoptr(pt_profile) profile = pt_profile_create();
    FILE *rest = fopen("/dev/null", "re");
    g_autoptr(pt_error) error = pt_recording_read(profile, rest, file->bytes, size, "steps");
    const char *expected = "";

    fclose(rest);
    for (int step = 0; step < STEPS && file->sizes[step] <= damage; step++)
        expected = file->contents[step];
    CHECK_TEXT(log_lines(profile), expected);
    CHECK_THAT(*expected ? !error && *warning_of(profile) : error != NULL, "at byte %zu", damage);
    return text("%s", error ? error->cause : warning_of(profile));
}

TEST(every_cut_and_every_changed_byte_is_noticed)
{
    struct stepped file = write_steps(NULL);

    for (size_t at = 0; at < file.sizes[STEPS - 1]; at++) {
        check_damaged(&file, at, at);
        file.bytes[at] ^= 1 << at % 8;
        check_damaged(&file, file.sizes[STEPS - 1], at);
        file.bytes[at] ^= 1 << at % 8;
    }
}

TEST(chunks_out_of_place_are_noticed)
{
    static const char *const orders[] = {"02", "021", "0012", "0112"};
    struct stepped file = write_steps(NULL);
    const char *original = file.bytes;

    for (size_t order = 0; order < G_N_ELEMENTS(orders); order++) {
        g_autoptr(GString) bytes = g_string_new_len(original, 24);

        for (const char *step = orders[order]; *step; step++) {
            size_t start = *step == '0' ? 24 : file.sizes[*step - '1'];

            g_string_append_len(bytes, original + start, file.sizes[*step - '0'] - start);
        }
        file.bytes = bytes->str;
        CHECK_CONTAINS(check_damaged(&file, bytes->len, file.sizes[order == 3]), "checksum");
    }
}

static void make_cycle(Proftop__Chunk *chunk)
{
    chunk->contexts->parent_distance[0] = 0;
}

static void make_stray_context(Proftop__Chunk *chunk)
{
    chunk->samples->context[2] = 1000;
}

static void make_vast_name(Proftop__Chunk *chunk)
{
    chunk->names->frame_count[0] = UINT64_C(1) << 60;
}

static void make_overflow(Proftop__Chunk *chunk)
{
    chunk->samples->value[2] = UINT64_MAX;
}

static void make_stray_branch(Proftop__Chunk *chunk)
{
    chunk->branches->context[0] = 1000;
}

static void make_stray_other_thread(Proftop__Chunk *chunk)
{
    static uint64_t past_the_last[] = {STEPS + 1};

    chunk->waits->other_thread = past_the_last;
}

static void make_stray_access(Proftop__Chunk *chunk)
{
    static uint64_t cells[] = {0, 0, 1000};

    chunk->samples->access = cells;
}

static void make_vast_cpu(Proftop__Chunk *chunk)
{
    static uint64_t cells[] = {0, UINT64_C(1) << 32, 0};

    chunk->samples->cpu = cells;
}

static void make_reading_with_a_stack(Proftop__Chunk *chunk)
{
    static uint64_t cells[] = {1, 0, 0};

    chunk->readings->other_context = cells;
}

TEST(a_sealed_chunk_with_bad_rows_does_not_apply_at_all)
{
    void (*const spoilers[])(Proftop__Chunk *) = {
        make_cycle,        make_stray_context, make_vast_name,
        make_overflow,     make_stray_branch,  make_stray_other_thread,
        make_stray_access, make_vast_cpu,      make_reading_with_a_stack};

    for (size_t index = 0; index < G_N_ELEMENTS(spoilers); index++) {
        struct stepped file = write_steps(spoilers[index]);

        CHECK_CONTAINS(check_damaged(&file, file.sizes[2], file.sizes[1]), "out of range");
    }
}

static void make_last_kind_of_reading(Proftop__Chunk *chunk)
{
    chunk->readings->metric[0] = 63;
}

static void make_reading_past_the_limit(Proftop__Chunk *chunk)
{
    chunk->readings->metric[0] = 64;
}

TEST(unknown_kinds_of_reading_are_passed_over_up_to_the_limit)
{
    write_steps(make_last_kind_of_reading);

    struct pt_profile *profile = loaded(scratch("steps"));
    CHECK_TEXT(warning_of(profile), "");
    CHECK_EQUAL(pt_profile_log_position(profile, PT_LOG_READINGS), 3 * STEPS - 1);
    write_steps(make_reading_past_the_limit);
    CHECK_CONTAINS(warning_of(loaded(scratch("steps"))), "past its limit");
}

static void check_refused(const void *content, size_t size, const char *reason)
{
    g_autoptr(GBytes) bytes = g_bytes_new_static(content, size);
    struct pt_frame_writer writer;

    pt_frame_writer_init(&writer, creat(scratch("bad"), 0600), "bad");
    REQUIRE_OK(pt_frame_writer_put(&writer, bytes, 0));
    close(writer.fd);
    pt_frame_writer_deinit(&writer);

    g_autoptr(pt_error) error = pt_recording_load(empty_profile(), scratch("bad"));

    CHECK_CONTAINS(error ? error->cause : "", reason);
}

TEST(absurd_sizes_are_refused)
{
    check_refused(check_defer(g_free, g_malloc0(PT_MAX_CHUNK_BYTES + 1)), PT_MAX_CHUNK_BYTES + 1,
                  "past the limit");
    check_refused("\x0a\x80\x80\x80\x80\x80\x80\x80\x80\x10", 10, "well-formed");
    check_refused("\x0a\x0c\x72\x0a\x08\x80\x80\x80\x80\x80\x80\x80\x80\x10", 14, "rows a chunk");
    check_refused("\x0a\x06\x72\x04\x08\x80\x80\x04", 8, "expands past");
}

TEST(the_deepest_stack_opens_and_a_deeper_one_warns)
{
    struct pt_profile *profile = empty_profile();
    uint32_t context = PT_CONTEXT_ROOT;

    for (int depth = 1; depth <= PT_MAX_STACK_DEPTH + 1; depth++) {
        context = pt_profile_intern_context(profile, context, PT_LOCATION_TRUNCATED);
        if (depth < PT_MAX_STACK_DEPTH)
            continue;
        REQUIRE_OK(pt_recording_save(profile, scratch("deep")));
        CHECK_EQUAL(!!strstr(warning_of(loaded(scratch("deep"))), "depth"),
                    depth > PT_MAX_STACK_DEPTH);
    }
}

TEST(a_newer_version_is_refused_by_name)
{
    struct stepped file = write_steps(NULL);

    file.bytes[16] = 7;
    memcpy(file.bytes + 20, &(uint32_t){GUINT32_TO_LE(crc32(0, (Bytef *)file.bytes, 20))}, 4);
    CHECK_CONTAINS(check_damaged(&file, file.sizes[2], 0), "format version 7, which is newer");
}

TEST(version_1_opens_for_ever)
{
    struct pt_profile *profile = loaded(source_file("tests/store/version-1.prof"));

    CHECK_TEXT(log_lines(profile), file_text(source_file("tests/store/version-1.txt")));
    CHECK_TEXT(warning_of(profile), "");
}

static const char *decoded_by_protoc(const char *path)
{
    struct child *child = child_run(
        ARGV("/bin/sh", "-c",
             "$0 -dc \"$3\" | $1 --decode=proftop.Recording -I\"$2\" recording.proto",
             needed_program("zstd"), needed_program("protoc"), source_file("src/store"), path),
        NULL);

    CHECK_TEXT(child_stderr(child), "");
    return child_stdout(child);
}

TEST(zstd_and_protoc_read_a_recording)
{
    write_steps(NULL);
    CHECK_CONTAINS(decoded_by_protoc("steps"), "name: \"worker3\"");
    CHECK_CONTAINS(decoded_by_protoc("steps"), "last: true");
}

TEST(an_optional_column_is_in_a_file_only_if_it_is_used)
{
    static const char *const fields[] = {" datum: 1",   " cpu: 1",          " latency: 1",
                                         " access: 1",  " other_thread: 1", " other_context: 1",
                                         " unjudged: 1"};

    G_STATIC_ASSERT(G_N_ELEMENTS(fields) == PT_OPTIONAL_COLUMNS);
    for (size_t used = 0; used < PT_OPTIONAL_COLUMNS; used++) {
        struct pt_profile *profile = empty_profile();
        struct pt_sample row = {.count = 1};

        grow_profile(profile, 1, 0);
        /* What the row may refer to. */
        REQUIRE(pt_profile_intern_datum(profile, &(struct pt_datum){"x", ""}) == 1);
        REQUIRE(pt_profile_intern_context(profile, PT_CONTEXT_ROOT, PT_LOCATION_TRUNCATED) == 1);
        PT_OPTIONAL_CELL(&row, used) = 1;
        if (row.access)
            REQUIRE(pt_profile_intern_access(profile, &(struct pt_cache_access){.size = 1}) == 0);
        pt_profile_append(profile, PT_LOG_SAMPLES, &row);
        REQUIRE_OK(pt_recording_save(profile, scratch("a")));

        const char *content = decoded_by_protoc("a");
        for (size_t column = 0; column < PT_OPTIONAL_COLUMNS; column++)
            CHECK_EQUAL(!!strstr(content, fields[column]), column == used);
        CHECK_EQUAL(!!strstr(content, "accesses"), row.access);
        CHECK(!strstr(content, "waits") && !strstr(content, "branches"));
    }
}

TEST(output_names_expand)
{
    g_autofree char *name = NULL;
    g_autoptr(pt_error) error = pt_output_name_expand("a%", 7, &name);

    CHECK(error && error->usage);
    g_setenv("OMPI_COMM_WORLD_RANK", "3", true);
    REQUIRE_OK(pt_output_name_expand("%r-%p-%%-%h", 7, &name));
    g_unsetenv("OMPI_COMM_WORLD_RANK");
    CHECK_TEXT(name, text("3-7-%%-%s", g_get_host_name()));
}
