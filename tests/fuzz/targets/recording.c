/* Recordings. The input is a byte for the output, a byte for the manner, and then either a whole
 * file or chunks as pieces, which are sealed here: no mutation would get past a checksum. */
#include "src/store/recording.h"

#include <elf.h>
#include <sys/mman.h>
#include <unistd.h>

#include "src/base/clock.h"
#include "src/store/exporter.h"
#include "src/store/framing.h"
#include "tests/fuzz/outputs.h"
#include "tests/fuzz/target.h"

enum {
    WHOLE_FILE = 1,
    LOAD_TWICE = 2,
    MERGE = 4,
};

/* The result lasts until the next call. */
static const char *seal(struct pt_bytes pieces)
{
    static struct pt_frame_writer writer;
    const char *path = input_file((struct pt_bytes){.at = pieces.at});
    FILE *file = fopen(path, "we");

    if (!writer.compressor)
        pt_frame_writer_init(&writer, -1, "input");
    writer.fd = fileno(file);
    writer.bytes = writer.checksum = 0;
    while (pieces.size) {
        size_t size;
        void *piece = input_piece(&pieces, &size);
        g_autoptr(GBytes) content = g_bytes_new_take(piece, size);

        g_assert(!pt_frame_writer_put(&writer, content, 0));
    }
    fclose(file);
    return path;
}

static uint64_t read_recording(struct pt_bytes input)
{
    uint8_t output = input_byte(&input);
    uint8_t manner = input_byte(&input);
    const char *path = manner & WHOLE_FILE ? input_file(input) : seal(input);
    g_autoptr(pt_profile) profile = pt_profile_create();
    g_autoptr(pt_profile) merged = manner & MERGE ? pt_profile_create() : NULL;
    g_autoptr(pt_error) error = pt_recording_load(profile, path);

    if (!error && manner & LOAD_TWICE)
        error = pt_recording_load(profile, path);
    if (!error && merged)
        error = pt_recording_merge(merged, profile, path);
    return error ? 0 : write_some_output(merged ?: profile, output);
}

static void add_metrics(struct pt_profile *profile)
{
    const struct pt_metric metrics[] = {
        {.name = "cycles", .frequency = 997},
        PT_SAMPLES_METRIC,
        {.name = PT_CALLS_METRIC, .kind = PT_METRIC_AGENT},
        {.name = PT_ELAPSED_METRIC, .kind = PT_METRIC_AGENT, .unit = PT_UNIT_NANOSECONDS},
        {.name = "r", .formula = "calls/cycles", .kind = PT_METRIC_DERIVED, .unit = PT_UNIT_RATIO},
    };

    for (size_t i = 0; i < G_N_ELEMENTS(metrics); i++)
        g_assert(!pt_profile_put_metric(profile, &metrics[i], NULL));
}

/* Adds a row to every table. */
static void add_rows(struct pt_profile *profile, uint32_t round)
{
    struct pt_image image = {
        round ? PT_MODULE_ANONYMOUS : PT_MODULE_FILE, "m", "/m", "abcd", {1, 2}};
    uint32_t module = pt_profile_intern_image(profile, &image);
    struct pt_function outer = {module, 0, "f", "f(int)", round};
    struct pt_function inner = {module, PT_FUNCTION_GLUE, "g", "", 0};
    struct pt_frame frames[] = {{pt_profile_intern_function(profile, &outer), 1, "a.c"},
                                {pt_profile_intern_function(profile, &inner), 2, ""}};
    struct pt_process process = {7, round, "p", .host = "h"};
    struct pt_thread thread = {pt_profile_put_process(profile, PT_NONE, &process), 8, "t", 1};
    struct pt_sample row = {.time = PT_SECOND,
                            .count = 11,
                            .thread = pt_profile_put_thread(profile, PT_NONE, &thread),
                            .datum =
                                pt_profile_intern_datum(profile, &(struct pt_datum){"x", "y"})};

    pt_profile_intern_note(profile, &(struct pt_note){PT_NOTE_WARNING, "n", "r"});
    pt_profile_put_fact(profile, "cpus", "2");
    for (uint32_t i = 0; i < 4; i++) {
        uint32_t location = pt_profile_intern_location(profile, module, 16 + i % 3, round);

        pt_profile_name_location(profile, location, frames, 1 + i % 2);
        if (round && !i)
            pt_profile_add_code(profile,
                                &(struct pt_code){location, EM_X86_64, 16, "5590ebfcc3", false});
        row.context = pt_profile_intern_context(profile, row.context, location);
        row.time += PT_MILLISECOND;
        row.value = row.length = 100 + i;
        row.metric = i == 1 ? 0 : i;
        pt_profile_append(profile, PT_LOG_SAMPLES, &row);
        pt_profile_append(
            profile, PT_LOG_READINGS,
            &(struct pt_sample){row.time, 90, 0, 1, i + 4 * round, .thread = row.thread});
    }
}

struct packing {
    struct pt_column_codec *codec;
    GByteArray *pieces;
};

static void put_chunk(void *user, struct pt_chunk *chunk)
{
    struct packing *packing = user;

    pt_column_codec_encode(packing->codec, chunk);

    g_autoptr(GBytes) content = pt_chunk_pack(chunk);
    seed_put_piece(packing->pieces, g_bytes_get_data(content, NULL), g_bytes_get_size(content));
    pt_chunk_destroy(chunk);
}

static GByteArray *make_pieces(void)
{
    g_autoptr(pt_profile) profile = pt_profile_create();
    struct packing packing = {pt_column_codec_create(), g_byte_array_new()};
    struct pt_exporter *exporter = pt_exporter_create(profile, PT_SECOND, put_chunk, &packing);

    add_metrics(profile);
    for (uint32_t round = 0; round < 2; round++) {
        add_rows(profile, round);
        pt_exporter_catch_up(exporter, round);
    }
    pt_exporter_destroy(exporter);
    pt_column_codec_destroy(packing.codec);
    return packing.pieces;
}

static void make_seeds(GPtrArray *seeds)
{
    g_autoptr(GByteArray) pieces = make_pieces();
    g_autofree char *file = NULL;
    GByteArray *seed;
    size_t size;

    for (uint8_t output = 0; output < 16; output++) {
        seed = seed_add(seeds);
        SEED_PUT(seed, uint8_t, output, output & ~WHOLE_FILE);
        seed_put(seed, pieces->data, pieces->len);
    }
    g_assert(g_file_get_contents(seal((struct pt_bytes){.at = pieces->data, .size = pieces->len}),
                                 &file, &size, NULL));
    seed = seed_add(seeds);
    SEED_PUT(seed, uint8_t, 0, WHOLE_FILE);
    seed_put(seed, file, size);
}

FUZZ_TARGET("recording", read_recording, make_seeds)
