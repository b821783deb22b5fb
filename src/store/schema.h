/* Which column of a recording holds which field of the profile's tables. Exporter, importer and
 * validator all go by this. Contexts, names and logs have codes of their own, and are not here. */
#pragma once

#include "src/store/chunk.h"

union pt_table_row {
    struct pt_metric metric;
    struct pt_process process;
    struct pt_thread thread;
    struct pt_image image;
    struct pt_function function;
    struct pt_location location;
    struct pt_datum datum;
    struct pt_note note;
    struct pt_fact fact;
    struct pt_code code;
    struct pt_field field;
    struct pt_cache_access access;
};

struct pt_schema_column {
    size_t cells; /* its offset in the table's message */
    size_t field; /* its offset in the row */
    enum {
        PT_CELL_TEXT,
        PT_CELL_BOOL,
        PT_CELL_8,
        PT_CELL_32,
        PT_CELL_64
    } type;
    const char *what; /* for messages; NULL if any value will do */
    uint64_t limit;   /* that values are below; or 0 if they are ids of .table */
    enum pt_table table;
    uint32_t bias; /* what is added to the field */
    bool optional; /* the field holds an id plus 1, or 0 for none */
};

extern const struct pt_schema_table {
    size_t message;                      /* its offset in the chunk; 0 for contexts */
    size_t ids;                          /* the offset of its id column; or 0 */
    struct pt_schema_column columns[14]; /* up to a zeroed one */
} pt_schema[PT_TABLES];

#define PT_SCHEMA_MESSAGE(chunk, table)                                                            \
    G_STRUCT_MEMBER(ProtobufCMessage *, chunk, pt_schema[table].message)
#define PT_SCHEMA_CELLS(message, offset) G_STRUCT_MEMBER(uint64_t *, message, offset)

/* Adds a row to @chunk. Its @id, and those in @fields, are the file's. */
void pt_schema_write(struct pt_chunk *chunk, enum pt_table table, uint32_t id,
                     const union pt_table_row *fields);

/* The result borrows its texts from @chunk. Unless NULL, @ids translates the ids that it holds. */
union pt_table_row pt_schema_read(const Proftop__Chunk *chunk, enum pt_table table, size_t row,
                                  GArray *const ids[PT_TABLES]);

static inline bool pt_reading_concerns_metric(uint64_t reading)
{
    return reading == PT_READING_ENABLED || reading == PT_READING_RUNNING ||
           reading == PT_READING_THROTTLED || reading == PT_READING_COUNTED ||
           reading == PT_READING_COVERED || reading == PT_READING_MISSED;
}
