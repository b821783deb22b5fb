/* Puts the rows of a profile's tables into chunks, each after those that it refers to. A profile
 * with bounds gives its ids to new rows, and a file cannot, so the file has ids of its own. */
#pragma once

#include "src/store/chunk.h"

/* Takes ownership of @chunk. */
typedef void pt_chunk_fn(void *user, struct pt_chunk *chunk);

struct pt_table_writer {
    const struct pt_profile *profile;
    pt_chunk_fn *deliver;
    void *user;
    uint64_t from;          /* the file begins no earlier */
    struct pt_chunk *chunk; /* being filled */
    uint64_t chunks;        /* that were delivered */

    GArray *ids[PT_TABLES];      /* by the profile's id: the file's plus 1, or 0 */
    uint32_t written[PT_TABLES]; /* the file's rows */
    GHashTable *files;           /* a source file's path to its id plus 1 */
    uint32_t file_count;
};

void pt_table_writer_init(struct pt_table_writer *writer, const struct pt_profile *profile,
                          pt_chunk_fn *deliver, void *user);
void pt_table_writer_deinit(struct pt_table_writer *writer);

void pt_table_writer_close_chunk(struct pt_table_writer *writer);
void pt_table_writer_close_if_full(struct pt_table_writer *writer);

/* The file's id for the profile's @id, or PT_NONE if it has none yet. */
static inline uint32_t pt_table_writer_find(const struct pt_table_writer *writer,
                                            enum pt_table table, uint32_t id)
{
    const GArray *ids = writer->ids[table];

    return id < ids->len ? g_array_index(ids, uint32_t, id) - 1 : PT_NONE;
}

/* Writes the row, or what can have changed of it, and returns the file's id. */
uint32_t pt_table_writer_put(struct pt_table_writer *writer, enum pt_table table, uint32_t id);

/* The file's id. The row is written if it has none yet, which may close the chunk. */
static inline uint32_t pt_table_writer_need(struct pt_table_writer *writer, enum pt_table table,
                                            uint32_t id)
{
    uint32_t own = pt_table_writer_find(writer, table, id);

    return own != PT_NONE ? own : pt_table_writer_put(writer, table, id);
}

/* After a compaction, and before any further row: see struct pt_follower. */
void pt_table_writer_forget(struct pt_table_writer *writer, uint32_t renumbered);
