/* The version and the limits of the recording format, which writer and reader share. A limit may
 * be raised only together with the version, and never lowered. */
#pragma once

#include <stdint.h>

#define PT_FORMAT_VERSION 1

#define PT_MAX_CHUNK_BYTES (16 << 20) /* compressed or not */
#define PT_MAX_TABLE_ROWS (1 << 17)   /* in one chunk */
#define PT_MAX_TEXT_BYTES 65535
#define PT_MAX_PATH_BYTES 4095 /* of a source file */
#define PT_MAX_INLINE_DEPTH 1024
#define PT_MAX_STACK_DEPTH (1 << 20)
#define PT_MAX_FILE_ROWS (1 << 28) /* of each table that has ids */
#define PT_MAX_READING_KINDS 64
#define PT_MAX_FACTS 1024
#define PT_MAX_NOTES 65536
#define PT_LIMIT_32 (UINT64_C(1) << 32)
#define PT_TIME_LIMIT (UINT64_C(1) << 62)

/* Keeps a reader's work in proportion to the size of the file. */
static inline uint64_t pt_least_stored_bytes(uint64_t content_bytes, uint64_t rows)
{
    return content_bytes / 256 + rows / 16;
}

/* A call tree has a node for each frame of each context, those that were inlined too. */
static inline uint64_t pt_most_inlined_frames(uint64_t contexts)
{
    return (1 << 22) + 16 * contexts;
}
