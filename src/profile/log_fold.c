/* Merges a log's old rows, so that a view left running keeps its totals in bounded memory. */
#include "src/profile/internal.h"

#include <xxhash.h>

#include "src/base/sort.h"
#include "src/profile/path_cache.h"

/* Merging is worth its while from this many blocks on. */
#define FOLD_BLOCKS 32
/* Merged rows still tell roughly when: the run is cut into at most this many stretches. */
#define STRETCHES 16
/* Branches can have many times the rows of samples, so only this many blocks keep their times. */
#define EXACT_BRANCH_BLOCKS 256

struct merger {
    GArray *rows;
    struct pt_int_map indices; /* a key's hash to its row's index plus one */
    uint64_t stretch;
    uint64_t boundary;
};

/* Rows merge if these are equal. */
struct key {
    uint64_t stretch;
    uint32_t past_boundary; /* how many of its two ends */
    uint32_t metric;
    uint32_t thread;
    uint32_t context;
    uint32_t optional[PT_OPTIONAL_COLUMNS];
} __attribute__((packed)); /* it is hashed and compared as bytes */

static struct key key_of(const struct merger *merger, const struct pt_sample *row)
{
    uint32_t past_boundary = (row->time >= merger->boundary) +
                             (row->time - MIN(row->length, row->time) >= merger->boundary);
    struct key key = {row->time / merger->stretch, past_boundary, row->metric, row->thread,
                      .context = row->context};

    /* A row without a sum stays apart from those with one, or it would lower their mean. */
    for (size_t column = 0; pt_sample_has_optional(row) && column < PT_OPTIONAL_COLUMNS; column++) {
        uint32_t cell = PT_OPTIONAL_CELL(row, column);

        key.optional[column] = pt_optional_columns[column].summed ? cell != 0 : cell;
    }
    return key;
}

/* Fails where a sum would not fit. */
static bool merge(struct pt_sample *into, const struct pt_sample *row)
{
    struct pt_sample sum = *into;
    uint64_t begin =
        MIN(into->time - MIN(into->length, into->time), row->time - MIN(row->length, row->time));
    bool overflows = __builtin_add_overflow(into->count, row->count, &sum.count);

    for (size_t column = 0; pt_sample_has_optional(row) && column < PT_OPTIONAL_COLUMNS; column++) {
        if (pt_optional_columns[column].summed)
            overflows |= __builtin_add_overflow(PT_OPTIONAL_CELL(into, column),
                                                PT_OPTIONAL_CELL(row, column),
                                                &PT_OPTIONAL_CELL(&sum, column));
    }
    sum.time = MAX(into->time, row->time);
    sum.length = sum.time - begin;
    sum.value += row->value;
    if (!overflows)
        *into = sum;
    return !overflows;
}

static void add_row(struct merger *merger, const struct pt_sample *row)
{
    struct key key = key_of(merger, row);

    for (uint64_t hash = XXH3_64bits(&key, sizeof(key));; hash++) {
        uint32_t index = pt_int_map_intern(&merger->indices, hash, merger->rows->len + 1) - 1;

        if (index == merger->rows->len) {
            g_array_append_vals(merger->rows, row, 1);
            return;
        }

        struct pt_sample *other = &g_array_index(merger->rows, struct pt_sample, index);
        struct key other_key = key_of(merger, other);
        if (memcmp(&key, &other_key, sizeof(key)) == 0 && merge(other, row))
            return;
    }
}

static void add_rows(void *merger, const struct pt_sample *rows, size_t count)
{
    for (size_t i = 0; i < count; i++)
        add_row(merger, &rows[i]);
}

static uint32_t count_old_blocks(const struct pt_row_log *log, uint64_t keep_time,
                                 uint64_t keep_position)
{
    uint32_t count = 0;

    for (; count < log->blocks->len; count++) {
        const struct pt_log_block *block = log->blocks->pdata[count];

        if (block->latest >= keep_time || block->position + block->count > keep_position)
            break;
    }
    return count;
}

static uint32_t count_excess_blocks(const struct pt_row_log *log, uint64_t keep_position)
{
    return MIN(log->blocks->len - MIN(log->blocks->len, EXACT_BRANCH_BLOCKS),
               count_old_blocks(log, PT_TIME_END, keep_position));
}

static struct merger merger_for(const struct pt_profile *profile, enum pt_log log)
{
    struct merger merger = {.stretch = PT_SECOND, .boundary = profile->logs[log].boundary};

    while (merger.stretch < (profile->end - profile->start) / STRETCHES)
        merger.stretch *= 2;
    return merger;
}

uint64_t pt_profile_merge_hash(const struct pt_profile *profile, enum pt_log log,
                               const struct pt_sample *row)
{
    struct merger merger = merger_for(profile, log);
    struct key key = key_of(&merger, row);

    return XXH3_64bits(&key, sizeof(key));
}

void pt_profile_merge_rows(struct pt_profile *profile, enum pt_log log, uint32_t old_blocks)
{
    struct pt_row_log *rows = &profile->logs[log];
    struct merger merger = merger_for(profile, log);

    merger.rows = g_array_new(false, false, sizeof(struct pt_sample));
    pt_log_blocks_scan(rows->folded, rows->folded->len, add_rows, &merger);
    pt_log_blocks_scan(rows->blocks, old_blocks, add_rows, &merger);
    g_ptr_array_set_size(rows->folded, 0);
    g_ptr_array_remove_range(rows->blocks, 0, old_blocks);
    pt_int_map_clear(&merger.indices);

    /* Merging moves a row to its latest time, and rows in order pack better. */
    const struct pt_sample *merged = (const struct pt_sample *)merger.rows->data;
    g_autoptr(GArray) order =
        g_array_sized_new(false, false, 2 * sizeof(uint64_t), merger.rows->len);
    for (uint64_t i = 0; i < merger.rows->len; i++)
        g_array_append_vals(order, (uint64_t[]){merged[i].time, i}, 1);
    pt_sort_by_key(order);
    rows->folded_rows = order->len;
    for (size_t i = 0; i < order->len; i++)
        pt_log_blocks_append(rows->folded, 0, &merged[g_array_index(order, uint64_t, 2 * i + 1)]);
    g_array_unref(merger.rows);
    pt_path_forget(profile->path_cache);
}

void pt_profile_fold(struct pt_profile *profile, enum pt_log log, uint64_t keep_time,
                     uint64_t keep_position, uint64_t boundary)
{
    struct pt_row_log *rows = &profile->logs[log];
    uint32_t old_blocks = count_old_blocks(rows, keep_time, keep_position);
    uint32_t excess = log == PT_LOG_BRANCHES ? count_excess_blocks(rows, keep_position) : 0;

    rows->boundary = boundary;
    /* Each merge goes over the earlier merged rows again, so it waits for as many new ones. */
    if (MAX(old_blocks, excess) < MAX(FOLD_BLOCKS, rows->folded_rows / PT_BLOCK_ROWS))
        return;
    if ((log == PT_LOG_SAMPLES || log == PT_LOG_WAITS) && pt_path_settle(profile, keep_time)) {
        pt_profile_merge_rows(profile, PT_LOG_WAITS, 0);
        /* Merged wake-ups would lead nowhere, and the settled path stands in for them. */
        if (log == PT_LOG_WAITS) {
            g_ptr_array_remove_range(rows->blocks, 0, old_blocks);
            return;
        }
    }
    pt_profile_merge_rows(profile, log, MAX(old_blocks, excess));
    if (excess > old_blocks)
        pt_compaction_note(profile, "to bound memory, the screen's branch records lose their times "
                                    "early, so a recent stretch may count older ones too");
}
