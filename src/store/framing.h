/* The bytes of a recording: a signature, then for each chunk a seal and a zstd frame. Signature and
 * seals are frames that zstd skips. Each seal's checksum continues the one before it, so a frame
 * that was dropped, repeated, moved or taken from another file fails like one that was changed. */
#pragma once

#include <stdio.h>

#include "src/store/column_codec.h"

struct pt_frame_writer {
    int fd;
    /* A file that gets the same bytes, or -1. It is the writer's own, and is given up if it fails
     * or takes room that @fd needs. */
    int copy_fd;
    const char *name; /* borrowed, for messages */
    uint64_t bytes;   /* written so far */
    uint32_t checksum;
    uint32_t file_checksum; /* the CRC-32 of those bytes */
    /* Asked each time that a non-blocking @fd has taken nothing for 2 s. May be NULL. */
    bool (*gives_up)(void *user);
    void *user;
    struct ZSTD_CCtx_s *compressor;
    struct pt_column_codec *codec;
};

void pt_frame_writer_init(struct pt_frame_writer *writer, int fd, const char *name);
void pt_frame_writer_deinit(struct pt_frame_writer *writer); /* leaves the descriptor open */

/* Writes @content, a packed chunk of @rows rows, after the signature if it is the first. */
struct pt_error *pt_frame_writer_put(struct pt_frame_writer *writer, GBytes *content,
                                     uint64_t rows);

/* Packs and writes @chunk, whose tables are then of no use. */
struct pt_error *pt_frame_writer_put_chunk(struct pt_frame_writer *writer, struct pt_chunk *chunk);

struct pt_frame_reader {
    FILE *stream;
    const uint8_t *head; /* bytes that come before the stream's */
    size_t head_size;
    uint64_t offset; /* of the next byte */
    uint32_t checksum;
};

/* Reads the signature. The caller has set the first three fields, and zeroed the others. */
struct pt_error *pt_frame_reader_begin(struct pt_frame_reader *reader, const char *name);

/* Reads a chunk, still encoded, which the caller destroys. *ret is NULL where the file ends
 * between chunks. */
struct pt_error *pt_frame_reader_next(struct pt_frame_reader *reader, struct pt_chunk **ret);

bool pt_frame_reader_has_more(struct pt_frame_reader *reader); /* uses up a byte */
