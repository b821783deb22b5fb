/* The target's end of the channel to prof-top. Every function but pt_channel_open() is
 * async-signal-safe, and none blocks, changes errno or is a cancellation point. A forked child goes
 * on with its parent's channel; after an exec it is opened again. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "agents/runtime/channel_stack.h"
#include "src/base/channel_layout.h"

/* All zero, it is a channel that nobody hears. */
struct pt_channel {
    struct pt_channel_header *header;
    uint64_t lane_size;
    uint32_t lane_count;
};

/* Joins the channel that the environment @variable names, for the life of the process. */
bool pt_channel_open(struct pt_channel *channel, const char *variable);

/* Whether prof-top is reading at the time @now. If it was only stopped, it may come back. */
static inline bool pt_channel_is_heard(const struct pt_channel *channel, uint64_t now)
{
    return channel->header &&
           now < atomic_load_explicit(&channel->header->heard_until, memory_order_relaxed);
}

/* Whether it has finished or died, so that timers and the like can be taken down. */
bool pt_channel_is_gone(const struct pt_channel *channel);

/* Adds to the records that the user is told were lost. A failed send has counted itself. */
void pt_channel_count_drops(const struct pt_channel *channel, uint64_t count);

struct pt_channel_message {
    uint64_t time; /* 0 for now. It must be recent: put older times among the bytes */
    uint32_t pid;  /* both 0 for the calling thread, at the cost of two system calls */
    uint32_t tid;
    const void *bytes;
    uint32_t size;

    /* Optionally the calling thread's stack, from these registers' stack pointer to its root, but
     * at most @stack_limit bytes of it. */
    const struct pt_registers *registers;
    uint32_t stack_limit;
};

/* False if the message was dropped: there was no room, or prof-top is gone. */
bool pt_channel_send(const struct pt_channel *channel, const struct pt_channel_message *message);

/* A record that prof-top cannot see yet. Until the commit, its bytes and stack may be changed. */
struct pt_channel_draft {
    void *bytes;
    uint8_t *stack;
    uint32_t stack_size;
    struct pt_channel_lane *lane;
    uint64_t end;
};

/* Sending in two steps. With NULL for the message's bytes, the draft's are left to be filled in.
 * Every begin that succeeds needs its commit. */
bool pt_channel_begin(const struct pt_channel *channel, const struct pt_channel_message *message,
                      struct pt_channel_draft *draft);
void pt_channel_commit(const struct pt_channel_draft *draft);
