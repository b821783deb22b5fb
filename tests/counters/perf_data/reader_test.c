/* perf records the workload, and both tools read the file. */
#include <sys/stat.h>
#include <sys/utsname.h>
#include <zstd.h>

#include "counters/perf_data/format.h"
#include "tests/counters/perf_data/craft.h"
#include "tests/counters/perf_data/reading.h"
#include "tests/support/check.h"
#include "tests/support/process.h"

#define CLOCK "-e cpu-clock:u -F 1999"
#define COPIES CLOCK " --call-graph dwarf,8192"

static void check_agreement(const struct reading *reading, const char *path, guint event_count)
{
    g_auto(GStrv) lines =
        g_strsplit(output_of(text("perf script -F event,period -G -i %s", path)), "\n", -1);
    guint sampled_events = 0;
    uint64_t samples = 0;

    CHECK_TEXT(reading->messages->str, "");
    CHECK_EQUAL(reading->late_events, 0);
    for (guint index = 0; index < reading->tallies->len; index++) {
        const struct tally *ours = reading->tallies->pdata[index];
        struct tally perfs = {0};

        if (!ours)
            continue;

        const char *ending = text(" %s:", ours->name);
        for (char **line = lines; *line; line++) {
            if (g_str_has_suffix(g_strchomp(*line), ending)) {
                perfs.samples++;
                perfs.total += g_ascii_strtoull(*line, NULL, 10);
            }
        }
        CHECK_EQUAL(ours->samples, perfs.samples);
        CHECK_EQUAL(ours->total, perfs.total);
        sampled_events += ours->samples > 0;
        samples += ours->samples;
    }
    CHECK_EQUAL(sampled_events, event_count);
    CHECK_EQUAL(samples, g_strv_length(lines) - 1);
}

static struct reading *compare(const char *path, guint event_count)
{
    struct reading *reading = read_file(path);

    check_agreement(reading, path, event_count);
    return reading;
}

TEST(a_plain_file_gives_perfs_samples_facts_and_build_ids)
{
    const char *path = perf_record(CLOCK " -g");
    const struct reading *reading = compare(path, 1);
    const char *workload = built("tests/counters/perf_data/perf_workload");
    const char *build_id = output_of(text("perf buildid-list -i %s", workload));
    struct utsname machine;

    uname(&machine);
    CHECK(pt_perf_data_claims(path) && !pt_perf_data_claims(workload));
    CHECK_CONTAINS(reading->facts->str, text("command=%s\n", workload));
    CHECK_CONTAINS(reading->facts->str, text("kernel=%s\n", machine.release));
    CHECK_CONTAINS(reading->mappings->str, text("perf_workload %s", build_id));
}

TEST(stack_copies_come_with_their_registers)
{
    const struct reading *reading = compare(perf_record(COPIES), 1);

    CHECK(reading->with_registers > reading->samples->len / 2);
}

TEST(a_compressed_file_agrees)
{
    compare(perf_record(COPIES " -z"), 1);
}

TEST(two_events_agree)
{
    compare(perf_record("-e cpu-clock:u,page-faults/period=10/u -d -g"), 2);
}

TEST(a_group_that_is_read_with_its_leader_agrees)
{
    compare(perf_record("-e '{cpu-clock,page-faults}:Su' -c 200000"), 2);
}

TEST(a_piped_file_agrees_from_a_file_and_from_a_pipe)
{
    const char *path = perf_record_piped(COPIES " -e page-faults/period=50/u");
    const char *fifo = scratch("fifo");

    compare(path, 2);
    REQUIRE(mkfifo(fifo, 0600) == 0);
    child_start(ARGV("dd", text("if=%s", path), text("of=%s", fifo), "bs=1001"), NULL);
    CHECK(pt_perf_data_claims(fifo));
    check_agreement(read_file(fifo), path, 2);
}

TEST(one_event_given_twice_stays_two_counters)
{
    const struct reading *reading = read_file(perf_record("-e page-faults:u,page-faults:u -c 100"));

    CHECK(tally_of(reading, "page-faults:u")->samples >= 10);
    CHECK(tally_of(reading, "page-faults:u#2")->samples >= 10);
}

TEST(a_directory_from_threads_is_refused_by_name)
{
    const struct reading *reading = read_file(perf_record(CLOCK " --threads"));

    CHECK(reading->failed);
    CHECK_CONTAINS(reading->messages->str, "--threads");
}

TEST(counts_from_perf_stat_are_refused_by_name)
{
    const char *path = scratch("stat.data");

    if (child_run(ARGV(needed_program("perf"), "stat", "record", "-e", "page-faults:u", "-o", path,
                       "true"),
                  NULL)
            ->status)
        check_skip("perf stat does not work here");
    CHECK_CONTAINS(read_file(path)->messages->str, "`perf stat`");
}

TEST(other_kinds_of_file_are_named)
{
    CHECK_CONTAINS(read_bytes("2ELIFREP\0\0\0\0\0\0\0\x68", 16)->messages->str, "big-endian");
    CHECK_CONTAINS(read_bytes("plain text", 10)->messages->str, "holds no perf data");
    CHECK_CONTAINS(read_file(scratch("absent"))->messages->str, "No such file");
}

/* Samples of these are an id and a time. */
static GByteArray *pipe_with(uint64_t config, uint64_t more_fields)
{
    GByteArray *file = make_pipe();

    put_attr(file,
             (struct perf_event_attr){.config = config,
                                      .sample_period = 10,
                                      .sample_id_all = true,
                                      .sample_type =
                                          PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_TIME | more_fields},
             1);
    return file;
}

TEST(a_hardware_trace_is_named_and_stepped_over)
{
    GByteArray *file = pipe_with(PERF_COUNT_HW_CPU_CYCLES, 0);

    put_record(file, PT_PERF_AUXTRACE_INFO, 0, WORDS(1));
    put_record(file, PT_PERF_AUXTRACE, 0, WORDS(24, 0, 0, 0, 0));
    put_record(file, PERF_RECORD_SAMPLE, 0, WORDS(1, 5)); /* trace that looks like a sample */

    const struct reading *reading = read_bytes(file->data, file->len);
    CHECK(reading->failed);
    CHECK_CONTAINS(reading->messages->str, "only Intel PT trace");

    put_record(file, PERF_RECORD_SAMPLE, 0, WORDS(1, 6));
    reading = read_bytes(file->data, file->len);
    CHECK(!reading->failed && reading->samples->len == 1);
    CHECK_CONTAINS(reading->messages->str, "Intel PT trace, which is left out");
}

TEST(stack_copies_from_another_architecture_are_dropped_with_a_note)
{
    GByteArray *file = pipe_with(0, PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER);
    struct {
        uint64_t feature;
        uint32_t size;
        char name[12];
    } architecture = {PT_PERF_FEATURE_ARCHITECTURE, sizeof(architecture.name), "riscv64"};

    put_record(file, PT_PERF_FEATURE, 0, &architecture, sizeof(architecture));
    put_record(file, PERF_RECORD_SAMPLE, 0, WORDS(1, 5, PERF_SAMPLE_REGS_ABI_64, 8, 0, 8));

    const struct reading *reading = read_bytes(file->data, file->len);
    CHECK(reading->samples->len == 1 && !reading->with_registers);
    CHECK_CONTAINS(reading->messages->str, "another architecture");
}

TEST(perfs_closing_count_of_losses_is_not_added_twice)
{
    GByteArray *file = pipe_with(PERF_COUNT_HW_CPU_CYCLES, 0);

    put_record(file, PERF_RECORD_LOST, 0, WORDS(1, 30, 5, 1));
    put_record(file, PERF_RECORD_LOST_SAMPLES, 0, WORDS(32, 0, 1));
    CHECK_EQUAL(read_bytes(file->data, file->len)->lost, 32);
}

TEST(kernel_mappings_belong_to_the_kernel)
{
    GByteArray *file = pipe_with(PERF_COUNT_HW_CPU_CYCLES, 0);

    put_record(file, PERF_RECORD_MMAP, PERF_RECORD_MISC_KERNEL,
               WORDS(PAIR(0, 0), 0xffff0000, 0x1000, 0, text_word("/a.ko"), 0, 0));
    CHECK_TEXT(read_bytes(file->data, file->len)->mappings->str, "-1 /a.ko \n");
}

TEST(nameless_events_get_perfs_names_and_their_ratios)
{
    GByteArray *file = pipe_with(PERF_COUNT_HW_CPU_CYCLES, 0);

    put_attr(file,
             (struct perf_event_attr){.config = PERF_COUNT_HW_INSTRUCTIONS,
                                      .sample_period = 25,
                                      .sample_id_all = true,
                                      .sample_type = PERF_SAMPLE_IDENTIFIER},
             2);
    put_record(file, PERF_RECORD_SAMPLE, 0, WORDS(1, 5));
    put_record(file, PERF_RECORD_SAMPLE, 0, WORDS(2));

    const struct reading *reading = read_bytes(file->data, file->len);
    CHECK_EQUAL(tally_of(reading, "cycles")->total, 10);
    CHECK_EQUAL(tally_of(reading, "instructions")->total, 25);
    CHECK_TEXT(tally_of(reading, "ipc")->formula, "\"instructions\" / \"cycles\"");
}

TEST(the_horizon_follows_perfs_rounds)
{
    static uint64_t padded[4096] = {1};
    GByteArray *file = pipe_with(PERF_COUNT_HW_CPU_CYCLES, 0);

    for (uint64_t round = 1; round <= 100; round++) {
        padded[1] = round;
        put_record(file, PERF_RECORD_SAMPLE, 0, padded, sizeof(padded));
        put_record(file, PT_PERF_FINISHED_ROUND, 0, "", 0);
    }

    const struct reading *reading = read_bytes(file->data, file->len);
    CHECK(reading->samples->len == 100 && reading->horizon_moves > 2 && !reading->late_events);
}

TEST(a_record_may_span_two_compressed_ones_of_either_kind)
{
    static const uint64_t samples[] = {PAIR(PERF_RECORD_SAMPLE, 24 << 16), 1, 5,
                                       PAIR(PERF_RECORD_SAMPLE, 24 << 16), 1, 6};
    const size_t split = 30;
    GByteArray *file = pipe_with(PERF_COUNT_HW_CPU_CYCLES, 0);
    struct {
        uint64_t size;
        uint8_t bytes[128];
    } packed = {0};

    packed.size = ZSTD_compress(packed.bytes, sizeof(packed.bytes), samples, split, 1);
    put_record(file, PT_PERF_COMPRESSED, 0, packed.bytes, packed.size);

    const struct reading *reading = read_bytes(file->data, file->len);
    CHECK_EQUAL(reading->samples->len, 1);
    CHECK_CONTAINS(reading->messages->str, "cut short");

    packed.size = ZSTD_compress(packed.bytes, sizeof(packed.bytes), (const char *)samples + split,
                                sizeof(samples) - split, 1);
    put_record(file, PT_PERF_COMPRESSED2, 0, &packed, sizeof(packed));
    reading = read_bytes(file->data, file->len);
    CHECK_EQUAL(reading->samples->len, 2);
    CHECK_TEXT(reading->messages->str, "");
}
