/*
 * The shared memory through which code inside a target reports to prof-top.
 *
 * It is a System V segment that is marked for removal from the start: it needs no descriptor and no
 * file, nobody can resize it, and it goes with its last user. It holds a header, the lanes' states,
 * and a ring of bytes for each lane. A writer takes any free lane for the length of one record, so
 * one that is stopped or killed in the middle holds up neither the others nor the reader.
 */
#pragma once

#include <stdatomic.h>
#include <stdint.h>

#define PT_CHANNEL_MAX_LANES 128

/* Positions count bytes since the start, and never go back. */
struct pt_channel_lane {
    _Alignas(64) _Atomic uint64_t writer; /* pid << 32 | tid, or 0 while the lane is free */
    _Atomic uint64_t head;                /* the end of the last whole record */
    _Atomic uint64_t restart; /* an empty ring is begun again here, to keep to its first pages */
    _Atomic uint64_t tail;    /* the reader has finished with all before this */
};

struct pt_channel_header {
    uint64_t token;     /* as in the environment, since a segment's id may be used again */
    uint64_t lane_size; /* a power of two */
    uint32_t lane_count;
    uint32_t reader_pid;
    _Atomic uint64_t heard_until; /* the reader keeps moving this time on, and leaves it 0 */
    _Alignas(64) _Atomic uint64_t dropped;
    struct pt_channel_lane lanes[PT_CHANNEL_MAX_LANES];
};

/* Where the first ring begins: a multiple of every page size. */
#define PT_CHANNEL_RINGS_OFFSET 65536

/* After it come the registers that are set, the agent's bytes, and the stack, each padded to 8.
 * A record never wraps: a length of 0 says that the rest of the ring is unused. */
struct pt_channel_record {
    uint32_t length; /* of all that */
    uint32_t size;
    uint32_t stack_size;
    uint32_t pid;
    uint32_t tid;
    uint32_t unused;
    uint64_t time;
    uint64_t register_mask;
};

static inline uint64_t pt_channel_padded(uint64_t size)
{
    return (size + 7) & ~UINT64_C(7);
}

static inline uint64_t pt_channel_record_length(uint64_t register_mask, uint32_t size,
                                                uint32_t stack_size)
{
    return sizeof(struct pt_channel_record) +
           sizeof(uint64_t) * (uint64_t)__builtin_popcountll(register_mask) +
           pt_channel_padded(size) + pt_channel_padded(stack_size);
}
