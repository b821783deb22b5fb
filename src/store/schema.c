#include "src/store/schema.h"

#include "src/store/format.h"

#define IN_CHUNK(name) offsetof(Proftop__Chunk, name)
#define IDS(message) offsetof(Proftop__##message, id)
/* clang-format off */
#define COLUMN(message, name, member) \
    offsetof(Proftop__##message, name), offsetof(union pt_table_row, member), \
    .type = _Generic(((union pt_table_row *)0)->member, const char *: PT_CELL_TEXT, \
        bool: PT_CELL_BOOL, uint8_t: PT_CELL_8, uint32_t: PT_CELL_32, uint64_t: PT_CELL_64)

const struct pt_schema_table pt_schema[PT_TABLES] = {
    [PT_TABLE_METRICS] = {IN_CHUNK(metrics), IDS(Metrics), .columns = {
        {COLUMN(Metrics, name, metric.name)},
        {COLUMN(Metrics, formula, metric.formula)},
        {COLUMN(Metrics, kind, metric.kind), "a metric's kind", .limit = PT_METRIC_KINDS},
        {COLUMN(Metrics, unit, metric.unit), "a metric's unit", .limit = PT_UNITS},
        {COLUMN(Metrics, frequency, metric.frequency)},
        {COLUMN(Metrics, period, metric.period)},
        {COLUMN(Metrics, precise, metric.precise)},
        {COLUMN(Metrics, dropped, metric.dropped)},
        {COLUMN(Metrics, since, metric.since)},
        {COLUMN(Metrics, until, metric.until)},
        {COLUMN(Metrics, counted, metric.counted)},
        {COLUMN(Metrics, silent, metric.silent)},
        {COLUMN(Metrics, spread, metric.spread)}}},
    [PT_TABLE_PROCESSES] = {IN_CHUNK(processes), IDS(Processes), .columns = {
        {COLUMN(Processes, pid, process.pid), "a pid", .limit = PT_LIMIT_32},
        {COLUMN(Processes, rank, process.rank), "a rank", .limit = PT_LIMIT_32, .bias = 1},
        {COLUMN(Processes, name, process.name)},
        {COLUMN(Processes, host, process.host)},
        {COLUMN(Processes, command, process.command)}}},
    [PT_TABLE_THREADS] = {IN_CHUNK(threads), IDS(Threads), .columns = {
        {COLUMN(Threads, process, thread.process), "a process", .table = PT_TABLE_PROCESSES},
        {COLUMN(Threads, tid, thread.tid), "a tid", .limit = PT_LIMIT_32},
        {COLUMN(Threads, name, thread.name)},
        {COLUMN(Threads, state, thread.state)}}},
    [PT_TABLE_IMAGES] = {IN_CHUNK(images), .columns = {
        {COLUMN(Images, kind, image.kind), "an image's kind", .limit = PT_MODULE_LOGICAL + 1},
        {COLUMN(Images, name, image.name)},
        {COLUMN(Images, path, image.path)},
        {COLUMN(Images, build_id, image.build_id)},
        {COLUMN(Images, code_hash, image.fingerprint.code)},
        {COLUMN(Images, names_hash, image.fingerprint.names)}}},
    [PT_TABLE_FUNCTIONS] = {IN_CHUNK(functions), .columns = {
        {COLUMN(Functions, image, function.image), "a function's image", .table = PT_TABLE_IMAGES},
        {COLUMN(Functions, flags, function.flags)},
        {COLUMN(Functions, name, function.name)},
        {COLUMN(Functions, signature, function.signature)},
        {COLUMN(Functions, twin, function.twin)}}},
    [PT_TABLE_LOCATIONS] = {IN_CHUNK(locations), .columns = {
        {COLUMN(Locations, image, location.image), "a location's image", .table = PT_TABLE_IMAGES},
        {COLUMN(Locations, address, location.address)},
        {COLUMN(Locations, era, location.era), "a location's era", .limit = PT_LIMIT_32}}},
    [PT_TABLE_DATA] = {IN_CHUNK(data), .columns = {
        {COLUMN(Data, name, datum.name)},
        {COLUMN(Data, place, datum.place)}}},
    [PT_TABLE_NOTES] = {IN_CHUNK(notes), .columns = {
        {COLUMN(Notes, level, note.level)},
        {COLUMN(Notes, text, note.text)},
        {COLUMN(Notes, remedy, note.remedy)}}},
    [PT_TABLE_FACTS] = {IN_CHUNK(facts), .columns = {
        {COLUMN(Facts, key, fact.key)},
        {COLUMN(Facts, value, fact.value)}}},
    [PT_TABLE_CODE] = {IN_CHUNK(code), .columns = {
        {COLUMN(Code, location, code.location), "a code location", .table = PT_TABLE_LOCATIONS},
        {COLUMN(Code, machine, code.machine)},
        {COLUMN(Code, entry, code.entry)},
        {COLUMN(Code, bytes, code.bytes)},
        {COLUMN(Code, read_later, code.read_later)}}},
    [PT_TABLE_FIELDS] = {IN_CHUNK(fields), IDS(Fields), .columns = {
        {COLUMN(Fields, name, field.name)},
        {COLUMN(Fields, element, field.element)},
        {COLUMN(Fields, offset, field.offset)}}},
    [PT_TABLE_ACCESSES] = {IN_CHUNK(accesses), .columns = {
        {COLUMN(Accesses, line, access.line)},
        {COLUMN(Accesses, offset, access.offset), "an access's offset", .limit = PT_CACHE_LINE},
        {COLUMN(Accesses, size, access.size), "an access's size", .limit = 256},
        {COLUMN(Accesses, level, access.level), "an access's level", .limit = 256},
        {COLUMN(Accesses, write, access.write)},
        {COLUMN(Accesses, estimated, access.estimated)},
        {COLUMN(Accesses, shared, access.shared)},
        {COLUMN(Accesses, position, access.position)},
        {COLUMN(Accesses, field, access.field), "a field", .table = PT_TABLE_FIELDS,
         .optional = true},
        {COLUMN(Accesses, modified_elsewhere, access.modified_elsewhere)},
        {COLUMN(Accesses, remote, access.remote)}}},
};
/* clang-format on */

void pt_schema_write(struct pt_chunk *chunk, enum pt_table table, uint32_t id,
                     const union pt_table_row *fields)
{
    ProtobufCMessage *message = PT_SCHEMA_MESSAGE(chunk->message, table);
    size_t row = pt_chunk_add_row(chunk, message);

    if (pt_schema[table].ids)
        PT_SCHEMA_CELLS(message, pt_schema[table].ids)[row] = id;
    for (const struct pt_schema_column *column = pt_schema[table].columns; column->cells;
         column++) {
        const void *field = G_STRUCT_MEMBER_P(fields, column->field);
        uint64_t *cell = &PT_SCHEMA_CELLS(message, column->cells)[row];

        if (column->type == PT_CELL_TEXT)
            *(char **)cell = pt_chunk_text(chunk, *(const char *const *)field, PT_MAX_TEXT_BYTES);
        else if (column->type == PT_CELL_32)
            *cell = (uint32_t)(*(const uint32_t *)field + column->bias);
        else
            *cell = column->type == PT_CELL_64 ? *(const uint64_t *)field : *(const uint8_t *)field;
    }
}

union pt_table_row pt_schema_read(const Proftop__Chunk *chunk, enum pt_table table, size_t row,
                                  GArray *const ids[PT_TABLES])
{
    const ProtobufCMessage *message = PT_SCHEMA_MESSAGE(chunk, table);
    union pt_table_row fields = {0};

    for (const struct pt_schema_column *column = pt_schema[table].columns; column->cells;
         column++) {
        void *field = G_STRUCT_MEMBER_P(&fields, column->field);
        const uint64_t *cell = &PT_SCHEMA_CELLS(message, column->cells)[row];

        if (ids && column->optional)
            *(uint32_t *)field =
                *cell ? g_array_index(ids[column->table], uint32_t, *cell - 1) + 1 : 0;
        else if (ids && column->what && !column->limit)
            *(uint32_t *)field = g_array_index(ids[column->table], uint32_t, *cell);
        else if (column->type == PT_CELL_32)
            *(uint32_t *)field = *cell - column->bias;
        else if (column->type == PT_CELL_TEXT || column->type == PT_CELL_64)
            memcpy(field, cell, sizeof(*cell));
        else
            *(uint8_t *)field = column->type == PT_CELL_BOOL ? *cell != 0 : *cell;
    }
    return fields;
}
