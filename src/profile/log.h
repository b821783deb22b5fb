/* How a log stores its rows: in blocks of columns, 17 bytes for the usual sample. */
#pragma once

#include "src/profile/samples.h"

#define PT_BLOCK_ROWS 4096
#define PT_SCAN_BATCH 256 /* the most rows that a scan hands over at once */

struct pt_log_block {
    uint64_t position; /* of the first row, among all that were ever appended */
    uint64_t base;     /* the time that offsets count from */
    uint64_t earliest;
    uint64_t latest;
    uint64_t reach; /* the earliest time that a row's length goes back to */
    uint32_t count;
    uint32_t lowest_thread;
    uint32_t highest_thread;
    int32_t offset[PT_BLOCK_ROWS]; /* in microseconds */
    uint32_t thread[PT_BLOCK_ROWS];
    uint32_t context[PT_BLOCK_ROWS];
    uint32_t value_low[PT_BLOCK_ROWS];
    uint8_t metric[PT_BLOCK_ROWS];
    /* These columns exist only once a row needs something other than 0 in them. */
    uint32_t *offset_high; /* signed, and added to the offset: for a time over 35 minutes off */
    uint32_t *value_high;
    uint32_t *length_low;
    uint32_t *length_high;
    uint32_t *extra_count; /* the count minus one */
    uint32_t *optional[PT_OPTIONAL_COLUMNS];
};

struct pt_row_log {
    GPtrArray *blocks;   /* of struct pt_log_block, as is the next */
    GPtrArray *folded;   /* what the oldest blocks were merged into */
    GHashTable *ongoing; /* a set of struct pt_sample, whose times are when they began */
    uint64_t spread;     /* a bit for each metric or reading whose rows a range cuts */
    uint32_t folded_rows;
    uint64_t position;
    uint64_t boundary; /* a time that no merged row spans */
};

void pt_row_log_init(struct pt_row_log *log);
void pt_row_log_deinit(struct pt_row_log *log);

void pt_log_blocks_append(GPtrArray *blocks, uint64_t position, const struct pt_sample *row);

/* Visits all rows of the first @count of @blocks. */
void pt_log_blocks_scan(const GPtrArray *blocks, uint32_t count, pt_rows_fn *visit, void *user);

typedef uint32_t pt_id_fn(void *user, uint32_t id);

/* Lets @change replace each id of @table, which is that of threads or of contexts; or
 * for a whole log, that of accesses. */
void pt_sample_rewrite(struct pt_sample *row, enum pt_table table, pt_id_fn *change, void *user);
void pt_row_log_rewrite(struct pt_row_log *log, enum pt_table table, pt_id_fn *change, void *user);
