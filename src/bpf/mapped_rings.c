#include "src/bpf/mapped_rings.h"

#include <bpf/libbpf.h>
#include <glib.h>
#include <sys/mman.h>

#include "src/bpf/mapped_rings_layout.h"

/* In bytes. The longest ring holds some 30 ms of a CPU that does nothing but switch. */
#define LONGEST_RING (2 << 20)
#define SHORTEST_RING (256 << 10)
#define ALL_RINGS (32 << 20)
#define MOST_WORDS 16

uint32_t pt_mapped_rings_plan(struct pt_mapped_rings *rings, struct bpf_map *cursors,
                              struct bpf_map *slots)
{
    uint32_t cpus = MAX(libbpf_num_possible_cpus(), 1), slot_size = bpf_map__value_size(slots);
    uint32_t fitting = CLAMP(ALL_RINGS / cpus, SHORTEST_RING, LONGEST_RING) / slot_size;

    *rings = (struct pt_mapped_rings){cursors, slots, .cpus = cpus,
                                      .length = 1U << (g_bit_storage(fitting) - 1),
                                      .words = slot_size / sizeof(uint64_t) - 1};
    g_assert(rings->words <= MOST_WORDS);
    bpf_map__set_max_entries(cursors, cpus);
    bpf_map__set_max_entries(slots, cpus * rings->length);
    return rings->length;
}

static size_t size_of(const struct bpf_map *array)
{
    return (size_t)bpf_map__max_entries(array) * bpf_map__value_size(array);
}

static void *map_array(const struct bpf_map *array)
{
    void *memory =
        mmap(NULL, size_of(array), PROT_READ | PROT_WRITE, MAP_SHARED, bpf_map__fd(array), 0);

    return memory == MAP_FAILED ? NULL : memory;
}

bool pt_mapped_rings_map(struct pt_mapped_rings *rings)
{
    rings->cursors = map_array(rings->cursor_map);
    rings->slots = rings->cursors ? map_array(rings->slot_map) : NULL;
    return rings->slots;
}

void pt_mapped_rings_unmap(struct pt_mapped_rings *rings)
{
    if (rings->cursors)
        munmap(rings->cursors, size_of(rings->cursor_map));
    if (rings->slots)
        munmap((void *)rings->slots, size_of(rings->slot_map));
}

static void drain_cpu(const struct pt_mapped_rings *rings, uint32_t cpu, pt_ring_record_fn *take,
                      void *context)
{
    struct pt_ring_cursor *cursor = &rings->cursors[cpu];
    uint64_t written = __atomic_load_n(&cursor->written, __ATOMIC_ACQUIRE), read = cursor->read;
    __u64 record[MOST_WORDS];

    for (; read < written; read++) {
        size_t index = (size_t)cpu * rings->length + (read & (rings->length - 1));
        const volatile uint64_t *slot = &rings->slots[index * (rings->words + 1)];
        uint64_t sum = read + 1;

        for (uint32_t i = 0; i < rings->words; i++) {
            record[i] = slot[i];
            sum = pt_ring_checksum(sum, record[i]);
        }
        if (sum != slot[rings->words])
            break;
        take(context, cpu, record);
    }
    __atomic_store_n(&cursor->read, read, __ATOMIC_RELEASE);
}

uint64_t pt_mapped_rings_drain(struct pt_mapped_rings *rings, pt_ring_record_fn *take,
                               void *context)
{
    uint64_t before = rings->dropped;

    rings->dropped = 0;
    for (uint32_t cpu = 0; cpu < rings->cpus; cpu++) {
        drain_cpu(rings, cpu, take, context);
        rings->dropped += __atomic_load_n(&rings->cursors[cpu].dropped, __ATOMIC_RELAXED);
    }
    return rings->dropped - before;
}
