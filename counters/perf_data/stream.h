/* Cuts perf's data into records, opening the compressed ones, in constant memory. */
#pragma once

#include <linux/perf_event.h>
#include <stddef.h>
#include <stdint.h>

#include "counters/records/decoder.h"

#define PT_STREAM_UNBOUNDED UINT64_MAX

enum pt_stream_status {
    PT_STREAM_RECORD,
    PT_STREAM_IDLE, /* a pipe gave nothing for a tenth of a second */
    PT_STREAM_END,
    PT_STREAM_CUT,
    PT_STREAM_DAMAGED,
    PT_STREAM_FAILED, /* errno says why */
};

struct pt_stream;

/* Reads @size bytes from where @fd stands, which is byte @offset. @fd stays the caller's. */
struct pt_stream *pt_stream_create(int fd, uint64_t offset, uint64_t size);
void pt_stream_destroy(struct pt_stream *stream); /* NULL is fine */

/* *record is aligned, and lasts until the next call. It is whole unless it is a sample, whose
 * body only pt_stream_body gives. */
enum pt_stream_status pt_stream_next(struct pt_stream *stream,
                                     const struct perf_event_header **record);
struct pt_bytes pt_stream_body(const struct pt_stream *stream);

/* Bodies that lie in these bytes last as long as the stream. There may be none. */
const uint8_t *pt_stream_lasting_bytes(const struct pt_stream *stream, size_t *size);

/* Where in the file the latest record starts, or the compressed one that held it. */
uint64_t pt_stream_offset(const struct pt_stream *stream);
