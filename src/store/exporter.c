#include "src/store/exporter.h"

#include "src/base/clock.h"
#include "src/store/format.h"
#include "src/store/schema.h"

/* A chunk closes at either of these, which leaves one more row room within the format's limits. */
#define CHUNK_ROWS (PT_MAX_TABLE_ROWS / 2)
#define CHUNK_TEXT_BYTES (PT_MAX_CHUNK_BYTES / 8)

struct pt_exporter {
    const struct pt_profile *profile;
    pt_chunk_fn *deliver;
    void *user;

    struct pt_chunk *chunk; /* being filled */
    Proftop__Chunk *tables; /* its message */
    enum pt_log log;        /* that is being copied */
    bool has_optional;      /* one of its rows has something in an optional column */

    /* How far the chunks have got. */
    uint32_t counts[PT_TABLES];
    uint64_t positions[PT_LOGS];
    uint64_t revision;
    uint64_t samples;
    GHashTable *files; /* a path, which the profile owns, to its id plus 1 */
};

static void open_chunk(struct pt_exporter *exporter)
{
    exporter->chunk = pt_chunk_create();
    exporter->tables = exporter->chunk->message;
    exporter->has_optional = false;
}

static void close_chunk(struct pt_exporter *exporter)
{
    exporter->tables->start = pt_profile_start(exporter->profile);
    exporter->deliver(exporter->user, exporter->chunk);
    open_chunk(exporter);
}

/* Tables go out in the order in which they refer to each other, so any row may end a chunk. */
static void close_chunk_if_full(struct pt_exporter *exporter)
{
    if (exporter->chunk->rows >= CHUNK_ROWS || exporter->chunk->text_bytes >= CHUNK_TEXT_BYTES)
        close_chunk(exporter);
}

static uint32_t file_cell(struct pt_exporter *exporter, const char *path)
{
    if (!*path)
        return 0;

    uint32_t cell = GPOINTER_TO_UINT(g_hash_table_lookup(exporter->files, path));

    if (!cell) {
        Proftop__Files *table = exporter->tables->files;
        size_t row = pt_chunk_add_row(exporter->chunk, &table->base);

        table->path[row] = pt_chunk_text(exporter->chunk, path, PT_MAX_PATH_BYTES);
        cell = g_hash_table_size(exporter->files) + 1;
        g_hash_table_insert(exporter->files, (char *)path, GUINT_TO_POINTER(cell));
    }
    return cell;
}

static void add_frame(struct pt_exporter *exporter, const struct pt_frame *frame)
{
    Proftop__Frames *table = exporter->tables->frames;
    size_t row = pt_chunk_add_row(exporter->chunk, &table->base);

    table->function[row] = frame->function;
    table->file[row] = file_cell(exporter, frame->file);
    table->line[row] = frame->line;
}

static void add_name(struct pt_exporter *exporter, uint32_t id)
{
    const struct pt_location *location = pt_profile_location(exporter->profile, id);
    Proftop__Names *table = exporter->tables->names;

    if (!location->frame_count)
        return;

    size_t row = pt_chunk_add_row(exporter->chunk, &table->base);

    table->location[row] = id;
    table->frame_count[row] = MIN(location->frame_count, PT_MAX_INLINE_DEPTH);
    for (size_t index = 0; index < table->frame_count[row]; index++)
        add_frame(exporter, &location->frames[index]);
}

static void add_context(struct pt_exporter *exporter, uint32_t id)
{
    const struct pt_context *context = pt_profile_context(exporter->profile, id);
    Proftop__Contexts *table = exporter->tables->contexts;
    size_t row = pt_chunk_add_row(exporter->chunk, &table->base);

    table->parent_distance[row] = id == PT_CONTEXT_ROOT ? 0 : id - context->parent;
    table->location[row] = context->location;
}

static void add_row(struct pt_exporter *exporter, enum pt_table table, uint32_t id, bool is_new)
{
    if (table == PT_TABLE_CONTEXTS)
        add_context(exporter, id);
    else if (is_new || table != PT_TABLE_LOCATIONS)
        pt_schema_write(exporter->chunk, exporter->profile, table, id);
    if (table == PT_TABLE_LOCATIONS)
        add_name(exporter, id);
    close_chunk_if_full(exporter);
}

static void catch_up_table(struct pt_exporter *exporter, enum pt_table table)
{
    const struct pt_profile *profile = exporter->profile;
    uint32_t known = exporter->counts[table];
    bool can_change =
        pt_schema[table].ids || table == PT_TABLE_LOCATIONS || table == PT_TABLE_FACTS;

    exporter->counts[table] = pt_profile_count(profile, table);
    for (uint32_t id = known; id < exporter->counts[table]; id++)
        add_row(exporter, table, id, true);
    if (!can_change || pt_profile_revision(profile) == exporter->revision)
        return;

    for (uint32_t id = 0; id < known; id++) {
        if (pt_profile_row_revision(profile, table, id) > exporter->revision)
            add_row(exporter, table, id, false);
    }
}

static void add_log_row(struct pt_exporter *exporter, const struct pt_sample *sample)
{
    Proftop__Log *table = pt_chunk_log(exporter->tables, exporter->log);
    size_t row = pt_chunk_add_row(exporter->chunk, &table->base);

    table->time[row] = sample->time / PT_MICROSECOND;
    table->metric[row] = sample->metric;
    table->thread[row] = (uint32_t)(sample->thread + 1);
    table->context[row] = sample->context;
    table->value[row] = sample->value;
    table->count[row] = sample->count;
    table->length[row] = sample->length;
    exporter->has_optional |= pt_sample_has_optional(sample);
    for (size_t column = 0; exporter->has_optional && column < PT_OPTIONAL_COLUMNS; column++)
        pt_chunk_set_optional(exporter->chunk, table, column, PT_OPTIONAL_CELL(sample, column));
    close_chunk_if_full(exporter);
}

static void add_log_rows(void *user, const struct pt_sample *rows, size_t count)
{
    struct pt_exporter *exporter = user;

    for (const struct pt_sample *row = rows; row < rows + count; row++) {
        if (exporter->log == PT_LOG_SAMPLES &&
            pt_metric_takes_samples(exporter->profile, row->metric))
            exporter->samples += row->count;
        add_log_row(exporter, row);
    }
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

    /* Only here, so that a file that is cut earlier claims no time whose samples it lacks. */
    exporter->tables->end = pt_profile_end(profile);
    exporter->tables->last = last;
    close_chunk(exporter);
}

struct pt_exporter *pt_exporter_create(const struct pt_profile *profile, uint64_t clock_origin,
                                       pt_chunk_fn *deliver, void *user)
{
    struct pt_exporter *exporter = g_new(struct pt_exporter, 1);

    *exporter = (struct pt_exporter){
        .profile = profile,
        .deliver = deliver,
        .user = user,
        .files = g_hash_table_new(g_str_hash, g_str_equal),
    };
    open_chunk(exporter);
    exporter->tables->clock_origin = clock_origin;
    return exporter;
}

void pt_exporter_destroy(struct pt_exporter *exporter)
{
    if (!exporter)
        return;
    pt_chunk_destroy(exporter->chunk);
    g_hash_table_unref(exporter->files);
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
