/* A ring of short records for each CPU, in arrays that a BPF program and prof-top both map. Writing
 * takes no lock, so at a context switch it costs a fraction of what the kernel's ring buffer does.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct bpf_map;

/* Starts as zeros. */
struct pt_mapped_rings {
    const struct bpf_map *cursor_map;
    const struct bpf_map *slot_map;
    struct pt_ring_cursor *cursors;
    const volatile uint64_t *slots;
    uint32_t cpus;
    uint32_t length;
    uint32_t words; /* of a record */
    uint64_t dropped;
};

/* Before the program is loaded: sizes its two maps, and returns its constant ring_length. */
uint32_t pt_mapped_rings_plan(struct pt_mapped_rings *rings, struct bpf_map *cursors,
                              struct bpf_map *slots);

/* After that. False, with errno, if it fails. */
bool pt_mapped_rings_map(struct pt_mapped_rings *rings);

/* Before the program is destroyed. */
void pt_mapped_rings_unmap(struct pt_mapped_rings *rings);

/* Hands over every record, and returns how many have found no room since the last call. */
typedef void pt_ring_record_fn(void *context, uint32_t cpu, const void *record);
uint64_t pt_mapped_rings_drain(struct pt_mapped_rings *rings, pt_ring_record_fn *take,
                               void *context);
