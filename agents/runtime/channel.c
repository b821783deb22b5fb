#include "agents/runtime/channel.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/shm.h>
#include <unistd.h>

#include "src/base/clock.h"

/* Bounds the memory that fills up while the reader is held up. */
#define MAX_FULL_LANES 8

/* Defined while the return trampoline is in the process: its stubs mean nothing outside. */
__attribute__((weak, visibility("default"))) void prof_top_restore_returns(uint64_t *words,
                                                                           size_t count);

static bool attach(struct pt_channel *channel, const char *address)
{
    char *rest;
    int id = (int)strtol(address, &rest, 10);
    struct shmid_ds segment;

    if (*rest != ':' || shmctl(id, IPC_STAT, &segment) ||
        segment.shm_segsz < PT_CHANNEL_RINGS_OFFSET)
        return false;

    struct pt_channel_header *header = shmat(id, NULL, 0);
    if (header == MAP_FAILED)
        return false;

    struct pt_channel found = {header, header->lane_size, header->lane_count};
    if (header->token != strtoull(rest + 1, NULL, 10) ||
        segment.shm_segsz != PT_CHANNEL_RINGS_OFFSET + found.lane_count * found.lane_size) {
        shmdt(header);
        return false;
    }
    madvise(header, segment.shm_segsz, MADV_DONTDUMP);
    channel->lane_size = found.lane_size;
    channel->lane_count = found.lane_count;
    __atomic_store_n(&channel->header, header, __ATOMIC_RELEASE);
    return true;
}

bool pt_channel_open(struct pt_channel *channel, const char *variable)
{
    int saved_errno = errno;
    const char *address = secure_getenv(variable);
    bool opened = address && attach(channel, address);

    errno = saved_errno;
    return opened;
}

bool pt_channel_is_gone(const struct pt_channel *channel)
{
    if (!channel->header || !channel->header->heard_until)
        return true;
    if (pt_channel_is_heard(channel, pt_now()))
        return false;

    int saved_errno = errno;
    bool gone = kill((pid_t)channel->header->reader_pid, 0) && errno == ESRCH;
    errno = saved_errno;
    return gone;
}

void pt_channel_count_drops(const struct pt_channel *channel, uint64_t count)
{
    if (channel->header)
        atomic_fetch_add_explicit(&channel->header->dropped, count, memory_order_relaxed);
}

/* Finds room for @length bytes in a lane that the caller holds. NULL if it is full. */
static void *make_room(const struct pt_channel *channel, uint32_t index, uint64_t length,
                       uint64_t *end)
{
    struct pt_channel_lane *lane = &channel->header->lanes[index];
    uint64_t size = channel->lane_size;
    uint8_t *ring = (uint8_t *)channel->header + PT_CHANNEL_RINGS_OFFSET + index * size;
    uint64_t head = lane->head;
    uint64_t tail = lane->tail;
    uint64_t offset = pt_channel_padded(head) & (size - 1);

    if (tail == head) {
        head += -head & (size - 1);
        lane->restart = head;
        *end = head + length;
        return ring;
    }

    uint64_t restart = lane->restart;
    uint64_t skipped = length > size - offset ? size - offset : 0;
    *end = head + skipped + length;
    if (*end - (tail > restart ? tail : restart) > size)
        return NULL;
    if (!skipped)
        return ring + offset;
    memset(ring + offset, 0, sizeof(uint32_t));
    return ring;
}

static void *reserve(const struct pt_channel *channel, uint64_t writer, uint64_t length,
                     struct pt_channel_draft *draft)
{
    unsigned full = 0;

    if (length > channel->lane_size)
        return NULL;
    for (uint32_t i = 0; i < channel->lane_count && full < MAX_FULL_LANES; i++) {
        struct pt_channel_lane *lane = &channel->header->lanes[i];
        uint64_t nobody = 0;

        if (lane->writer || !atomic_compare_exchange_strong(&lane->writer, &nobody, writer))
            continue;

        void *room = make_room(channel, i, length, &draft->end);
        draft->lane = lane;
        if (room)
            return room;
        lane->writer = 0;
        full++;
    }
    return NULL;
}

static void fill(struct pt_channel_record *room, struct pt_channel_record record,
                 const struct pt_channel_message *message, const struct pt_stack_extent *stack,
                 struct pt_channel_draft *draft)
{
    uint64_t *word = (uint64_t *)(room + 1);

    for (uint64_t left = record.register_mask; left; left &= left - 1)
        *word++ = message->registers->value[__builtin_ctzll(left)];
    draft->bytes = word;
    if (message->bytes)
        memcpy(draft->bytes, message->bytes, message->size);
    draft->stack = (uint8_t *)word + pt_channel_padded(message->size);
    draft->stack_size = stack->size ? pt_stack_copy(stack, draft->stack) : 0;
    if (prof_top_restore_returns)
        prof_top_restore_returns((uint64_t *)draft->stack, draft->stack_size / sizeof(uint64_t));

    uint32_t reserved = record.length;
    record.stack_size = draft->stack_size;
    record.length = pt_channel_record_length(record.register_mask, record.size, record.stack_size);
    draft->end -= reserved - record.length;
    *room = record;
}

bool pt_channel_begin(const struct pt_channel *channel, const struct pt_channel_message *message,
                      struct pt_channel_draft *draft)
{
    struct pt_channel_record record = {.size = message->size, .time = message->time ?: pt_now()};
    struct pt_stack_extent stack = {0};

    /* A reader among hundreds of busy threads can wait seconds for its turn. */
    if (!pt_channel_is_heard(channel, record.time) && pt_channel_is_gone(channel)) {
        pt_channel_count_drops(channel, 1);
        return false;
    }
    record.pid = message->pid ?: (uint32_t)getpid();
    record.tid = message->pid ? message->tid : (uint32_t)gettid();
    if (message->registers) {
        record.register_mask = message->registers->valid;
        stack = pt_stack_measure(message->registers->value[PT_REGISTER_SP], message->stack_limit);
    }

    uint64_t length = pt_channel_record_length(record.register_mask, record.size, stack.size);
    void *room =
        reserve(channel, (uint64_t)record.pid << 32 | (record.tid ?: record.pid), length, draft);
    if (!room) {
        pt_channel_count_drops(channel, 1);
        return false;
    }
    record.length = length;
    fill(room, record, message, &stack, draft);
    return true;
}

void pt_channel_commit(const struct pt_channel_draft *draft)
{
    atomic_store_explicit(&draft->lane->head, draft->end, memory_order_release);
    atomic_store_explicit(&draft->lane->writer, 0, memory_order_release);
}

bool pt_channel_send(const struct pt_channel *channel, const struct pt_channel_message *message)
{
    struct pt_channel_draft draft;

    if (!pt_channel_begin(channel, message, &draft))
        return false;
    pt_channel_commit(&draft);
    return true;
}
