/* The in-target channel, carrying the signal engine's records. The input is a byte for the way, a
 * byte for the output, a lane's head and restart, and the start of its ring. */
#include <sys/shm.h>
#include <unistd.h>

#include "agents/runtime/channel_stack.h"
#include "counters/signal/records.h"
#include "src/base/channel_layout.h"
#include "src/base/channel_reader.h"
#include "src/base/clock.h"
#include "tests/fuzz/rig.h"
#include "tests/fuzz/target.h"

#define CODE 0x401000
#define TOP 0x8000
#define SP (TOP - 64)

struct feed {
    struct pt_source source;
    struct pt_agent_outbox outbox;
    struct pt_bytes input;
    struct pt_sink *sink;
    uint64_t time;
};

/* The input chooses among our own process and ids that no process can have. */
static void post(struct pt_agent_outbox *outbox, const struct pt_agent_message *message)
{
    static const struct pt_signal_settings settings = {.event_count = 1, .events[0].counter = 1};
    struct feed *feed = (struct feed *)((char *)outbox - offsetof(struct feed, outbox));
    g_autofree void *bytes = g_memdup2(message->bytes, message->size);
    struct pt_agent_message copy = *message;

    g_free(g_memdup2(message->stack, message->stack_size));
    copy.bytes = bytes;
    copy.time = feed->time += PT_MILLISECOND;
    copy.pid = message->pid % 2 ? (uint32_t)getpid() : (1 << 22) + message->pid % 4;
    pt_signal_decode(&settings, &copy, feed->sink);
}

static void lose(struct pt_agent_outbox *outbox, uint64_t time, uint64_t count)
{
}

static struct pt_error *drain(struct pt_source *source, struct pt_sink *sink, uint64_t *horizon)
{
    struct feed *feed = (struct feed *)source;
    struct pt_channel_reader *reader;

    g_assert(!pt_channel_reader_create(0, &reader));

    int id = (int)g_ascii_strtoll(pt_channel_reader_address(reader), NULL, 10);
    struct pt_channel_header *header = shmat(id, NULL, 0);
    header->lanes[0].head = pt_bytes_u64(&feed->input);
    header->lanes[0].restart = pt_bytes_u64(&feed->input);
    memcpy((char *)header + PT_CHANNEL_RINGS_OFFSET, feed->input.at,
           MIN(feed->input.size, header->lane_size));
    feed->sink = sink;
    sink->emit(sink, &(struct pt_event){.kind = PT_EVENT_COUNTER, .counter = {.name = "cycles"}});
    pt_channel_reader_drain(reader, &feed->outbox);
    shmdt(header);
    pt_channel_reader_destroy(reader);
    *horizon = PT_TIME_END;
    return NULL;
}

static void leave(struct pt_source *source)
{
}

static uint64_t read_channel(struct pt_bytes input)
{
    uint8_t way = input_byte(&input);
    uint8_t output = input_byte(&input);
    struct feed feed = {{.read = drain, .destroy = leave}, {post, lose}, input};
    struct event_reader reader = event_reader();

    if (way == THROUGH_PIPELINE)
        return run_pipeline(&feed.source, output);
    drain(&feed.source, &reader.sink, &(uint64_t){0});
    return reader.samples;
}

static void put_message(GByteArray *ring, const void *bytes, uint32_t size)
{
    const uint64_t mask = UINT64_C(1) << PT_REGISTER_SP | UINT64_C(1) << PT_REGISTER_PC;

    SEED_PUT(
        ring, struct pt_channel_record,
        {pt_channel_record_length(mask, size, 0), size, .pid = 1, .tid = 7, .register_mask = mask});
    SEED_PUT(ring, uint64_t, SP, CODE);
    seed_put(ring, bytes, size);
    seed_put(ring, &(uint64_t){0}, pt_channel_padded(size) - size);
}

static void put_sample(GByteArray *ring, uint64_t top, struct pt_trampoline_mark mark)
{
    g_autoptr(GByteArray) bytes = g_byte_array_new();
    struct pt_signal_sample sample = {PT_SIGNAL_SAMPLE, 1, CODE, SP, 1000, 9, 8, top, 5, mark};

    seed_put(bytes, &sample, sizeof(sample));
    SEED_PUT(bytes, uint64_t, 0, 1000, SP + 16, CODE + 9);
    put_message(ring, bytes->data, bytes->len);
}

static void put_messages(GByteArray *ring, bool with_page)
{
    static const char mapping[] = "\3\0\0\0\0\0\0\0headhash"
                                  "401000-402000 r-xp 0 0:0 0";
    const struct {
        uint32_t kind;
        struct pt_stack_page page;
    } pages = {PT_SIGNAL_PAGES, {.fingerprint = 5, .readable = true}};

    put_message(ring, &(struct pt_signal_task){PT_SIGNAL_EXEC, .name = "p"},
                sizeof(struct pt_signal_task));
    put_message(ring, mapping, sizeof(mapping) - 1);
    if (with_page)
        put_message(ring, &pages, sizeof(pages));
    put_sample(ring, with_page ? TOP : 0, (struct pt_trampoline_mark){.serial = 1});
    put_message(ring, &(struct pt_signal_return){PT_SIGNAL_RETURN, {CODE + 9, SP + 16, CODE}},
                sizeof(struct pt_signal_return));
    put_sample(ring, with_page ? TOP : 0, (struct pt_trampoline_mark){CODE + 9, SP + 16, 2});
    put_message(ring, &(struct pt_signal_trouble){PT_SIGNAL_TROUBLE, PT_SIGNAL_GO, 1},
                sizeof(struct pt_signal_trouble));
}

static void make_seeds(GPtrArray *seeds)
{
    for (int i = 0; i < 4; i++) {
        g_autoptr(GByteArray) ring = g_byte_array_new();
        GByteArray *seed = seed_add(seeds);

        put_messages(ring, i / 2);
        SEED_PUT(seed, uint8_t, i % 2 ? THROUGH_PIPELINE : 0, i);
        SEED_PUT(seed, uint64_t, ring->len, 0);
        seed_put(seed, ring->data, ring->len);
    }
}

FUZZ_TARGET("channel", read_channel, make_seeds)
