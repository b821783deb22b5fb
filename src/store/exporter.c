#include "src/store/exporter.h"

#include "src/base/clock.h"
#include "src/store/format.h"

/* A chunk closes at either of these, which leaves one more row room within the format's limits. */
#define CHUNK_ROWS (PT_MAX_TABLE_ROWS / 2)
#define CHUNK_TEXT_BYTES (PT_MAX_CHUNK_BYTES / 8)

struct pt_exporter {
    const struct pt_profile *profile;
    pt_chunk_fn *deliver;
    void *user;

    struct pt_chunk *chunk; /* being filled */
    Proftop__Chunk *tables; /* its message */
    size_t text_bytes;      /* in it */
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
    exporter->text_bytes = 0;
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
    if (exporter->chunk->rows >= CHUNK_ROWS || exporter->text_bytes >= CHUNK_TEXT_BYTES)
        close_chunk(exporter);
}

static char *limited_text(struct pt_exporter *exporter, const char *text, size_t limit)
{
    exporter->text_bytes += strnlen(text, limit);
    return pt_chunk_text(exporter->chunk, text, limit);
}

static char *text_cell(struct pt_exporter *exporter, const char *text)
{
    return limited_text(exporter, text, PT_MAX_TEXT_BYTES);
}

static void add_metric(struct pt_exporter *exporter, uint32_t id)
{
    const struct pt_metric *metric = pt_profile_metric(exporter->profile, id);
    Proftop__Metrics *table = exporter->tables->metrics;
    size_t row = pt_chunk_add_row(exporter->chunk, &table->base);

    table->id[row] = id;
    table->name[row] = text_cell(exporter, metric->name);
    table->formula[row] = text_cell(exporter, metric->formula);
    table->kind[row] = metric->kind;
    table->unit[row] = metric->unit;
    table->frequency[row] = metric->frequency;
    table->period[row] = metric->period;
    table->precise[row] = metric->precise;
    table->dropped[row] = metric->dropped;
    table->since[row] = metric->since;
    table->until[row] = metric->until;
    table->counted[row] = metric->counted;
    table->silent[row] = metric->silent;
}

static void add_process(struct pt_exporter *exporter, uint32_t id)
{
    const struct pt_process *process = pt_profile_process(exporter->profile, id);
    Proftop__Processes *table = exporter->tables->processes;
    size_t row = pt_chunk_add_row(exporter->chunk, &table->base);

    table->id[row] = id;
    table->pid[row] = process->pid;
    table->rank[row] = (uint32_t)(process->rank + 1);
    table->name[row] = text_cell(exporter, process->name);
    table->host[row] = text_cell(exporter, process->host);
}

static void add_thread(struct pt_exporter *exporter, uint32_t id)
{
    const struct pt_thread *thread = pt_profile_thread(exporter->profile, id);
    Proftop__Threads *table = exporter->tables->threads;
    size_t row = pt_chunk_add_row(exporter->chunk, &table->base);

    table->id[row] = id;
    table->process[row] = thread->process;
    table->tid[row] = thread->tid;
    table->name[row] = text_cell(exporter, thread->name);
    table->state[row] = thread->state;
}

static void add_image(struct pt_exporter *exporter, uint32_t id)
{
    const struct pt_image *image = pt_profile_image(exporter->profile, id);
    Proftop__Images *table = exporter->tables->images;
    size_t row = pt_chunk_add_row(exporter->chunk, &table->base);

    table->kind[row] = image->kind;
    table->name[row] = text_cell(exporter, image->name);
    table->path[row] = text_cell(exporter, image->path);
    table->build_id[row] = text_cell(exporter, image->build_id);
    table->code_hash[row] = image->fingerprint.code;
    table->names_hash[row] = image->fingerprint.names;
}

static void add_function(struct pt_exporter *exporter, uint32_t id)
{
    const struct pt_function *function = pt_profile_function(exporter->profile, id);
    Proftop__Functions *table = exporter->tables->functions;
    size_t row = pt_chunk_add_row(exporter->chunk, &table->base);

    table->image[row] = function->image;
    table->flags[row] = function->flags;
    table->name[row] = text_cell(exporter, function->name);
    table->signature[row] = text_cell(exporter, function->signature);
    table->twin[row] = function->twin;
    table->pattern[row] = 0;
}

static void add_location(struct pt_exporter *exporter, uint32_t id)
{
    const struct pt_location *location = pt_profile_location(exporter->profile, id);
    Proftop__Locations *table = exporter->tables->locations;
    size_t row = pt_chunk_add_row(exporter->chunk, &table->base);

    table->image[row] = location->image;
    table->address[row] = location->address;
    table->era[row] = location->era;
}

static uint32_t file_cell(struct pt_exporter *exporter, const char *path)
{
    if (!*path)
        return 0;

    uint32_t cell = GPOINTER_TO_UINT(g_hash_table_lookup(exporter->files, path));

    if (!cell) {
        Proftop__Files *table = exporter->tables->files;
        size_t row = pt_chunk_add_row(exporter->chunk, &table->base);

        table->path[row] = limited_text(exporter, path, PT_MAX_PATH_BYTES);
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

static void add_named_location(struct pt_exporter *exporter, uint32_t id)
{
    add_location(exporter, id);
    add_name(exporter, id);
}

static void add_context(struct pt_exporter *exporter, uint32_t id)
{
    const struct pt_context *context = pt_profile_context(exporter->profile, id);
    Proftop__Contexts *table = exporter->tables->contexts;
    size_t row = pt_chunk_add_row(exporter->chunk, &table->base);

    table->parent_distance[row] = id == PT_CONTEXT_ROOT ? 0 : id - context->parent;
    table->location[row] = context->location;
}

static void add_datum(struct pt_exporter *exporter, uint32_t id)
{
    const struct pt_datum *datum = pt_profile_datum(exporter->profile, id);
    Proftop__Data *table = exporter->tables->data;
    size_t row = pt_chunk_add_row(exporter->chunk, &table->base);

    table->name[row] = text_cell(exporter, datum->name);
    table->place[row] = text_cell(exporter, datum->place);
}

static void add_access(struct pt_exporter *exporter, uint32_t id)
{
    const struct pt_cache_access *access = pt_profile_access(exporter->profile, id);
    Proftop__Accesses *table = exporter->tables->accesses;
    size_t row = pt_chunk_add_row(exporter->chunk, &table->base);

    table->line[row] = (int64_t)access->line;
    table->offset[row] = access->offset;
    table->size[row] = access->size;
    table->level[row] = access->level;
    table->write[row] = access->write;
    table->estimated[row] = access->estimated;
}

static void add_note(struct pt_exporter *exporter, uint32_t id)
{
    const struct pt_note *note = pt_profile_note(exporter->profile, id);
    Proftop__Notes *table = exporter->tables->notes;
    size_t row = pt_chunk_add_row(exporter->chunk, &table->base);

    table->level[row] = note->level;
    table->text[row] = text_cell(exporter, note->text);
    table->remedy[row] = text_cell(exporter, note->remedy);
}

static void add_fact(struct pt_exporter *exporter, uint32_t id)
{
    const struct pt_fact *fact = pt_profile_fact(exporter->profile, id);
    Proftop__Facts *table = exporter->tables->facts;
    size_t row = pt_chunk_add_row(exporter->chunk, &table->base);

    table->key[row] = text_cell(exporter, fact->key);
    table->value[row] = text_cell(exporter, fact->value);
}

static void add_code(struct pt_exporter *exporter, uint32_t id)
{
    const struct pt_code *code = pt_profile_code(exporter->profile, id);
    Proftop__Code *table = exporter->tables->code;
    size_t row = pt_chunk_add_row(exporter->chunk, &table->base);

    table->location[row] = code->location;
    table->machine[row] = code->machine;
    table->entry[row] = (int64_t)code->entry;
    table->bytes[row] = text_cell(exporter, code->bytes);
}

static const struct table_writer {
    enum pt_table table;
    void (*add_new)(struct pt_exporter *exporter, uint32_t id);
    void (*add_changed)(struct pt_exporter *exporter, uint32_t id); /* NULL if none can change */
} table_writers[] = {
    {PT_TABLE_METRICS, add_metric, add_metric},
    {PT_TABLE_PROCESSES, add_process, add_process},
    {PT_TABLE_THREADS, add_thread, add_thread},
    {PT_TABLE_IMAGES, add_image, NULL},
    {PT_TABLE_FUNCTIONS, add_function, NULL},
    {PT_TABLE_LOCATIONS, add_named_location, add_name},
    {PT_TABLE_CONTEXTS, add_context, NULL},
    {PT_TABLE_DATA, add_datum, NULL},
    {PT_TABLE_NOTES, add_note, NULL},
    {PT_TABLE_FACTS, add_fact, add_fact},
    {PT_TABLE_CODE, add_code, NULL},
    {PT_TABLE_ACCESSES, add_access, NULL},
};

G_STATIC_ASSERT(G_N_ELEMENTS(table_writers) == PT_TABLES);

static void catch_up_table(struct pt_exporter *exporter, const struct table_writer *writer)
{
    const struct pt_profile *profile = exporter->profile;
    uint32_t known = exporter->counts[writer->table];
    uint32_t count = pt_profile_count(profile, writer->table);

    for (uint32_t id = known; id < count; id++) {
        writer->add_new(exporter, id);
        close_chunk_if_full(exporter);
    }
    exporter->counts[writer->table] = count;
    if (!writer->add_changed || pt_profile_revision(profile) == exporter->revision)
        return;

    for (uint32_t id = 0; id < known; id++) {
        if (pt_profile_row_revision(profile, writer->table, id) > exporter->revision) {
            writer->add_changed(exporter, id);
            close_chunk_if_full(exporter);
        }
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

    for (size_t index = 0; index < G_N_ELEMENTS(table_writers); index++)
        catch_up_table(exporter, &table_writers[index]);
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
