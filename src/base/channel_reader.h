/* prof-top's end of the in-target channel. It trusts nothing that it finds in the shared memory. */
#pragma once

#include "src/base/agent.h"
#include "src/base/error.h"

#define PT_CHANNEL_MAX_RECORD (64u << 20)

struct pt_channel_reader;

/* Makes a channel that carries records of up to @largest bytes, the stack included. */
struct pt_error *pt_channel_reader_create(size_t largest, struct pt_channel_reader **ret);

/* The writers go quiet for good. NULL is fine. */
void pt_channel_reader_destroy(struct pt_channel_reader *reader);

/* What a writer must find in its environment variable. It is the reader's. */
const char *pt_channel_reader_address(const struct pt_channel_reader *reader);

/*
 * Posts what has been written, tells of what was dropped, and returns a time that no later message
 * will precede: one that comes too late is moved up to it. Never waits. Call it every
 * PT_CHANNEL_PAUSE or so; some writers go quiet while it has not been called for seconds.
 *
 * A message's ids are only what the target claims. Its bytes and stack still lie where the target
 * can change them, so copy them before looking.
 */
uint64_t pt_channel_reader_drain(struct pt_channel_reader *reader, struct pt_agent_outbox *outbox);
#define PT_CHANNEL_PAUSE (10 * PT_MILLISECOND)

/* Whether any other process has the channel mapped, as all that are forked from ours do. */
bool pt_channel_reader_has_writers(const struct pt_channel_reader *reader);
