/* The writing side of mapped_rings.h. Define PT_RING_WORDS, the length of a record, first. */
#pragma once

#include "src/bpf/kernel.bpf.h"
#include "src/bpf/mapped_rings_layout.h"

struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(map_flags, BPF_F_MMAPABLE);
    __type(key, __u32);
    __type(value, struct pt_ring_cursor);
} ring_cursors SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(map_flags, BPF_F_MMAPABLE);
    __uint(key_size, sizeof(__u32));
    __uint(value_size, (PT_RING_WORDS + 1) * 8);
} ring_slots SEC(".maps");

const volatile __u32 ring_length; /* in records; a power of two */

/* Writes @count words, and zeros after them. When the ring fills, it wakes the reader with a word
 * in the ring buffer @wake_ups. Only programs that cannot interrupt one another may call it. */
static __always_inline bool pt_ring_send(const __u64 *words, __u32 count, void *wake_ups)
{
    __u32 cpu = bpf_get_smp_processor_id();
    struct pt_ring_cursor *cursor = bpf_map_lookup_elem(&ring_cursors, &cpu);

    if (!cursor)
        return false;

    __u64 written = cursor->written, unread = written - cursor->read, sum = written + 1;
    __u32 index = cpu * ring_length + (written & (ring_length - 1));
    __u64 *slot = bpf_map_lookup_elem(&ring_slots, &index);
    if (!slot || unread >= ring_length) {
        cursor->dropped++;
        return false;
    }
#pragma unroll
    for (__u32 i = 0; i < PT_RING_WORDS; i++) {
        __u64 word = i < count ? words[i] : 0;

        slot[i] = word;
        sum = pt_ring_checksum(sum, word);
    }
    slot[PT_RING_WORDS] = sum;
    cursor->written = written + 1;
    if (unread == ring_length / 4 || unread == ring_length / 2)
        bpf_ringbuf_output(wake_ups, &written, sizeof(written), BPF_RB_FORCE_WAKEUP);
    return true;
}
