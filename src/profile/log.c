#include "src/profile/internal.h"

#define BATCH_ROWS 256

static void destroy_block(void *data)
{
    struct pt_log_block *block = data;

    g_free(block->value_high);
    g_free(block->length_low);
    g_free(block->length_high);
    g_free(block->extra_count);
    g_free(block->datum);
    g_free(block);
}

void pt_row_log_init(struct pt_row_log *log)
{
    *log = (struct pt_row_log){.folded = g_array_new(false, false, sizeof(struct pt_sample)),
                               .blocks = g_ptr_array_new_with_free_func(destroy_block)};
}

void pt_row_log_deinit(struct pt_row_log *log)
{
    g_array_unref(log->folded);
    g_ptr_array_unref(log->blocks);
}

static bool has_room(const struct pt_log_block *block, uint64_t time)
{
    uint64_t distance = time > block->base ? time - block->base : block->base - time;

    return block->count < PT_BLOCK_ROWS && distance <= INT32_MAX * PT_MICROSECOND;
}

static struct pt_log_block *block_for(struct pt_row_log *log, uint64_t time)
{
    struct pt_log_block *block = log->blocks->len ? log->blocks->pdata[log->blocks->len - 1] : NULL;

    if (!block || !has_room(block, time)) {
        block = g_new0(struct pt_log_block, 1);
        block->position = log->position;
        block->base = block->earliest = block->latest = time;
        block->lowest_thread = PT_NONE;
        g_ptr_array_add(log->blocks, block);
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

static uint32_t optional(const uint32_t *column, uint32_t index)
{
    return column ? column[index] : 0;
}

static void admit_thread(struct pt_log_block *block, uint32_t thread)
{
    block->lowest_thread = MIN(block->lowest_thread, thread);
    block->highest_thread = MAX(block->highest_thread, thread);
}

void pt_profile_append(struct pt_profile *profile, enum pt_log log, const struct pt_sample *row)
{
    uint64_t time = row->time - row->time % PT_MICROSECOND;
    struct pt_log_block *block = block_for(&profile->logs[log], time);
    uint32_t index = block->count++;

    block->earliest = MIN(block->earliest, time);
    block->latest = MAX(block->latest, time);
    block->offset[index] = (int32_t)((int64_t)(time - block->base) / (int64_t)PT_MICROSECOND);
    admit_thread(block, row->thread);
    block->thread[index] = row->thread;
    block->context[index] = row->context;
    block->value_low[index] = (uint32_t)row->value;
    block->metric[index] = row->metric;
    set_optional(&block->value_high, index, row->value >> 32);
    set_optional(&block->length_low, index, (uint32_t)row->length);
    set_optional(&block->length_high, index, row->length >> 32);
    set_optional(&block->extra_count, index, row->count - 1);
    set_optional(&block->datum, index, row->datum);
    profile->logs[log].position++;
    pt_profile_observe(profile, row->time);
}

struct pt_sample pt_log_block_row(const struct pt_log_block *block, uint32_t index)
{
    return (struct pt_sample){
        .time = block->base + (uint64_t)(int64_t)block->offset[index] * PT_MICROSECOND,
        .value = pt_int_pair(optional(block->value_high, index), block->value_low[index]),
        .length =
            pt_int_pair(optional(block->length_high, index), optional(block->length_low, index)),
        .count = optional(block->extra_count, index) + 1,
        .metric = block->metric[index],
        .thread = block->thread[index],
        .context = block->context[index],
        .datum = optional(block->datum, index),
    };
}

void pt_row_log_rewrite(struct pt_row_log *log,
                        void (*change)(void *user, uint32_t *thread, uint32_t *context), void *user)
{
    for (uint32_t i = 0; i < log->folded->len; i++) {
        struct pt_sample *row = &g_array_index(log->folded, struct pt_sample, i);

        change(user, &row->thread, &row->context);
    }
    for (uint32_t i = 0; i < log->blocks->len; i++) {
        struct pt_log_block *block = log->blocks->pdata[i];

        for (uint32_t index = 0; index < block->count; index++) {
            change(user, &block->thread[index], &block->context[index]);
            admit_thread(block, block->thread[index]);
        }
    }
}

uint64_t pt_profile_log_position(const struct pt_profile *profile, enum pt_log log)
{
    return profile->logs[log].position;
}

struct scan {
    uint64_t from;
    uint64_t last;
    const struct pt_thread_choice *threads; /* or NULL for all */
    pt_rows_fn *visit;
    void *user;
    size_t count;
    struct pt_sample batch[BATCH_ROWS];
};

static void flush(struct scan *scan)
{
    if (scan->count)
        scan->visit(scan->user, scan->batch, scan->count);
    scan->count = 0;
}

static inline void offer(struct scan *scan, struct pt_sample row)
{
    scan->batch[scan->count] = row;
    scan->count += row.time >= scan->from && row.time <= scan->last;
    if (scan->count == BATCH_ROWS)
        flush(scan);
}

static inline bool takes_thread(const struct scan *scan, uint32_t thread)
{
    return !scan->threads || thread == PT_NONE || scan->threads->takes[thread];
}

static bool may_hold_rows(const struct scan *scan, const struct pt_log_block *block)
{
    if (block->latest < scan->from || block->earliest > scan->last)
        return false;
    return !scan->threads || block->highest_thread == PT_NONE ||
           (block->highest_thread >= scan->threads->lowest &&
            block->lowest_thread <= scan->threads->highest);
}

static void run_scan(struct scan *scan, const struct pt_row_log *log, uint64_t position)
{
    for (uint32_t i = 0; position == 0 && i < log->folded->len; i++) {
        const struct pt_sample *row = &g_array_index(log->folded, struct pt_sample, i);

        if (takes_thread(scan, row->thread))
            offer(scan, *row);
    }

    for (uint32_t i = 0; i < log->blocks->len; i++) {
        const struct pt_log_block *block = log->blocks->pdata[i];

        if (!may_hold_rows(scan, block))
            continue;
        for (uint64_t index = position > block->position ? position - block->position : 0;
             index < block->count; index++) {
            if (takes_thread(scan, block->thread[index]))
                offer(scan, pt_log_block_row(block, index));
        }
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
    struct scan scan = {
        .from = from, .last = to - 1, .threads = threads, .visit = visit, .user = user};

    if (from < to)
        run_scan(&scan, &profile->logs[log], 0);
}

void pt_profile_scan_since(const struct pt_profile *profile, enum pt_log log, uint64_t position,
                           pt_rows_fn *visit, void *user)
{
    struct scan scan = {.last = PT_TIME_END, .visit = visit, .user = user};

    run_scan(&scan, &profile->logs[log], position);
}
