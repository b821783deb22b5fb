/* The kernel's records, as they lie in a ring and in perf's files. */
#include <zstd.h>

#include "counters/perf_data/format.h"
#include "counters/perf_data/perf_data.h"
#include "counters/records/decoder.h"
#include "src/base/clock.h"
#include "tests/fuzz/rig.h"
#include "tests/fuzz/target.h"

#define PAIR(low, high) ((uint64_t)(high) << 32 | (uint32_t)(low))
#define ID 100
#define TASK PAIR(7, 7)
#define TRAILER(time) TASK, time, 0, ID
#define CODE 0x401000
#define STACK 0x7000
#define NAME 0x70
#define ANONYMOUS 0x6e6f6e612f2f /* "//anon" */
#define PUT_RECORD(out, type, misc, ...)                                                           \
    put_record(out, type, misc, (const uint64_t[]){__VA_ARGS__},                                   \
               sizeof((const uint64_t[]){__VA_ARGS__}))

static const struct perf_event_attr attr = {
    .type = PERF_TYPE_SOFTWARE,
    .size = sizeof(attr),
    .sample_period = 1000,
    .sample_type = PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME |
                   PERF_SAMPLE_ADDR | PERF_SAMPLE_CPU | PERF_SAMPLE_PERIOD | PERF_SAMPLE_READ |
                   PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_BRANCH_STACK | PERF_SAMPLE_REGS_USER |
                   PERF_SAMPLE_STACK_USER | PERF_SAMPLE_WEIGHT | PERF_SAMPLE_DATA_SRC,
    .read_format = PERF_FORMAT_GROUP | PERF_FORMAT_ID | PERF_FORMAT_TOTAL_TIME_ENABLED |
                   PERF_FORMAT_TOTAL_TIME_RUNNING,
    .sample_id_all = 1,
    .context_switch = 1,
    .branch_sample_type = PERF_SAMPLE_BRANCH_ANY,
    .sample_regs_user = 7 << 6,
};

static void put_record(GByteArray *out, uint32_t type, uint16_t misc, const void *body, size_t size)
{
    SEED_PUT(out, struct perf_event_header, {type, misc, sizeof(struct perf_event_header) + size});
    seed_put(out, body, size);
}

static void put_sample(GByteArray *out, uint64_t time)
{
    // clang-format off
    PUT_RECORD(out, PERF_RECORD_SAMPLE, PERF_RECORD_MISC_USER,
               ID, CODE, TASK, time, STACK, 0, 1000,
               1, time, time / 2, time * 9, ID,
               4, PERF_CONTEXT_KERNEL, UINT64_C(0xffffffff81000000), PERF_CONTEXT_USER, CODE,
               2, CODE + 8, CODE, 0x71, CODE + 32, CODE + 4, 0x22,
               PERF_SAMPLE_REGS_ABI_64, STACK, STACK, CODE,
               32, STACK + 16, CODE + 9, 0, 0, 32,
               200, PERF_MEM_S(OP, LOAD) | PERF_MEM_S(LVL, HIT) | PERF_MEM_S(LVL, L3));
    // clang-format on
}

static void put_kernel_records(GByteArray *out)
{
    PUT_RECORD(out, PERF_RECORD_COMM, PERF_RECORD_MISC_COMM_EXEC, TASK, NAME, TRAILER(1000));
    PUT_RECORD(out, PERF_RECORD_MMAP, PERF_RECORD_MISC_USER, TASK, CODE, 4096, 0, ANONYMOUS,
               TRAILER(2000));
    PUT_RECORD(out, PERF_RECORD_MMAP2, PERF_RECORD_MISC_USER | PERF_RECORD_MISC_MMAP_BUILD_ID, TASK,
               CODE + 4096, 4096, 0, PAIR(4, 0xabcd), 0, 0, PAIR(5, 2), NAME << 8 | '/',
               TRAILER(3000));
    PUT_RECORD(out, PERF_RECORD_FORK, 0, TASK, PAIR(8, 7), 4000, TRAILER(4000));
    put_sample(out, 5000);
    PUT_RECORD(out, PERF_RECORD_SWITCH, PERF_RECORD_MISC_SWITCH_OUT, TRAILER(6000));
    PUT_RECORD(out, PERF_RECORD_SWITCH, 0, TRAILER(7000));
    put_sample(out, 8000);
    PUT_RECORD(out, PERF_RECORD_LOST, 0, ID, 3, TRAILER(9000));
    PUT_RECORD(out, PERF_RECORD_THROTTLE, 0, 9000, ID, ID, TRAILER(9000));
    PUT_RECORD(out, PERF_RECORD_EXIT, 0, TASK, TASK, 9900, TRAILER(9900));
}

/* The input is a byte of flags, an attr, and records. */
static uint64_t decode_ring(struct pt_bytes input)
{
    uint8_t flags = input_byte(&input);
    struct pt_layout layout = {.tracks_time = flags & 1, flags & 2, flags & 4};
    struct pt_decoder *decoder = pt_decoder_create(flags & 8 ? EM_NONE : PT_ELF_MACHINE);
    struct event_reader reader = event_reader();
    struct perf_event_header header;

    pt_bytes_copy(&input, &layout.attr, sizeof(layout.attr));
    for (; layout.counter <= (flags & 16 ? 1 : 0); layout.counter++)
        pt_decoder_add_id(decoder, ID + layout.counter, pt_decoder_add_layout(decoder, &layout));
    while (!input.overrun && input.size >= sizeof(header)) {
        memcpy(&header, input.at, sizeof(header));

        const void *bytes = pt_bytes_array(&input, MAX(header.size, sizeof(header)), 1);
        g_autofree void *record = g_memdup2(bytes, MAX(header.size, sizeof(header)));
        struct pt_event event;
        if (!record || pt_decoder_decode(decoder, record, &event) != PT_DECODED_EVENT)
            continue;
        reader.sink.emit(&reader.sink, &event);
        if (flags & 32)
            pt_decoder_settle(decoder, event.time);
    }
    pt_decoder_destroy(decoder);
    return reader.samples;
}

static void make_ring_seeds(GPtrArray *seeds)
{
    GByteArray *seed = seed_add(seeds);

    SEED_PUT(seed, uint8_t, 5);
    seed_put(seed, &attr, sizeof(attr));
    put_kernel_records(seed);
}

FUZZ_TARGET("ring", decode_ring, make_ring_seeds)

/* The input is a byte for the way, a byte for the output, and the file. */
static uint64_t read_perf_data(struct pt_bytes input)
{
    uint8_t way = input_byte(&input);
    uint8_t output = input_byte(&input);
    struct event_reader reader = event_reader();
    struct pt_source *source;
    g_autoptr(pt_error) error = pt_perf_data_open(input_file(input), &source);

    if (error)
        return 0;
    if (way == THROUGH_PIPELINE)
        return run_pipeline(source, output);
    for (uint64_t horizon = 0; !error && horizon != PT_TIME_END;)
        error = source->read(source, &reader.sink, &horizon);
    source->destroy(source);
    return reader.samples;
}

static void put_piped_head(GByteArray *out)
{
    struct {
        struct perf_event_attr attr;
        uint64_t id;
    } event = {attr, ID};

    seed_put(out, "PERFILE2\x10\0\0\0\0\0\0\0", 16);
    put_record(out, PT_PERF_ATTR, 0, &event, sizeof(event));
    PUT_RECORD(out, PT_PERF_FEATURE, 0, PT_PERF_FEATURE_HOST, PAIR(4, NAME));
    PUT_RECORD(out, PT_PERF_FEATURE, 0, PT_PERF_FEATURE_CPU_COUNT, PAIR(2, 2));
    PUT_RECORD(out, PT_PERF_FEATURE, 0, PT_PERF_FEATURE_COMMAND, PAIR(1, 8), NAME);
    PUT_RECORD(out, PT_PERF_FEATURE, 0, PT_PERF_FEATURE_EVENT_NAMES, 1, PAIR(1, 8), NAME, ID);
    PUT_RECORD(out, PT_PERF_BUILD_ID, 0, PAIR(0, 0xabcd), 0, 0, PAIR(0, NAME << 8 | '/'));
    PUT_RECORD(out, PT_PERF_ID_INDEX, 0, 1, ID, 0, 0, 7);
    PUT_RECORD(out, PT_PERF_EVENT_UPDATE, 0, 2, ID, NAME);
}

static void put_piped(GByteArray *out, const GByteArray *records)
{
    put_piped_head(out);
    seed_put(out, records->data, records->len);
    PUT_RECORD(out, PT_PERF_FINISHED_ROUND, 0, 0);
}

static void put_compressed(GByteArray *out, const GByteArray *records)
{
    char packed[1024];
    size_t size = ZSTD_compress(packed, sizeof(packed), records->data, records->len, 1);

    g_assert(!ZSTD_isError(size));
    put_piped_head(out);
    put_record(out, PT_PERF_COMPRESSED, 0, packed, size);
}

static void put_plain(GByteArray *out, const GByteArray *records)
{
    const uint64_t header_size = 104;
    const uint64_t entry_size = sizeof(attr) + 2 * sizeof(uint64_t);
    const uint64_t ids = header_size + entry_size;
    const uint64_t data = ids + sizeof(uint64_t);

    seed_put(out, "PERFILE2", 8);
    SEED_PUT(out, uint64_t, header_size, entry_size, header_size, entry_size, data, records->len, 0,
             0, 1 << PT_PERF_FEATURE_HOST, 0, 0, 0);
    seed_put(out, &attr, sizeof(attr));
    SEED_PUT(out, uint64_t, ids, sizeof(uint64_t), ID);
    seed_put(out, records->data, records->len);
    SEED_PUT(out, uint64_t, data + records->len + 16, 8, PAIR(4, NAME));
}

static void make_perf_data_seeds(GPtrArray *seeds)
{
    void (*const kinds[])(GByteArray *, const GByteArray *) = {put_piped, put_compressed,
                                                               put_plain};
    g_autoptr(GByteArray) records = g_byte_array_new();

    put_kernel_records(records);
    for (size_t i = 0; i < 2 * G_N_ELEMENTS(kinds); i++) {
        GByteArray *seed = seed_add(seeds);

        SEED_PUT(seed, uint8_t, i % 2 ? THROUGH_PIPELINE : 0, i);
        kinds[i / 2](seed, records);
    }
}

FUZZ_TARGET("perf-data", read_perf_data, make_perf_data_seeds)
