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
    uint32_t *datum;
};

struct pt_row_log {
    GArray *folded;    /* of struct pt_sample: what the oldest blocks were merged into */
    GPtrArray *blocks; /* of struct pt_log_block */
    uint64_t position;
    uint64_t latest_folded; /* the time of the last of the merged rows */
    uint64_t boundary;      /* a time that no merged row spans */
};

void pt_row_log_init(struct pt_row_log *log);
void pt_row_log_deinit(struct pt_row_log *log);

struct pt_sample pt_log_block_row(const struct pt_log_block *block, uint32_t index);

/* Lets @change give each row another thread or context. */
void pt_row_log_rewrite(struct pt_row_log *log,
                        void (*change)(void *user, uint32_t *thread, uint32_t *context),
                        void *user);
