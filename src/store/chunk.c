/* Works from the schema's descriptors, so a new table or column needs nothing here. */
#include "src/store/chunk.h"

#include "src/store/format.h"

#define FIRST_CAPACITY 16
#define MAX_UNPACKED_BYTES (128 << 20)
#define BLOCK_OVERHEAD 32

G_STATIC_ASSERT(sizeof(char *) == sizeof(uint64_t)); /* every cell has this size */

struct chunk_column {
    ProtobufCType type;
    size_t *count;
    void **cells;
};

static void *allocate(struct pt_chunk *chunk, size_t size)
{
    void *block = g_malloc(MAX(size, 1));

    g_ptr_array_add(chunk->blocks, block);
    chunk->bytes += size + BLOCK_OVERHEAD;
    return block;
}

/* A table's field 0 is its number of rows, and the others are its columns. */
uint64_t pt_chunk_rows(const ProtobufCMessage *table)
{
    return G_STRUCT_MEMBER(uint64_t, table, table->descriptor->fields[0].offset);
}

static struct chunk_column column_of(ProtobufCMessage *table, unsigned field_index)
{
    const ProtobufCFieldDescriptor *field = &table->descriptor->fields[field_index];

    return (struct chunk_column){field->type, G_STRUCT_MEMBER_P(table, field->quantifier_offset),
                                 G_STRUCT_MEMBER_P(table, field->offset)};
}

static unsigned optional_field(size_t column)
{
    return proftop__log__descriptor.n_fields - PT_OPTIONAL_COLUMNS + column;
}

/* An optional column gets cells only once it has something to hold. */
static bool is_left_out(ProtobufCMessage *table, unsigned field)
{
    return table->descriptor == &proftop__log__descriptor && field >= optional_field(0) &&
           !*column_of(table, field).cells;
}

/* Where the chunk points to a table; NULL for a field of another kind. */
static ProtobufCMessage **table_slot(struct pt_chunk *chunk, unsigned field_index)
{
    const ProtobufCFieldDescriptor *field = &proftop__chunk__descriptor.fields[field_index];

    if (field->type != PROTOBUF_C_TYPE_MESSAGE)
        return NULL;
    return G_STRUCT_MEMBER_P(chunk->message, field->offset);
}

static void *create_message(struct pt_chunk *chunk, const ProtobufCMessageDescriptor *descriptor)
{
    void *message = allocate(chunk, descriptor->sizeof_message);

    protobuf_c_message_init(descriptor, message);
    return message;
}

static void create_absent_tables(struct pt_chunk *chunk)
{
    for (unsigned field = 0; field < proftop__chunk__descriptor.n_fields; field++) {
        ProtobufCMessage **slot = table_slot(chunk, field);

        if (slot && !*slot)
            *slot = create_message(chunk, proftop__chunk__descriptor.fields[field].descriptor);
    }
}

static struct pt_chunk *create_bare(void)
{
    struct pt_chunk *chunk = g_new0(struct pt_chunk, 1);

    chunk->blocks = g_ptr_array_new_with_free_func(g_free);
    return chunk;
}

struct pt_chunk *pt_chunk_create(void)
{
    struct pt_chunk *chunk = create_bare();

    chunk->message = create_message(chunk, &proftop__chunk__descriptor);
    create_absent_tables(chunk);
    return chunk;
}

void pt_chunk_destroy(struct pt_chunk *chunk)
{
    if (!chunk)
        return;
    g_clear_pointer(&chunk->left_locations, g_array_unref);
    g_clear_pointer(&chunk->left_functions, g_array_unref);
    g_ptr_array_unref(chunk->blocks);
    g_free(chunk);
}

/* The cells of a column that has @rows rows. */
static size_t capacity_for(size_t rows)
{
    return MAX((size_t)1 << g_bit_storage(rows - 1), FIRST_CAPACITY);
}

static void grow(struct pt_chunk *chunk, ProtobufCMessage *table, size_t rows)
{
    size_t size = capacity_for(rows + 1) * sizeof(uint64_t), used = rows * sizeof(uint64_t);

    for (unsigned field = 1; field < table->descriptor->n_fields; field++) {
        if (is_left_out(table, field))
            continue;

        void **cells = column_of(table, field).cells;
        void *longer = allocate(chunk, size);
        *cells = rows ? memcpy(longer, *cells, used) : longer;
    }
}

size_t pt_chunk_add_row(struct pt_chunk *chunk, ProtobufCMessage *table)
{
    size_t row = G_STRUCT_MEMBER(uint64_t, table, table->descriptor->fields[0].offset)++;

    if (row == 0 || (row >= FIRST_CAPACITY && (row & (row - 1)) == 0))
        grow(chunk, table, row);
    chunk->rows++;
    return row;
}

const uint64_t *pt_chunk_optional(const Proftop__Log *table, size_t column)
{
    return *column_of((ProtobufCMessage *)table, optional_field(column)).cells;
}

void pt_chunk_set_optional(struct pt_chunk *chunk, Proftop__Log *table, size_t column,
                           uint64_t value)
{
    uint64_t **cells = (uint64_t **)column_of(&table->base, optional_field(column)).cells;
    size_t size = capacity_for(table->rows) * sizeof(uint64_t);

    if (value && !*cells)
        *cells = memset(allocate(chunk, size), 0, size);
    if (*cells)
        (*cells)[table->rows - 1] = value;
}

char *pt_chunk_text(struct pt_chunk *chunk, const char *text, size_t limit)
{
    static const char cut_mark[] = "...";
    size_t length = strnlen(text, limit + 1);

    chunk->text_bytes += MIN(length, limit);
    if (length <= limit)
        return length ? memcpy(allocate(chunk, length + 1), text, length + 1) : "";

    size_t kept = g_utf8_find_prev_char(text, text + limit - strlen(cut_mark) + 1) - text;
    char *copy = allocate(chunk, kept + sizeof(cut_mark));

    memcpy(mempcpy(copy, text, kept), cut_mark, sizeof(cut_mark));
    return copy;
}

static bool is_blank(struct chunk_column column, size_t rows)
{
    char *const *texts = *column.cells;
    const uint64_t *numbers = *column.cells;

    for (size_t row = 0; row < rows; row++) {
        if (column.type == PROTOBUF_C_TYPE_STRING ? *texts[row] != '\0' : numbers[row] != 0)
            return false;
    }
    return true;
}

static void encode_table(ProtobufCMessage *table)
{
    size_t rows = pt_chunk_rows(table);

    for (unsigned field = 1; field < table->descriptor->n_fields; field++) {
        struct chunk_column column = column_of(table, field);
        uint64_t *numbers = *column.cells;

        if (!numbers)
            continue;
        *column.count = is_blank(column, rows) ? 0 : rows;
        for (size_t row = *column.count; column.type == PROTOBUF_C_TYPE_SINT64 && row > 1; row--)
            numbers[row - 1] -= numbers[row - 2];
    }
}

GBytes *pt_chunk_pack(struct pt_chunk *chunk)
{
    Proftop__Recording recording = PROFTOP__RECORDING__INIT;

    for (unsigned field = 0; field < proftop__chunk__descriptor.n_fields; field++) {
        ProtobufCMessage **slot = table_slot(chunk, field);

        if (slot && pt_chunk_rows(*slot))
            encode_table(*slot);
        else if (slot)
            *slot = NULL;
    }
    recording.n_chunk = 1;
    recording.chunk = &chunk->message;

    uint8_t *content = g_malloc(proftop__recording__get_packed_size(&recording));
    size_t size = proftop__recording__pack(&recording, content);

    return g_bytes_new_take(content, size);
}

static void fill_blank(struct pt_chunk *chunk, struct chunk_column column, size_t rows)
{
    void *cells = allocate(chunk, rows * sizeof(uint64_t));

    memset(cells, 0, rows * sizeof(uint64_t));
    for (size_t row = 0; column.type == PROTOBUF_C_TYPE_STRING && row < rows; row++)
        ((const char **)cells)[row] = "";
    *column.cells = cells;
}

static struct pt_error *decode_column(struct chunk_column column, size_t rows)
{
    char *const *texts = *column.cells;
    uint64_t *numbers = *column.cells;

    if (*column.count != rows)
        return pt_error_create("a column has %zu cells for %zu rows", *column.count, rows);
    for (size_t row = 1; column.type == PROTOBUF_C_TYPE_SINT64 && row < rows; row++)
        numbers[row] += numbers[row - 1];
    for (size_t row = 0; column.type == PROTOBUF_C_TYPE_STRING && row < rows; row++) {
        if (strlen(texts[row]) > PT_MAX_TEXT_BYTES)
            return pt_error_create("a text is past the limit of %d bytes", PT_MAX_TEXT_BYTES);
    }
    return NULL;
}

static struct pt_error *decode_table(struct pt_chunk *chunk, ProtobufCMessage *table)
{
    uint64_t rows = pt_chunk_rows(table);
    struct pt_error *error = NULL;

    if (rows > PT_MAX_TABLE_ROWS)
        return pt_error_create("a table is past the limit of %d rows a chunk", PT_MAX_TABLE_ROWS);
    chunk->rows += rows;
    for (unsigned field = 1; field < table->descriptor->n_fields && !error; field++) {
        struct chunk_column column = column_of(table, field);

        if (*column.count)
            error = decode_column(column, rows);
        else if (rows && !is_left_out(table, field))
            fill_blank(chunk, column, rows);
    }
    return error;
}

/* Two bytes of protobuf can ask for a hundred of memory, so the decoder gets a budget. */
static void *allocate_within_budget(void *user, size_t size)
{
    struct pt_chunk *chunk = user;

    if (size > MAX_UNPACKED_BYTES || chunk->bytes + size > MAX_UNPACKED_BYTES)
        return NULL;
    return allocate(chunk, size);
}

static void free_with_chunk(void *user, void *block)
{
}

struct pt_error *pt_chunk_unpack(const uint8_t *content, size_t size, size_t stored_bytes,
                                 struct pt_chunk **ret)
{
    g_autoptr(pt_chunk) chunk = create_bare();
    ProtobufCAllocator allocator = {allocate_within_budget, free_with_chunk, chunk};
    Proftop__Recording *recording = proftop__recording__unpack(&allocator, size, content);

    if (!recording || recording->n_chunk != 1)
        return pt_error_create("a frame does not hold one well-formed chunk");
    chunk->message = recording->chunk[0];
    create_absent_tables(chunk);
    for (unsigned field = 0; field < proftop__chunk__descriptor.n_fields; field++) {
        ProtobufCMessage **slot = table_slot(chunk, field);
        struct pt_error *error = slot ? decode_table(chunk, *slot) : NULL;

        if (error)
            return error;
    }
    if (stored_bytes < pt_least_stored_bytes(size, chunk->rows))
        return pt_error_create("a chunk expands past the limit for its size");
    *ret = g_steal_pointer(&chunk);
    return NULL;
}
