#include "counters/perf/ring_buffer.h"

#include <errno.h>
#include <sys/mman.h>
#include <unistd.h>

#include "counters/perf/event_attr.h"
#include "counters/perf/overflow/collector.h"

#define CACHE_LINE 64
#define LONG_RECORD 1024

struct pt_ring *pt_ring_create(int tid, int cpu, size_t size)
{
    struct perf_event_attr attr = pt_dummy_event_attr();

    /* Three quarters stay free for the time that it takes us to get a CPU. */
    attr.watermark = 1;
    attr.wakeup_watermark = size / 4;
    return pt_ring_create_for(&attr, tid, cpu, size);
}

struct pt_ring *pt_ring_create_for(const struct perf_event_attr *owner, int tid, int cpu,
                                   size_t size)
{
    int fd = pt_perf_event_open(owner, tid, cpu, -1);
    if (fd < 0)
        return NULL;

    void *memory = mmap(NULL, size + getpagesize(), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (memory == MAP_FAILED) {
        int cause = errno == EPERM ? ENOMEM : errno;

        close(fd);
        errno = cause;
        return NULL;
    }
    return g_memdup2(&(struct pt_ring){.fd = fd, .control = memory, .size = size},
                     sizeof(struct pt_ring));
}

void pt_ring_destroy(struct pt_ring *ring)
{
    if (!ring)
        return;
    pt_overflow_collector_destroy(ring->collector);
    munmap(ring->control, ring->size + getpagesize());
    close(ring->fd);
    g_free(ring);
}

/* Samples lie pages apart, where the CPU would never look by itself, but are about equally long.
 * The end of one and the start of the next are all that decoding reads. */
static void prefetch_seam(const struct pt_ring *ring, const char *data, uint64_t position)
{
    for (int offset = -2 * CACHE_LINE; offset < 5 * CACHE_LINE; offset += CACHE_LINE)
        __builtin_prefetch(data + ((position + offset) & (ring->size - 1)));
}

size_t pt_ring_read(struct pt_ring *ring, pt_record_handler *handle, void *context)
{
    const char *data = (const char *)ring->control + ring->control->data_offset;
    uint64_t head = __atomic_load_n(&ring->control->data_head, __ATOMIC_ACQUIRE);
    uint64_t joined[(UINT16_MAX + 1) / sizeof(uint64_t)];
    size_t unread = head - ring->read;

    while (ring->read < head) {
        size_t offset = ring->read & (ring->size - 1);
        const struct perf_event_header *record = (const void *)(data + offset);
        size_t length = record->size;
        size_t before_end = ring->size - offset;

        if (length > LONG_RECORD && ring->read + 2 * length <= head)
            prefetch_seam(ring, data, ring->read + 2 * length);
        if (length > before_end) {
            memcpy(joined, record, before_end);
            memcpy((char *)joined + before_end, data, length - before_end);
            record = (const void *)joined;
        }
        ring->read += length;
        handle(context, record, record != (const void *)joined);
    }
    return unread;
}

size_t pt_ring_release(struct pt_ring *ring)
{
    uint64_t tail = ring->control->data_tail;

    __atomic_store_n(&ring->control->data_tail, ring->read, __ATOMIC_SEQ_CST);

    uint64_t used = __atomic_load_n(&ring->control->data_head, __ATOMIC_SEQ_CST) - tail;
    return ring->size - MIN(used, ring->size);
}
