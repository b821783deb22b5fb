/* What a BPF program and prof-top both know of their rings: see mapped_rings.h. */
#pragma once

#include <linux/types.h>

/* Each side writes a cache line of its own. */
struct pt_ring_cursor {
    __u64 written;
    __u64 dropped;
    __u64 program_padding[6];
    __u64 read;
    __u64 reader_padding[7];
};

/* A BPF program cannot order its stores, so a record ends in a checksum that tells when it is
 * whole. That starts from the record's position plus one, and takes each word through this. */
static inline __attribute__((always_inline)) __u64 pt_ring_checksum(__u64 sum, __u64 word)
{
    return (sum ^ word) * 0x9e3779b97f4a7c15ull;
}
