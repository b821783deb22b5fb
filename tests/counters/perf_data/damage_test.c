/* Files of perf's that were cut or changed. The seeds are fixed. */
#include <unistd.h>

#include "src/base/clock.h"
#include "tests/counters/perf_data/reading.h"
#include "tests/support/check.h"
#include "tests/support/process.h"

#define OPTIONS "-e '{cpu-clock,page-faults}:Su' -c 500000 -d --call-graph dwarf,64"
#define TRIALS 400
#define DATA_SIZE_OFFSET 48 /* in a plain file's header, after the data's offset */

struct specimen {
    char *bytes;
    size_t size;
    const struct reading *whole;
    const char *copy;
};

static struct specimen load(const char *path)
{
    struct specimen specimen = {.whole = read_file(path), .copy = scratch("damaged.data")};

    REQUIRE(g_file_get_contents(path, &specimen.bytes, &specimen.size, NULL));
    check_defer(g_free, specimen.bytes);
    REQUIRE(specimen.whole->samples->len > 10 && !specimen.whole->messages->len);
    return specimen;
}

static struct reading *read_start(const struct specimen *specimen, size_t size)
{
    unlink(specimen->copy); /* this GLib writes over a longer file, and leaves its end */
    REQUIRE(g_file_set_contents_full(specimen->copy, specimen->bytes, size,
                                     G_FILE_SET_CONTENTS_NONE, 0600, NULL));
    return reading_create(specimen->copy);
}

static bool starts_with(const GArray *whole, const GArray *part)
{
    return !part->len || (part->len <= whole->len &&
                          !memcmp(whole->data, part->data, part->len * sizeof(uint64_t)));
}

/* Returns how many cuts left some of the samples. A piped file has no length, so a cut between
 * two of its records leaves a good, shorter file. */
static unsigned check_cuts(struct specimen specimen, bool piped)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    unsigned partial = 0, silent = 0;

    for (int trial = 0; trial < TRIALS; trial++) {
        size_t size = trial < 128 ? trial : g_rand_int_range(random, 0, specimen.size >> trial % 3);
        struct reading *cut = read_start(&specimen, size);
        bool is_short = cut->samples->len < specimen.whole->samples->len;

        CHECK_THAT(starts_with(specimen.whole->samples, cut->samples), "wrong at %zu", size);
        silent += is_short && !cut->messages->len;
        partial += is_short && cut->samples->len && !cut->failed;
        reading_destroy(cut);
    }
    CHECK_THAT(silent <= (piped ? TRIALS / 20 : 0), "%u cuts went unreported", silent);
    return partial;
}

/* The format has no checksums, so a changed figure cannot always be noticed. */
static void check_changes(struct specimen specimen)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(2);
    unsigned noticed = 0;

    for (int trial = 0; trial < 2 * TRIALS; trial++) {
        size_t reach = trial % 2 ? specimen.size : MIN(specimen.size, 1024);
        size_t offset = g_rand_int_range(random, 0, reach);
        char original = specimen.bytes[offset];

        specimen.bytes[offset] ^= g_rand_int_range(random, 1, 256);

        struct reading *changed = read_start(&specimen, specimen.size);
        CHECK_EQUAL(changed->late_events, 0);
        noticed += changed->messages->len > 0;
        reading_destroy(changed);
        specimen.bytes[offset] = original;
    }
    CHECK(noticed > 0);
}

TEST(a_plain_file_survives_damage)
{
    struct specimen specimen = load(perf_record(OPTIONS));

    CHECK(check_cuts(specimen, false) > TRIALS / 10);
    check_changes(specimen);
}

TEST(a_piped_file_survives_damage)
{
    struct specimen specimen = load(perf_record_piped(OPTIONS));

    CHECK(check_cuts(specimen, true) > 0);
    check_changes(specimen);
}

TEST(a_compressed_file_survives_damage)
{
    struct specimen specimen = load(perf_record(OPTIONS " -z"));

    check_cuts(specimen, false);
    check_changes(specimen);
}

TEST(a_file_that_perf_never_finished_is_read_with_a_warning)
{
    struct specimen specimen = load(perf_record(OPTIONS));
    uint64_t *data_size = (uint64_t *)(specimen.bytes + DATA_SIZE_OFFSET);
    size_t end = data_size[-1] + *data_size;

    *data_size = 0;

    const struct reading *reading = read_bytes(specimen.bytes, end);
    CHECK_EQUAL(reading->samples->len, specimen.whole->samples->len);
    CHECK_CONTAINS(reading->messages->str, "never finished");
}

struct cutter {
    struct pt_sink sink;
    const char *path;
    unsigned samples;
    bool warned;
};

static void cut_at_first_sample(struct pt_sink *sink, const struct pt_event *event)
{
    struct cutter *cutter = (struct cutter *)sink;

    if (event->kind == PT_EVENT_SAMPLE && cutter->samples++ == 0)
        REQUIRE(truncate(cutter->path, 0) == 0);
    cutter->warned |= event->kind == PT_EVENT_NOTE && strstr(event->note.text, "cut short");
}

TEST(a_file_that_is_cut_while_it_is_read_gives_a_warning)
{
    struct cutter cutter = {{.emit = cut_at_first_sample}, .path = perf_record(OPTIONS)};
    struct pt_source *source;

    REQUIRE(!pt_perf_data_open(cutter.path, &source));
    for (uint64_t horizon = 0; horizon != PT_TIME_END;)
        REQUIRE(!source->read(source, &cutter.sink, &horizon));
    source->destroy(source);
    CHECK_EQUAL(cutter.samples, 1);
    CHECK(cutter.warned);
}
