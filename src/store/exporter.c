#include "src/store/exporter.h"

#include "src/base/clock.h"
#include "src/profile/bounds.h"
#include "src/profile/wait_rows.h"
#include "src/store/schema.h"

struct pt_exporter {
    const struct pt_profile *profile;
    struct pt_table_writer tables;
    enum pt_log log;         /* that is being copied */
    uint64_t optional_chunk; /* 1 + the latest chunk to have something in an optional column */

    /* How far the chunks have got. */
    uint32_t counts[PT_TABLES];
    uint64_t positions[PT_LOGS];
    uint64_t revision;
    uint64_t samples;
};

static void put_new_rows(struct pt_exporter *exporter, enum pt_table table)
{
    const GArray *spare = pt_profile_spare_ids(exporter->profile, table);
    uint32_t known = exporter->counts[table], count = pt_profile_count(exporter->profile, table);
    g_autofree bool *is_spare = known || !spare->len ? NULL : g_new0(bool, count);

    for (guint i = 0; is_spare && i < spare->len; i++)
        is_spare[g_array_index(spare, uint32_t, i)] = true;
    for (uint32_t id = known; id < count; id++) {
        if (!is_spare || !is_spare[id])
            pt_table_writer_need(&exporter->tables, table, id);
    }
    exporter->counts[table] = count;
}

/* A row that has taken a spare id is written once something refers to it. */
static void catch_up_table(struct pt_exporter *exporter, enum pt_table table)
{
    const struct pt_profile *profile = exporter->profile;
    uint32_t known = exporter->counts[table];
    bool can_change =
        pt_schema[table].ids || table == PT_TABLE_LOCATIONS || table == PT_TABLE_FACTS;

    put_new_rows(exporter, table);
    if (!can_change || pt_profile_revision(profile) == exporter->revision)
        return;

    for (uint32_t id = 0; id < known; id++) {
        if (pt_profile_row_revision(profile, table, id) > exporter->revision &&
            pt_table_writer_find(&exporter->tables, table, id) != PT_NONE)
            pt_table_writer_put(&exporter->tables, table, id);
    }
}

/* Gives @row the file's ids. */
static void translate(struct pt_exporter *exporter, struct pt_sample *row)
{
    struct pt_table_writer *tables = &exporter->tables;

    if (row->thread != PT_NONE)
        row->thread = pt_table_writer_need(tables, PT_TABLE_THREADS, row->thread);
    if (exporter->log != PT_LOG_READINGS)
        row->context = pt_table_writer_need(tables, PT_TABLE_CONTEXTS, row->context);
    for (size_t column = 0; pt_sample_has_optional(row) && column < PT_OPTIONAL_COLUMNS; column++) {
        const struct pt_optional_column *kind = &pt_optional_columns[column];
        uint32_t *cell = &PT_OPTIONAL_CELL(row, column);

        if (*cell && kind->table != PT_TABLES)
            *cell = pt_table_writer_need(tables, kind->table, *cell - kind->bias) + kind->bias;
    }
}

static void add_log_row(struct pt_exporter *exporter, struct pt_sample sample)
{
    translate(exporter, &sample);

    struct pt_chunk *chunk = exporter->tables.chunk;
    Proftop__Log *table = pt_chunk_log(chunk->message, exporter->log);
    size_t row = pt_chunk_add_row(chunk, &table->base);

    table->time[row] = sample.time / PT_MICROSECOND;
    table->metric[row] = sample.metric;
    table->thread[row] = (uint32_t)(sample.thread + 1);
    table->context[row] = sample.context;
    table->value[row] = sample.value;
    table->count[row] = sample.count;
    table->length[row] = sample.length;
    if (pt_sample_has_optional(&sample))
        exporter->optional_chunk = exporter->tables.chunks + 1;
    for (size_t column = 0;
         exporter->optional_chunk > exporter->tables.chunks && column < PT_OPTIONAL_COLUMNS;
         column++)
        pt_chunk_set_optional(chunk, table, column, PT_OPTIONAL_CELL(&sample, column));
    pt_table_writer_close_if_full(&exporter->tables);
}

static void add_log_rows(void *user, const struct pt_sample *rows, size_t count)
{
    struct pt_exporter *exporter = user;

    for (const struct pt_sample *row = rows; row < rows + count; row++) {
        if (exporter->log == PT_LOG_SAMPLES &&
            pt_metric_takes_samples(exporter->profile, row->metric))
            exporter->samples += row->count;
        add_log_row(exporter, *row);
    }
}

/* Only here, so that a file that is cut earlier claims no time whose samples it lacks. */
static void close_chunk_at(struct pt_exporter *exporter, uint64_t end, bool last)
{
    exporter->tables.chunk->message->end = end;
    exporter->tables.chunk->message->last = last;
    pt_table_writer_close_chunk(&exporter->tables);
}

void pt_exporter_catch_up(struct pt_exporter *exporter, bool last)
{
    const struct pt_profile *profile = exporter->profile;

    for (enum pt_table table = 0; table < PT_TABLES; table++)
        catch_up_table(exporter, table);
    exporter->revision = pt_profile_revision(profile);
    for (enum pt_log log = 0; log < PT_LOGS; log++) {
        exporter->log = log;
        pt_profile_scan_since(profile, log, exporter->positions[log], add_log_rows, exporter);
        exporter->positions[log] = pt_profile_log_position(profile, log);
    }
    close_chunk_at(exporter, pt_profile_end(profile), last);
}

/* What the compaction added, such as its notes, is no part of the recording. */
void pt_exporter_follow_compaction(struct pt_exporter *exporter, uint32_t renumbered)
{
    pt_table_writer_forget(&exporter->tables, renumbered);
    for (enum pt_table table = 0; table < PT_TABLES; table++)
        exporter->counts[table] = pt_profile_count(exporter->profile, table);
    exporter->revision = pt_profile_revision(exporter->profile);
}

/* --- A range of time --- */

/* The row that names the main thread lies at the run's start. */
static void add_main_threads(void *user, const struct pt_sample *rows, size_t count)
{
    struct pt_exporter *exporter = user;
    struct pt_wait_metrics metrics = pt_wait_metrics_find(exporter->profile);

    for (const struct pt_sample *row = rows; row < rows + count; row++) {
        struct pt_sample moved = *row;

        moved.time = exporter->tables.from;
        if (pt_wait_row_kind(&metrics, row) == PT_WAIT_ROW_SETTLED && !row->value && !row->length)
            add_log_row(exporter, moved);
    }
}

static void put_fixed_rows(struct pt_exporter *exporter)
{
    static const enum pt_table whole[] = {PT_TABLE_METRICS, PT_TABLE_NOTES, PT_TABLE_FACTS};
    struct pt_table_writer *tables = &exporter->tables;

    for (size_t i = 0; i < G_N_ELEMENTS(whole); i++)
        put_new_rows(exporter, whole[i]);
    pt_table_writer_need(tables, PT_TABLE_DATA, PT_DATUM_NONE);
    pt_table_writer_need(tables, PT_TABLE_CONTEXTS, PT_CONTEXT_TRUNCATED);
}

static void put_code_of_written_functions(struct pt_exporter *exporter)
{
    const struct pt_profile *profile = exporter->profile;

    for (uint32_t id = 0; id < pt_profile_count(profile, PT_TABLE_CODE); id++) {
        const struct pt_frame *frames;

        pt_profile_frames(profile, pt_profile_code(profile, id)->location, &frames);
        if (pt_table_writer_find(&exporter->tables, PT_TABLE_FUNCTIONS, frames->function) !=
            PT_NONE)
            pt_table_writer_need(&exporter->tables, PT_TABLE_CODE, id);
    }
}

void pt_exporter_put_range(struct pt_exporter *exporter, uint64_t from, uint64_t to)
{
    const struct pt_profile *profile = exporter->profile;

    /* As the logs round, so that no row lies before the start. */
    from = (from + PT_MICROSECOND - 1) / PT_MICROSECOND * PT_MICROSECOND;
    exporter->tables.from = from = MIN(from, pt_profile_end(profile));
    put_fixed_rows(exporter);
    for (uint32_t id = 0; id < pt_profile_count(profile, PT_TABLE_THREADS); id++) {
        if (pt_thread_is_alive(pt_profile_thread(profile, id)))
            pt_table_writer_need(&exporter->tables, PT_TABLE_THREADS, id);
    }
    for (enum pt_log log = 0; log < PT_LOGS; log++) {
        exporter->log = log;
        if (log == PT_LOG_WAITS)
            pt_profile_scan(profile, log, 0, from, add_main_threads, exporter);
        pt_profile_scan(profile, log, from, to, add_log_rows, exporter);
    }
    put_code_of_written_functions(exporter);
    close_chunk_at(exporter, MIN(pt_profile_end(profile), to), true);
}

struct pt_exporter *pt_exporter_create(const struct pt_profile *profile, uint64_t clock_origin,
                                       pt_chunk_fn *deliver, void *user)
{
    struct pt_exporter *exporter = g_new0(struct pt_exporter, 1);

    exporter->profile = profile;
    pt_table_writer_init(&exporter->tables, profile, deliver, user);
    exporter->tables.chunk->message->clock_origin = clock_origin;
    return exporter;
}

void pt_exporter_destroy(struct pt_exporter *exporter)
{
    if (!exporter)
        return;
    pt_table_writer_deinit(&exporter->tables);
    g_free(exporter);
}

uint64_t pt_exporter_position(const struct pt_exporter *exporter, enum pt_log log)
{
    return exporter->positions[log];
}

uint64_t pt_exporter_samples(const struct pt_exporter *exporter)
{
    return exporter->samples;
}

uint64_t pt_exporter_clock_origin(void)
{
    uint64_t wall = pt_clock_read(CLOCK_REALTIME);
    uint64_t now = pt_now();

    return wall > now ? (wall - now) / PT_MICROSECOND * PT_MICROSECOND : 0;
}
