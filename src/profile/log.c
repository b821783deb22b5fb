/* Appends rows to a log, and scans them by time and thread. */
#include "src/profile/internal.h"

static void destroy_block(void *data)
{
    struct pt_log_block *block = data;

    g_free(block->offset_high);
    g_free(block->value_high);
    g_free(block->length_low);
    g_free(block->length_high);
    g_free(block->extra_count);
    for (size_t column = 0; column < PT_OPTIONAL_COLUMNS; column++)
        g_free(block->optional[column]);
    g_free(block);
}

static guint hash_ongoing(const void *key)
{
    const struct pt_sample *row = key;

    return row->thread * PT_MAX_METRICS + row->metric;
}

static gboolean is_same_ongoing(const void *left, const void *right)
{
    const struct pt_sample *a = left;
    const struct pt_sample *b = right;

    return a->thread == b->thread && a->metric == b->metric;
}

void pt_row_log_init(struct pt_row_log *log)
{
    *log = (struct pt_row_log){
        .folded = g_ptr_array_new_with_free_func(destroy_block),
        .blocks = g_ptr_array_new_with_free_func(destroy_block),
        .ongoing = g_hash_table_new_full(hash_ongoing, is_same_ongoing, g_free, NULL)};
}

void pt_row_log_deinit(struct pt_row_log *log)
{
    g_ptr_array_unref(log->folded);
    g_ptr_array_unref(log->blocks);
    g_hash_table_unref(log->ongoing);
}

static struct pt_log_block *block_for(GPtrArray *blocks, uint64_t position, uint64_t time)
{
    struct pt_log_block *block = blocks->len ? blocks->pdata[blocks->len - 1] : NULL;

    if (!block || block->count == PT_BLOCK_ROWS) {
        block = g_new0(struct pt_log_block, 1);
        block->position = position;
        block->base = block->earliest = block->latest = block->reach = time;
        block->lowest_thread = PT_NONE;
        g_ptr_array_add(blocks, block);
    }
    return block;
}

static void set_optional(uint32_t **column, uint32_t index, uint32_t value)
{
    if (!value)
        return;
    if (!*column)
        *column = g_new0(uint32_t, PT_BLOCK_ROWS);
    (*column)[index] = value;
}

static void admit_thread(struct pt_log_block *block, uint32_t thread)
{
    block->lowest_thread = MIN(block->lowest_thread, thread);
    block->highest_thread = MAX(block->highest_thread, thread);
}

void pt_log_blocks_append(GPtrArray *blocks, uint64_t position, const struct pt_sample *row)
{
    uint64_t time = row->time - row->time % PT_MICROSECOND;
    struct pt_log_block *block = block_for(blocks, position, time);
    uint32_t index = block->count++;
    int64_t offset = (int64_t)(time / PT_MICROSECOND) - (int64_t)(block->base / PT_MICROSECOND);

    block->earliest = MIN(block->earliest, time);
    block->latest = MAX(block->latest, time);
    block->reach = MIN(block->reach, time - MIN(row->length, time));
    block->offset[index] = (int32_t)offset;
    set_optional(&block->offset_high, index, (uint64_t)(offset - (int32_t)offset) >> 32);
    admit_thread(block, row->thread);
    block->thread[index] = row->thread;
    block->context[index] = row->context;
    block->value_low[index] = (uint32_t)row->value;
    block->metric[index] = row->metric;
    set_optional(&block->value_high, index, row->value >> 32);
    set_optional(&block->length_low, index, (uint32_t)row->length);
    set_optional(&block->length_high, index, row->length >> 32);
    set_optional(&block->extra_count, index, row->count - 1);
    if (!pt_sample_has_optional(row))
        return;
    for (size_t column = 0; column < PT_OPTIONAL_COLUMNS; column++)
        set_optional(&block->optional[column], index, PT_OPTIONAL_CELL(row, column));
}

void pt_profile_append(struct pt_profile *profile, enum pt_log log, const struct pt_sample *row)
{
    pt_log_blocks_append(profile->logs[log].blocks, profile->logs[log].position++, row);
    if (log == PT_LOG_SAMPLES) {
        profile->ever_seen[row->metric].sum += row->value;
        profile->ever_seen[row->metric].samples += row->count;
    }
    pt_profile_observe(profile, row->time);
}

void pt_profile_begin_ongoing(struct pt_profile *profile, enum pt_log log, uint32_t thread,
                              uint32_t metric, uint32_t context, uint64_t since)
{
    struct pt_sample row = {since, .count = 1, .metric = metric, .thread = thread,
                            .context = context};

    g_hash_table_add(profile->logs[log].ongoing, g_memdup2(&row, sizeof(row)));
    pt_profile_observe(profile, since);
}

void pt_profile_end_ongoing(struct pt_profile *profile, enum pt_log log, uint32_t thread,
                            uint32_t metric)
{
    g_hash_table_remove(profile->logs[log].ongoing,
                        &(struct pt_sample){.metric = metric, .thread = thread});
}

static uint64_t time_of(const struct pt_log_block *block, uint32_t index)
{
    uint64_t offset = (uint64_t)(int64_t)block->offset[index];

    if (G_UNLIKELY(block->offset_high))
        offset += (uint64_t)(int64_t)(int32_t)block->offset_high[index] << 32;
    return block->base + offset * PT_MICROSECOND;
}

/* A column at a time, so that those that the block lacks cost nothing. */
static void read_rows(const struct pt_log_block *block, const uint16_t *indices, size_t count,
                      struct pt_sample *restrict rows)
{
    for (size_t i = 0; i < count; i++) {
        rows[i] = (struct pt_sample){.time = time_of(block, indices[i]),
                                     .value = block->value_low[indices[i]],
                                     .count = 1,
                                     .metric = block->metric[indices[i]],
                                     .thread = block->thread[indices[i]],
                                     .context = block->context[indices[i]]};
    }
    for (size_t i = 0; block->value_high && i < count; i++)
        rows[i].value |= (uint64_t)block->value_high[indices[i]] << 32;
    for (size_t i = 0; block->length_low && i < count; i++)
        rows[i].length = block->length_low[indices[i]];
    for (size_t i = 0; block->length_high && i < count; i++)
        rows[i].length |= (uint64_t)block->length_high[indices[i]] << 32;
    for (size_t i = 0; block->extra_count && i < count; i++)
        rows[i].count += block->extra_count[indices[i]];
    for (size_t column = 0; column < PT_OPTIONAL_COLUMNS; column++) {
        const uint32_t *cells = block->optional[column];

        for (size_t i = 0; cells && i < count; i++)
            PT_OPTIONAL_CELL(&rows[i], column) = cells[indices[i]];
    }
}

static void rewrite_optional(uint32_t *cells, uint32_t count, size_t column, enum pt_table table,
                             pt_id_fn *change, void *user)
{
    uint32_t bias = pt_optional_columns[column].bias;

    for (uint32_t i = 0; cells && pt_optional_columns[column].table == table && i < count; i++)
        cells[i] = cells[i] ? change(user, cells[i] - bias) + bias : 0;
}

void pt_sample_rewrite(struct pt_sample *row, enum pt_table table, pt_id_fn *change, void *user)
{
    uint32_t *id = table == PT_TABLE_THREADS ? &row->thread : &row->context;

    *id = change(user, *id);
    for (size_t column = 0; pt_sample_has_optional(row) && column < PT_OPTIONAL_COLUMNS; column++)
        rewrite_optional(&PT_OPTIONAL_CELL(row, column), 1, column, table, change, user);
}

static void rewrite_blocks(GPtrArray *blocks, enum pt_table table, pt_id_fn *change, void *user)
{
    for (uint32_t i = 0; i < blocks->len; i++) {
        struct pt_log_block *block = blocks->pdata[i];
        uint32_t *ids = table == PT_TABLE_THREADS ? block->thread : block->context;

        for (uint32_t index = 0; table != PT_TABLE_ACCESSES && index < block->count; index++) {
            ids[index] = change(user, ids[index]);
            admit_thread(block, block->thread[index]);
        }
        for (size_t column = 0; column < PT_OPTIONAL_COLUMNS; column++)
            rewrite_optional(block->optional[column], block->count, column, table, change, user);
    }
}

void pt_row_log_rewrite(struct pt_row_log *log, enum pt_table table, pt_id_fn *change, void *user)
{
    rewrite_blocks(log->folded, table, change, user);
    rewrite_blocks(log->blocks, table, change, user);

    /* Only threads that have ended get new ids, and nothing of theirs goes on. */
    GHashTableIter each;
    struct pt_sample *row;
    g_hash_table_iter_init(&each, log->ongoing);
    while (table == PT_TABLE_CONTEXTS && g_hash_table_iter_next(&each, (void **)&row, NULL))
        row->context = change(user, row->context);
}

uint64_t pt_profile_log_position(const struct pt_profile *profile, enum pt_log log)
{
    return profile->logs[log].position;
}

struct scan {
    uint64_t from;
    uint64_t last;
    uint64_t spread;                        /* as the log's, or 0 if nothing is to be cut */
    const struct pt_thread_choice *threads; /* or NULL for all */
    pt_rows_fn *visit;
    void *user;
    size_t count;
    struct pt_sample batch[PT_SCAN_BATCH];
};

static bool takes_time(const struct scan *scan, uint64_t time)
{
    return time >= scan->from && time <= scan->last;
}

/* How much of @row's value lies before @time. The parts of adjacent ranges add up exactly. */
static uint64_t value_before(const struct pt_sample *row, uint64_t begin, uint64_t time)
{
    return (uint64_t)((unsigned __int128)row->value * (time - begin) / (row->time - begin));
}

/* False if nothing of it is in the range. */
static bool cut_to_range(const struct scan *scan, struct pt_sample *row)
{
    uint64_t begin = row->time - MIN(row->length, row->time);

    if (begin == row->time || !(scan->spread >> row->metric & 1))
        return takes_time(scan, row->time);

    uint64_t from = MAX(begin, scan->from), to = MIN(row->time, scan->last + 1);
    if (from >= to)
        return false;
    if (to - from < row->time - begin) {
        row->value = value_before(row, begin, to) - value_before(row, begin, from);
        row->time = to;
        row->length = to - from;
    }
    return true;
}

static void flush(struct scan *scan)
{
    if (scan->count)
        scan->visit(scan->user, scan->batch, scan->count);
    scan->count = 0;
}

/* Cuts the @count rows that follow the batch, and adds to it those that are left. */
static void admit_rows(struct scan *scan, size_t count, bool need_cutting)
{
    struct pt_sample *rows = &scan->batch[scan->count];

    for (size_t i = 0; need_cutting && i < count; i++) {
        if (cut_to_range(scan, &rows[i]))
            scan->batch[scan->count++] = rows[i];
    }
    scan->count += need_cutting ? 0 : count;
    if (scan->count == PT_SCAN_BATCH)
        flush(scan);
}

static bool takes_thread(const struct scan *scan, uint32_t thread)
{
    return !scan->threads || thread == PT_NONE || scan->threads->takes[thread];
}

static bool may_take_row(const struct scan *scan, const struct pt_log_block *block, uint32_t index)
{
    uint64_t time = time_of(block, index);

    return time >= scan->from && (time <= scan->last || scan->spread >> block->metric[index] & 1);
}

/* Gives the indices of the wanted rows from @first on, and returns their number. */
static size_t pick_rows(const struct scan *scan, const struct pt_log_block *block, uint32_t first,
                        uint16_t picked[restrict PT_BLOCK_ROWS])
{
    bool all_in_time = takes_time(scan, block->earliest) && takes_time(scan, block->latest);
    size_t count = 0;

    if (all_in_time && !scan->threads) {
        for (uint16_t i = 0; i < PT_BLOCK_ROWS; i++)
            picked[i] = first + i;
        return block->count - first;
    }
    for (uint32_t index = first; index < block->count; index++) {
        picked[count] = index;
        count += (all_in_time || may_take_row(scan, block, index)) &&
                 takes_thread(scan, block->thread[index]);
    }
    return count;
}

static void scan_block(struct scan *scan, const struct pt_log_block *block, uint32_t first)
{
    uint16_t picked[PT_BLOCK_ROWS];
    size_t count = pick_rows(scan, block, first, picked);
    bool need_cutting = scan->spread && (block->reach < scan->from || block->latest > scan->last);

    for (size_t done = 0; done < count;) {
        size_t part = MIN(count - done, PT_SCAN_BATCH - scan->count);

        read_rows(block, &picked[done], part, &scan->batch[scan->count]);
        done += part;
        admit_rows(scan, part, need_cutting);
    }
}

static bool may_hold_rows(const struct scan *scan, const struct pt_log_block *block)
{
    if (block->latest < scan->from || (scan->spread ? block->reach : block->earliest) > scan->last)
        return false;
    return !scan->threads || block->highest_thread == PT_NONE ||
           (block->highest_thread >= scan->threads->lowest &&
            block->lowest_thread <= scan->threads->highest);
}

static void scan_blocks(struct scan *scan, const GPtrArray *blocks, uint32_t count,
                        uint64_t position)
{
    for (uint32_t i = 0; i < count; i++) {
        const struct pt_log_block *block = blocks->pdata[i];

        if (may_hold_rows(scan, block) && position < block->position + block->count)
            scan_block(scan, block, position - MIN(position, block->position));
    }
    flush(scan);
}

void pt_log_blocks_scan(const GPtrArray *blocks, uint32_t count, pt_rows_fn *visit, void *user)
{
    scan_blocks(&(struct scan){.last = PT_TIME_END, .visit = visit, .user = user}, blocks, count,
                0);
}

static void run_scan(struct scan *scan, const struct pt_row_log *log, uint64_t position)
{
    if (position == 0)
        scan_blocks(scan, log->folded, log->folded->len, 0);
    scan_blocks(scan, log->blocks, log->blocks->len, position);
}

static void scan_ongoing(struct scan *scan, const struct pt_row_log *log, uint64_t now)
{
    GHashTableIter each;
    const struct pt_sample *ongoing;

    g_hash_table_iter_init(&each, log->ongoing);
    while (g_hash_table_iter_next(&each, (void **)&ongoing, NULL)) {
        struct pt_sample *row = &scan->batch[scan->count];

        if (ongoing->time >= now || !takes_thread(scan, ongoing->thread))
            continue;
        *row = *ongoing;
        row->value = row->length = now - ongoing->time;
        row->time = now;
        admit_rows(scan, 1, true);
    }
    flush(scan);
}

void pt_profile_scan(const struct pt_profile *profile, enum pt_log log, uint64_t from, uint64_t to,
                     pt_rows_fn *visit, void *user)
{
    pt_profile_scan_threads(profile, log, from, to, NULL, visit, user);
}

void pt_profile_scan_threads(const struct pt_profile *profile, enum pt_log log, uint64_t from,
                             uint64_t to, const struct pt_thread_choice *threads, pt_rows_fn *visit,
                             void *user)
{
    struct scan scan = {from, to - 1, profile->logs[log].spread, threads, visit, .user = user};

    if (from >= to)
        return;
    run_scan(&scan, &profile->logs[log], 0);
    scan_ongoing(&scan, &profile->logs[log], profile->end);
}

void pt_profile_scan_since(const struct pt_profile *profile, enum pt_log log, uint64_t position,
                           pt_rows_fn *visit, void *user)
{
    struct scan scan = {.last = PT_TIME_END, .visit = visit, .user = user};

    run_scan(&scan, &profile->logs[log], position);
}
