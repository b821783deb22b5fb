/* Small files that ask for far more than the program is allowed here. */
#include <fcntl.h>
#include <sys/resource.h>
#include <unistd.h>
#include <zstd.h>

#include "counters/perf_data/format.h"
#include "src/profile/samples.h"
#include "src/store/format.h"
#include "src/store/framing.h"
#include "src/store/recording.h"
#include "tests/counters/perf_data/craft.h"
#include "tests/support/check.h"
#include "tests/support/process.h"

#define MIB ((size_t)1 << 20)
#define CAP_MIB 1000
#define CAP_CPU_SECONDS 20
#define VAST (UINT64_C(1) << 60)
#define BOMB_PARTS 4096 /* of 4 MiB each */

/* A sanitizer reserves terabytes, so it has to keep the cap itself. */
static void set_caps(void)
{
#ifndef __SANITIZE_ADDRESS__
    setrlimit(RLIMIT_DATA, &(struct rlimit){CAP_MIB * MIB, CAP_MIB * MIB});
#endif
    setrlimit(RLIMIT_CPU, &(struct rlimit){CAP_CPU_SECONDS, CAP_CPU_SECONDS});
}

static struct child *report_capped(const char *path)
{
    struct child_options capped = {
        .env = ARGV("ASAN_OPTIONS=hard_rss_limit_mb=" G_STRINGIFY(CAP_MIB)), .setup = set_caps};

    return child_run(ARGV(built("prof-top"), "report", path), &capped);
}

static void check_refused(const char *path, const char *reason)
{
    struct child *child = report_capped(path);

    CHECK_EQUAL(child->status, 1);
    CHECK_CONTAINS(child_stderr(child), reason);
}

static const char *recording_of(const void *content, size_t size)
{
    g_autoptr(GBytes) bytes = g_bytes_new_static(content, size);
    struct pt_frame_writer writer;

    pt_frame_writer_init(&writer, creat(scratch("input"), 0600), "input");
    REQUIRE_OK(pt_frame_writer_put(&writer, bytes, 0));
    close(writer.fd);
    pt_frame_writer_deinit(&writer);
    return scratch("input");
}

static const char *file_of(const GByteArray *bytes)
{
    REQUIRE(g_file_set_contents(scratch("input"), (const char *)bytes->data, bytes->len, NULL));
    return scratch("input");
}

TEST(a_recording_with_a_bomb_a_cycle_or_a_vast_length_is_refused)
{
    /* One location of one image, and then three contexts. The second is its own parent. */
    static const char cycle[] = "\x0a\x11\x42\x02\x08\x01\x5a\x02\x08\x01"
                                "\x72\x07\x08\x03\x12\x03\x00\x00\x01";
    static const char vast_table[] = "\x0a\x0c\x72\x0a\x08\x80\x80\x80\x80\x80\x80\x80\x80\x10";
    static const char vast_chunk[] = "\x0a\x80\x80\x80\x80\x80\x80\x80\x80\x10";
    const size_t bomb_size = 64 * MIB;

    check_refused(recording_of(check_defer(g_free, g_malloc0(bomb_size)), bomb_size),
                  "past the limit");
    check_refused(recording_of(cycle, sizeof(cycle) - 1), "out of range");
    check_refused(recording_of(vast_table, sizeof(vast_table) - 1), "past the limit");
    check_refused(recording_of(vast_chunk, sizeof(vast_chunk) - 1), "well-formed");
}

/* One stack of a hundred million frames. */
TEST(a_recording_whose_inlined_frames_multiply_is_refused)
{
    static const struct pt_frame frames[PT_MAX_INLINE_DEPTH] = {
        [0 ... PT_MAX_INLINE_DEPTH - 1] = {PT_FUNCTION_TRUNCATED, 1, ""}};
    g_autoptr(pt_profile) profile = pt_profile_create();
    uint32_t location = pt_profile_intern_location(profile, PT_IMAGE_MARKERS, 9, 0);
    struct pt_sample sample = {.value = 1, .count = 1};

    REQUIRE_OK(pt_profile_put_metric(profile, &(struct pt_metric){.name = "cycles"}, NULL));
    pt_profile_put_process(profile, PT_NONE, &(struct pt_process){0});
    pt_profile_put_thread(profile, PT_NONE, &(struct pt_thread){0});
    pt_profile_name_location(profile, location, frames, PT_MAX_INLINE_DEPTH);
    for (int depth = 0; depth < 100000; depth++)
        sample.context = pt_profile_intern_context(profile, sample.context, location);
    pt_profile_append(profile, PT_LOG_SAMPLES, &sample);
    REQUIRE_OK(pt_recording_save(profile, scratch("input")));
    check_refused(scratch("input"), "the number of inlined frames");
}

/* 16 GiB of one sample over and over, with a chain of @depth, in under 2 MiB. */
static const char *perf_bomb(uint16_t depth)
{
    g_autofree uint64_t *sample = g_new0(uint64_t, 2 + depth);
    g_autoptr(GByteArray) part = g_byte_array_new();
    GByteArray *file = make_pipe();
    char packed[4096];

    sample[0] = 1; /* the time */
    sample[1] = depth;
    put_record(part, PERF_RECORD_SAMPLE, PERF_RECORD_MISC_USER, sample,
               (2 + depth) * sizeof(*sample));
    for (guint size = part->len; part->len < 4 * MIB;
         memcpy(part->data + part->len - size, part->data, size))
        g_byte_array_set_size(part, part->len + size);

    size_t size = ZSTD_compress(packed, sizeof(packed), part->data, part->len, 1);
    REQUIRE(!ZSTD_isError(size));
    put_attr(file,
             (struct perf_event_attr){.sample_type = PERF_SAMPLE_TIME | PERF_SAMPLE_CALLCHAIN}, 1);
    for (int i = 0; i < BOMB_PARTS; i++)
        put_record(file, PT_PERF_COMPRESSED, 0, packed, size);
    return file_of(file);
}

TEST(a_perf_file_that_is_a_bomb_of_small_or_large_records_is_refused)
{
    check_refused(perf_bomb(1), "expands past the limit");
    check_refused(perf_bomb(4000), "expands past the limit");
}

TEST(a_perf_file_with_a_vast_length_is_refused)
{
    const uint64_t header[] = {104, 144, 104, VAST, 104, VAST, 0, 0, 0, 0, 0, 0};
    g_autoptr(GByteArray) file = g_byte_array_new();

    g_byte_array_append(file, (const uint8_t *)"PERFILE2", 8);
    g_byte_array_append(file, (const uint8_t *)header, sizeof(header));
    check_refused(file_of(file), "damaged in its header");
}

/* Process 1 maps @mappings pages of code, forks @forks times, and is sampled. */
static void check_crowd_is_warned_of(uint64_t mappings, uint32_t forks, const char *warning)
{
    GByteArray *file = make_pipe();

    put_attr(file,
             (struct perf_event_attr){.sample_period = 1,
                                      .sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_TID},
             1);
    for (uint64_t page = 1; page <= mappings; page++)
        put_record(file, PERF_RECORD_MMAP, PERF_RECORD_MISC_USER,
                   WORDS(PAIR(1, 1), page << 13, 4096, 0, text_word("//anon")));
    for (uint32_t pid = 2; pid < 2 + forks; pid++)
        put_record(file, PERF_RECORD_FORK, 0, WORDS(PAIR(pid, 1), PAIR(pid, 1), 0));
    put_record(file, PERF_RECORD_SAMPLE, PERF_RECORD_MISC_USER, WORDS(1 << 13, PAIR(1, 1)));

    struct child *child = report_capped(file_of(file));
    CHECK_EQUAL(child->status, 0);
    CHECK_CONTAINS(text("%s%s", child_stdout(child), child_stderr(child)), warning);
}

TEST(a_perf_file_whose_mappings_multiply_is_read_within_bounds)
{
    check_crowd_is_warned_of(20000, 5000, "more than 8,000,000 mappings");
    check_crowd_is_warned_of(140000, 0, "more than 131,072 mappings");
}
