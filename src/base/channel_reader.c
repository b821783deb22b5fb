#include "src/base/channel_reader.h"

#include <errno.h>
#include <inttypes.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/shm.h>
#include <unistd.h>

#include "src/base/channel_layout.h"
#include "src/base/clock.h"

/* With hundreds of runnable threads, many are held up in the middle of a record. */
#define MIN_LANES 64
#define MIN_LANE_SIZE ((size_t)4 << 20)
/* How long a record may take from reading the clock to being whole, and still keep its time. */
#define GRACE (40 * PT_MILLISECOND)
#define PROMISE (3 * PT_SECOND)
#define INSPECTION_GAP (PT_SECOND / 2)
/* Far more than can be dropped between two drains: a made-up count must not overflow the sums. */
#define MAX_DROPS (UINT64_C(1) << 32)

/* What the reader needs to be true is kept here, out of the target's reach. */
struct lane {
    uint64_t tail;
    uint64_t inspected_writer;
    uint64_t inspected_tail;
};

struct pt_channel_reader {
    struct pt_channel_header *header;
    int id;
    char *address;
    size_t lane_size;
    uint32_t lane_count;
    uint64_t horizon;
    uint64_t next_inspection;
    struct lane lanes[PT_CHANNEL_MAX_LANES];
};

static uint8_t *ring_of(const struct pt_channel_reader *reader, uint32_t lane)
{
    return (uint8_t *)reader->header + PT_CHANNEL_RINGS_OFFSET + lane * reader->lane_size;
}

static struct pt_error *share_memory(struct pt_channel_reader *reader, int *id)
{
    size_t size = PT_CHANNEL_RINGS_OFFSET + reader->lane_count * reader->lane_size;

    *id = shmget(IPC_PRIVATE, size, SHM_NORESERVE | 0600);
    void *memory = *id < 0 ? MAP_FAILED : shmat(*id, NULL, 0);
    int failure = errno;
    if (*id >= 0)
        shmctl(*id, IPC_RMID, NULL);
    if (memory == MAP_FAILED) {
        return pt_error_advise(
            pt_error_from_errno(failure, "cannot share %zu MiB with the target", size >> 20),
            "check ulimit -v, and the limits that ipcs -lm shows");
    }
    madvise(memory, size, MADV_DONTDUMP);
    reader->header = memory;
    return NULL;
}

struct pt_error *pt_channel_reader_create(size_t largest, struct pt_channel_reader **ret)
{
    if (largest > PT_CHANNEL_MAX_RECORD)
        return pt_error_create("a channel's records are limited to %u MiB",
                               PT_CHANNEL_MAX_RECORD >> 20);

    g_autofree struct pt_channel_reader *reader = g_new0(struct pt_channel_reader, 1);
    size_t longest = pt_channel_record_length(UINT64_MAX, largest, 1);
    int id;

    reader->lane_size = MAX(MIN_LANE_SIZE, (size_t)1 << g_bit_storage(longest));
    reader->lane_count = CLAMP(2 * g_get_num_processors(), MIN_LANES, PT_CHANNEL_MAX_LANES);
    struct pt_error *error = share_memory(reader, &id);
    if (!reader->header)
        return error;

    uint64_t token = (uint64_t)g_random_int() << 32 | g_random_int();
    reader->id = id;
    reader->address = g_strdup_printf("%d:%" PRIu64, id, token);
    reader->header->token = token;
    reader->header->lane_size = reader->lane_size;
    reader->header->lane_count = reader->lane_count;
    reader->header->reader_pid = getpid();
    reader->header->heard_until = pt_now() + PROMISE;
    *ret = g_steal_pointer(&reader);
    return NULL;
}

void pt_channel_reader_destroy(struct pt_channel_reader *reader)
{
    if (!reader)
        return;
    reader->header->heard_until = 0;
    /* A target that runs on need not keep the rings' pages. */
    madvise(ring_of(reader, 0), reader->lane_count * reader->lane_size, MADV_REMOVE);
    shmdt(reader->header);
    g_free(reader->address);
    g_free(reader);
}

bool pt_channel_reader_has_writers(const struct pt_channel_reader *reader)
{
    struct shmid_ds segment;

    return !shmctl(reader->id, IPC_STAT, &segment) && segment.shm_nattch > 1;
}

const char *pt_channel_reader_address(const struct pt_channel_reader *reader)
{
    return reader->address;
}

/* Parses the record at the start of @size bytes, which are 8-byte aligned. Returns its length, or 0
 * if it is none. @message then points into @bytes, and to @registers. */
static size_t parse_record(const void *bytes, size_t size, uint64_t registers[static 64],
                           struct pt_agent_message *message)
{
    if (size < sizeof(struct pt_channel_record))
        return 0;

    /* Read once, so that what is checked is what is used. */
    struct pt_channel_record record = *(const volatile struct pt_channel_record *)bytes;
    if (record.length > size ||
        record.length !=
            pt_channel_record_length(record.register_mask, record.size, record.stack_size))
        return 0;

    const uint64_t *word = (const uint64_t *)((const struct pt_channel_record *)bytes + 1);
    for (uint64_t left = record.register_mask; left; left &= left - 1)
        registers[__builtin_ctzll(left)] = *word++;
    *message = (struct pt_agent_message){
        .time = record.time,
        .pid = record.pid,
        .tid = record.tid,
        .bytes = word,
        .size = record.size,
        .register_mask = record.register_mask,
        .registers = registers,
        .stack = (const uint8_t *)word + pt_channel_padded(record.size),
        .stack_size = record.stack_size,
    };
    return record.length;
}

/* Posts the records from @tail to @head. False if they are damaged. */
static bool post_records(struct pt_channel_reader *reader, const uint8_t *ring, uint64_t tail,
                         uint64_t head, struct pt_agent_outbox *outbox)
{
    uint64_t now = pt_now();

    if (head < tail || head - tail > reader->lane_size || (head | tail) % sizeof(uint64_t))
        return false;
    while (tail < head) {
        size_t offset = tail % reader->lane_size;
        size_t size = MIN(head - tail, reader->lane_size - offset);
        struct pt_agent_message message;
        uint64_t registers[64];

        if (offset + size == reader->lane_size && !*(const volatile uint32_t *)(ring + offset)) {
            tail += size;
            continue;
        }
        size_t length = parse_record(ring + offset, size, registers, &message);
        if (!length)
            return false;
        message.time = CLAMP(message.time, reader->horizon, now);
        outbox->post(outbox, &message);
        tail += length;
    }
    return true;
}

static bool drain_lane(struct pt_channel_reader *reader, uint32_t index,
                       struct pt_agent_outbox *outbox)
{
    struct pt_channel_lane *shared = &reader->header->lanes[index];
    struct lane *lane = &reader->lanes[index];
    uint64_t head = shared->head;

    if (head == lane->tail)
        return true;

    uint64_t restart = shared->restart;
    bool sound =
        post_records(reader, ring_of(reader, index), MAX(lane->tail, restart), head, outbox);
    lane->tail = head;
    shared->tail = head;
    return sound;
}

/* Frees the lanes whose writers died in the middle of a record, and counts them. */
static uint64_t free_abandoned_lanes(struct pt_channel_reader *reader)
{
    uint64_t freed = 0;

    for (uint32_t i = 0; i < reader->lane_count; i++) {
        struct lane *lane = &reader->lanes[i];
        uint64_t writer = reader->header->lanes[i].writer;
        bool stalled =
            writer && writer == lane->inspected_writer && lane->tail == lane->inspected_tail;

        lane->inspected_writer = writer;
        lane->inspected_tail = lane->tail;
        if (stalled && tgkill((pid_t)(writer >> 32), (pid_t)writer, 0) && errno != EPERM)
            freed += atomic_compare_exchange_strong(&reader->header->lanes[i].writer, &writer, 0);
    }
    return freed;
}

uint64_t pt_channel_reader_drain(struct pt_channel_reader *reader, struct pt_agent_outbox *outbox)
{
    uint64_t now = pt_now();
    uint64_t lost = atomic_exchange(&reader->header->dropped, 0);

    lost = MIN(lost, MAX_DROPS);
    reader->header->heard_until = now + PROMISE;
    for (uint32_t i = 0; i < reader->lane_count; i++)
        lost += !drain_lane(reader, i, outbox);
    if (now >= reader->next_inspection) {
        reader->next_inspection = now + INSPECTION_GAP;
        lost += free_abandoned_lanes(reader);
    }
    if (lost)
        outbox->lost(outbox, now, lost);
    reader->horizon = now - MIN(now, GRACE);
    return reader->horizon;
}
