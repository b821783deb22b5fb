/* One chunk of a recording, in memory. Every table is there, and every column but a log's optional
 * ones. They hold plain values: differences exist only in the packed form. */
#pragma once

#include "src/profile/samples.h"
#include "src/store/recording.pb-c.h"

struct pt_chunk {
    Proftop__Chunk *message;
    uint64_t rows; /* of all tables */
    GPtrArray *blocks;
    size_t bytes;      /* in the blocks */
    size_t text_bytes; /* that pt_chunk_text has returned */

    /* What neither this chunk nor a later one refers to, so that a writer can forget it. */
    bool leaves_contexts;   /* all earlier ones but the first two */
    GArray *left_locations; /* of uint32_t, as is the next; or NULL */
    GArray *left_functions;
};

typedef struct pt_chunk pt_chunk;

struct pt_chunk *pt_chunk_create(void);
void pt_chunk_destroy(struct pt_chunk *chunk); /* NULL is fine */
G_DEFINE_AUTOPTR_CLEANUP_FUNC(pt_chunk, pt_chunk_destroy)

uint64_t pt_chunk_rows(const ProtobufCMessage *table);

/* Lengthens each column of @table by a cell that the caller must fill, and returns its index. */
size_t pt_chunk_add_row(struct pt_chunk *chunk, ProtobufCMessage *table);

static inline Proftop__Log *pt_chunk_log(const Proftop__Chunk *chunk, enum pt_log log)
{
    return (Proftop__Log *[PT_LOGS]){chunk->samples, chunk->readings, chunk->waits, chunk->branches,
                                     chunk->deadlocks}[log];
}

/* The cells of one of pt_optional_columns; NULL if they are all 0. */
const uint64_t *pt_chunk_optional(const Proftop__Log *table, size_t column);

/* Fills that column's cell in the latest row. Once it has held more than 0, each row must. */
void pt_chunk_set_optional(struct pt_chunk *chunk, Proftop__Log *table, size_t column,
                           uint64_t value);

/* The chunk's own copy of @text, shortened if it has over @limit bytes. */
char *pt_chunk_text(struct pt_chunk *chunk, const char *text, size_t limit);

/* The chunk as one entry of a Recording. Afterwards its tables are of no use. */
GBytes *pt_chunk_pack(struct pt_chunk *chunk);

/* The reverse, for content that took @stored_bytes of a file. Checks shapes and sizes only. */
struct pt_error *pt_chunk_unpack(const uint8_t *content, size_t size, size_t stored_bytes,
                                 struct pt_chunk **ret);
