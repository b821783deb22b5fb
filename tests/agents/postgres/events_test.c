/* The names of wait events, in made-up servers of both layouts. */
#include "agents/lib/postgres_events.h"
#include "tests/support/check.h"

#define BIAS 0x400000
#define LOCK_TYPES 0x3000
#define SINGLE_LWLOCKS 0x3100
#define TRANCHES 0x1040
#define NAMES(...) ((const char *const[]){__VA_ARGS__, NULL})

static char image[0x8000];
static uint64_t texts_end;
static bool has_singles;
static char latest_label[64];

/* An empty name leaves a gap. */
static void put_table(uint64_t address, const char *const *names)
{
    for (; *names; names++, address += sizeof(uint64_t)) {
        uint64_t pointer = **names ? BIAS + texts_end : 0;

        texts_end += g_strlcpy(image + texts_end, *names, sizeof(image) - texts_end) + 1;
        memcpy(image + address, &pointer, sizeof(pointer));
    }
}

static bool read_image(uint64_t address, void *bytes, size_t size)
{
    return address - BIAS <= sizeof(image) - size && memcpy(bytes, image + (address - BIAS), size);
}

static bool read_memory(struct pt_agent_host *host, const struct pt_agent_process *process,
                        uint64_t address, void *bytes, size_t size)
{
    return read_image(address, bytes, size);
}

static bool read_module(struct pt_agent_host *host, const struct pt_agent_module *module,
                        uint64_t address, void *bytes, size_t size)
{
    return read_image(address, bytes, size);
}

static uint64_t find_symbol(struct pt_agent_host *host, const struct pt_agent_module *module,
                            const char *name, uint64_t *size)
{
    bool singles = g_str_equal(name, "IndividualLWLockNames");

    if (singles && !has_singles)
        return 0;
    *size = 3 * sizeof(uint64_t);
    return BIAS + (singles ? SINGLE_LWLOCKS : LOCK_TYPES);
}

static pt_agent_frame_id intern_frame(struct pt_agent_host *host,
                                      const struct pt_agent_frame *frame)
{
    return g_strlcpy(latest_label, frame->name, sizeof(latest_label));
}

static pt_agent_datum_id name_lock(struct pt_agent_host *host, const char *name, const char *place)
{
    return 1;
}

static void begin(bool with_singles)
{
    memset(image, 0, sizeof(image));
    texts_end = 0x6000;
    has_singles = with_singles;
    put_table(LOCK_TYPES, NAMES("relation", "extend", "tuple"));
}

static const char *label_of(uint32_t word)
{
    struct pt_agent_host host = {.read_memory = read_memory,
                                 .read_module = read_module,
                                 .find_symbol = find_symbol,
                                 .intern_frame = intern_frame,
                                 .name_lock = name_lock};
    struct pt_postgres_events *events = pt_postgres_events_create(&host);
    struct pt_postgres_server server;

    *latest_label = 0;
    if (pt_postgres_find_server(events, &(struct pt_agent_module){"postgres", .bias = BIAS},
                                &server))
        pt_postgres_event_of(events, NULL, &server, word);
    pt_postgres_events_destroy(events);
    return latest_label;
}

TEST(up_to_version_16_tranches_follow_the_single_locks)
{
    begin(true);
    put_table(SINGLE_LWLOCKS, NAMES("<unassigned:0>", "ShmemIndex", "WALWrite"));
    put_table(TRANCHES, NAMES("XactBuffer", "BufferContent", "of_another_table"));
    CHECK_TEXT(label_of(0x01000002), "[LWLock:WALWrite]");
    CHECK_TEXT(label_of(0x01000004), "[LWLock:BufferContent]");
    CHECK_TEXT(label_of(0x01000005), "[LWLock]");
    CHECK_TEXT(label_of(0x03000002), "[Lock:tuple]");
    CHECK_TEXT(label_of(0x03000003), "[Lock]");
    CHECK_TEXT(label_of(0x0a000031), "[IO]");
    CHECK_TEXT(label_of(0x7f000000), "");
}

TEST(later_they_share_a_table_with_gaps)
{
    begin(false);
    put_table(TRANCHES,
              NAMES("", "ShmemIndex", "", "", "WALWrite", "XactBuffer", "", "OfAnotherTable"));
    CHECK_TEXT(label_of(0x01000001), "[LWLock:ShmemIndex]");
    CHECK_TEXT(label_of(0x01000005), "[LWLock:XactBuffer]");
    CHECK_TEXT(label_of(0x01000007), "[LWLock]");
}
