/* Merges a log's old rows, so that a view left running keeps its totals in bounded memory. */
#include "src/profile/internal.h"

#include <xxhash.h>

#include "src/base/sort.h"

/* Merging is worth its while from this many blocks on. */
#define FOLD_BLOCKS 32
/* Merged rows still tell roughly when: the run is cut into at most this many stretches. */
#define STRETCHES 16

struct folder {
    GArray *rows;
    struct pt_int_map indices; /* a key's hash to its row's index plus one */
    uint64_t stretch;
    uint64_t boundary;
};

struct key {
    uint64_t stretch;
    uint64_t past_boundary;
    uint32_t metric;
    uint32_t thread;
    uint32_t context;
    uint32_t datum;
};

static struct key key_of(const struct folder *folder, const struct pt_sample *row)
{
    return (struct key){row->time / folder->stretch,
                        row->time >= folder->boundary,
                        row->metric,
                        row->thread,
                        row->context,
                        row->datum};
}

static void merge(struct pt_sample *into, const struct pt_sample *row)
{
    uint64_t begin =
        MIN(into->time - MIN(into->length, into->time), row->time - MIN(row->length, row->time));

    into->time = MAX(into->time, row->time);
    into->length = into->time - begin;
    into->value += row->value;
    into->count += row->count;
}

static void add_row(struct folder *folder, struct pt_sample row)
{
    struct key key = key_of(folder, &row);

    for (uint64_t hash = XXH3_64bits(&key, sizeof(key));; hash++) {
        uint32_t index = pt_int_map_intern(&folder->indices, hash, folder->rows->len + 1) - 1;

        if (index == folder->rows->len) {
            g_array_append_val(folder->rows, row);
            return;
        }

        struct pt_sample *other = &g_array_index(folder->rows, struct pt_sample, index);
        struct key other_key = key_of(folder, other);
        if (memcmp(&key, &other_key, sizeof(key)) == 0 && other->count <= UINT32_MAX - row.count) {
            merge(other, &row);
            return;
        }
    }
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

static struct folder folder_for(const struct pt_profile *profile, enum pt_log log)
{
    struct folder folder = {.stretch = PT_SECOND, .boundary = profile->logs[log].boundary};

    while (folder.stretch < (profile->end - profile->start) / STRETCHES)
        folder.stretch *= 2;
    return folder;
}

uint64_t pt_profile_merge_hash(const struct pt_profile *profile, enum pt_log log,
                               const struct pt_sample *row)
{
    struct folder folder = folder_for(profile, log);
    struct key key = key_of(&folder, row);

    return XXH3_64bits(&key, sizeof(key));
}

static void merge_oldest(struct pt_profile *profile, enum pt_log log, uint32_t old_blocks)
{
    struct pt_row_log *rows = &profile->logs[log];
    struct folder folder = folder_for(profile, log);

    folder.rows = g_array_new(false, false, sizeof(struct pt_sample));
    for (uint32_t i = 0; i < rows->folded->len; i++)
        add_row(&folder, g_array_index(rows->folded, struct pt_sample, i));
    for (uint32_t i = 0; i < old_blocks; i++) {
        const struct pt_log_block *block = rows->blocks->pdata[i];

        rows->latest_folded = MAX(rows->latest_folded, block->latest);
        for (uint32_t index = 0; index < block->count; index++)
            add_row(&folder, pt_log_block_row(block, index));
    }
    /* Merging moves a row to its latest time, and rows in order pack better. */
    G_STATIC_ASSERT(offsetof(struct pt_sample, time) == 0);
    pt_sort_by_key(folder.rows);
    g_ptr_array_remove_range(rows->blocks, 0, old_blocks);
    g_array_unref(rows->folded);
    rows->folded = folder.rows;
    pt_int_map_clear(&folder.indices);
}

void pt_profile_merge_again(struct pt_profile *profile, enum pt_log log)
{
    merge_oldest(profile, log, 0);
}

void pt_profile_fold(struct pt_profile *profile, enum pt_log log, uint64_t keep_time,
                     uint64_t keep_position, uint64_t boundary)
{
    struct pt_row_log *rows = &profile->logs[log];
    uint32_t old_blocks = count_old_blocks(rows, keep_time, keep_position);

    rows->boundary = boundary;
    /* Each merge goes over the earlier merged rows again, so it waits for as many new ones. */
    if (old_blocks >= MAX(FOLD_BLOCKS, rows->folded->len / PT_BLOCK_ROWS))
        merge_oldest(profile, log, old_blocks);
}
