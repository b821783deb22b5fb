#include "src/store/table_writer.h"

#include "src/profile/bounds.h"
#include "src/store/format.h"
#include "src/store/schema.h"

/* A chunk closes at either of these, which leaves one more row room within the format's limits. */
#define CHUNK_ROWS (PT_MAX_TABLE_ROWS / 2)
#define CHUNK_TEXT_BYTES (PT_MAX_CHUNK_BYTES / 8)

void pt_table_writer_init(struct pt_table_writer *writer, const struct pt_profile *profile,
                          pt_chunk_fn *deliver, void *user)
{
    *writer = (struct pt_table_writer){
        profile, deliver, user, .chunk = pt_chunk_create(),
        .files = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL)};
    for (enum pt_table table = 0; table < PT_TABLES; table++)
        writer->ids[table] = g_array_new(false, true, sizeof(uint32_t));
}

void pt_table_writer_deinit(struct pt_table_writer *writer)
{
    pt_chunk_destroy(writer->chunk);
    g_hash_table_unref(writer->files);
    for (enum pt_table table = 0; table < PT_TABLES; table++)
        g_array_unref(writer->ids[table]);
}

void pt_table_writer_close_chunk(struct pt_table_writer *writer)
{
    writer->chunk->message->start = MAX(pt_profile_start(writer->profile), writer->from);
    writer->deliver(writer->user, writer->chunk);
    writer->chunk = pt_chunk_create();
    writer->chunks++;
}

void pt_table_writer_close_if_full(struct pt_table_writer *writer)
{
    if (writer->chunk->rows >= CHUNK_ROWS || writer->chunk->text_bytes >= CHUNK_TEXT_BYTES)
        pt_table_writer_close_chunk(writer);
}

static uint32_t give_id(struct pt_table_writer *writer, enum pt_table table, uint32_t id)
{
    GArray *ids = writer->ids[table];

    if (id >= ids->len)
        g_array_set_size(ids, pt_profile_count(writer->profile, table));
    return (g_array_index(ids, uint32_t, id) = ++writer->written[table]) - 1;
}

static uint32_t file_cell(struct pt_table_writer *writer, const char *path)
{
    if (!*path)
        return 0;

    uint32_t cell = GPOINTER_TO_UINT(g_hash_table_lookup(writer->files, path));

    if (!cell) {
        Proftop__Files *table = writer->chunk->message->files;
        size_t row = pt_chunk_add_row(writer->chunk, &table->base);

        table->path[row] = pt_chunk_text(writer->chunk, path, PT_MAX_PATH_BYTES);
        cell = ++writer->file_count;
        g_hash_table_insert(writer->files, g_strdup(path), GUINT_TO_POINTER(cell));
    }
    return cell;
}

static void add_frame(struct pt_table_writer *writer, const struct pt_frame *frame)
{
    Proftop__Frames *table = writer->chunk->message->frames;
    size_t row = pt_chunk_add_row(writer->chunk, &table->base);

    table->function[row] = pt_table_writer_find(writer, PT_TABLE_FUNCTIONS, frame->function);
    table->file[row] = file_cell(writer, frame->file);
    table->line[row] = frame->line;
}

static void add_name(struct pt_table_writer *writer, uint32_t own,
                     const struct pt_location *location)
{
    Proftop__Names *table = writer->chunk->message->names;
    size_t row = pt_chunk_add_row(writer->chunk, &table->base);

    table->location[row] = own;
    table->frame_count[row] = MIN(location->frame_count, PT_MAX_INLINE_DEPTH);
    for (size_t index = 0; index < table->frame_count[row]; index++)
        add_frame(writer, &location->frames[index]);
}

/* Its parent has been written. */
static uint32_t add_context(struct pt_table_writer *writer, uint32_t id)
{
    const struct pt_context *context = pt_profile_context(writer->profile, id);
    uint32_t location = pt_table_writer_need(writer, PT_TABLE_LOCATIONS, context->location);
    uint32_t own = give_id(writer, PT_TABLE_CONTEXTS, id);
    Proftop__Contexts *table = writer->chunk->message->contexts;
    size_t row = pt_chunk_add_row(writer->chunk, &table->base);

    table->parent_distance[row] =
        own - pt_table_writer_find(writer, PT_TABLE_CONTEXTS, context->parent);
    table->location[row] = location;
    pt_table_writer_close_if_full(writer);
    return own;
}

static bool lacks_parent(const struct pt_table_writer *writer, uint32_t context)
{
    uint32_t parent = pt_profile_context(writer->profile, context)->parent;

    return context && pt_table_writer_find(writer, PT_TABLE_CONTEXTS, parent) == PT_NONE;
}

/* A stack may be too deep for recursion. */
static void add_callers(struct pt_table_writer *writer, uint32_t context)
{
    g_autoptr(GArray) callers = g_array_new(false, false, sizeof(uint32_t));

    while (lacks_parent(writer, context)) {
        context = pt_profile_context(writer->profile, context)->parent;
        g_array_append_val(callers, context);
    }
    for (guint i = callers->len; i-- > 0;)
        add_context(writer, g_array_index(callers, uint32_t, i));
}

/* The row, with the file's ids in it. */
static union pt_table_row translate(struct pt_table_writer *writer, enum pt_table table,
                                    uint32_t id)
{
    const void *given = pt_profile_row(writer->profile, table, id);
    union pt_table_row row = {0};

    for (const struct pt_schema_column *column = pt_schema[table].columns; column->cells;
         column++) {
        static const size_t sizes[] = {[PT_CELL_TEXT] = sizeof(char *),
                                       [PT_CELL_BOOL] = 1,
                                       [PT_CELL_8] = 1,
                                       [PT_CELL_32] = 4,
                                       [PT_CELL_64] = 8};
        uint32_t *field = memcpy(G_STRUCT_MEMBER_P(&row, column->field),
                                 G_STRUCT_MEMBER_P(given, column->field), sizes[column->type]);

        if (column->what && !column->limit && (*field || !column->optional))
            *field = pt_table_writer_need(writer, column->table, *field - column->optional) +
                     column->optional;
    }
    return row;
}

uint32_t pt_table_writer_put(struct pt_table_writer *writer, enum pt_table table, uint32_t id)
{
    if (table == PT_TABLE_CONTEXTS) {
        if (lacks_parent(writer, id))
            add_callers(writer, id);
        return add_context(writer, id);
    }

    const struct pt_location *location =
        table == PT_TABLE_LOCATIONS ? pt_profile_location(writer->profile, id) : NULL;
    for (uint32_t i = 0; location && i < location->frame_count; i++)
        pt_table_writer_need(writer, PT_TABLE_FUNCTIONS, location->frames[i].function);

    union pt_table_row row = translate(writer, table, id);
    uint32_t own = pt_table_writer_find(writer, table, id);
    bool is_new = own == PT_NONE;

    if (is_new)
        own = give_id(writer, table, id);
    if (is_new || !location)
        pt_schema_write(writer->chunk, table, own, &row);
    if (location && location->frame_count)
        add_name(writer, own, location);
    pt_table_writer_close_if_full(writer);
    return own;
}

/* Adds the file's ids to *left, unless that is NULL. */
static void forget_spare_rows(struct pt_table_writer *writer, enum pt_table table, GArray **left)
{
    const GArray *spare = pt_profile_spare_ids(writer->profile, table);

    for (guint i = 0; i < spare->len; i++) {
        uint32_t id = g_array_index(spare, uint32_t, i);
        uint32_t own = pt_table_writer_find(writer, table, id);

        if (own == PT_NONE)
            continue;
        g_array_index(writer->ids[table], uint32_t, id) = 0;
        if (left)
            *left = g_array_append_val(*left ?: g_array_new(false, false, sizeof(own)), own);
    }
}

void pt_table_writer_forget(struct pt_table_writer *writer, uint32_t renumbered)
{
    forget_spare_rows(writer, PT_TABLE_PROCESSES, NULL);
    forget_spare_rows(writer, PT_TABLE_THREADS, NULL);
    forget_spare_rows(writer, PT_TABLE_FUNCTIONS, &writer->chunk->left_functions);
    forget_spare_rows(writer, PT_TABLE_LOCATIONS, &writer->chunk->left_locations);
    g_array_set_size(writer->ids[PT_TABLE_CODE], 0);
    if (renumbered & 1 << PT_TABLE_ACCESSES)
        g_array_set_size(writer->ids[PT_TABLE_ACCESSES], 0);
    if (renumbered & 1 << PT_TABLE_CONTEXTS) {
        g_array_set_size(writer->ids[PT_TABLE_CONTEXTS], PT_CONTEXT_TRUNCATED + 1);
        g_hash_table_remove_all(writer->files);
        writer->chunk->leaves_contexts = true;
    }
}
