#include "src/store/validator.h"

#include "src/base/clock.h"
#include "src/store/format.h"
#include "src/store/schema.h"

G_STATIC_ASSERT(PT_READINGS <= PT_MAX_READING_KINDS && PT_MAX_METRICS <= PT_MAX_READING_KINDS);

struct location_use {
    uint32_t contexts;
    uint32_t inlined; /* frames, by its latest name */
};

struct pt_validator {
    struct pt_profile *trial; /* takes the file's metrics and the keys of its facts */
    uint64_t counts[PT_TABLES];
    uint64_t files;
    GArray *depths;                                 /* of each context */
    GArray *uses;                                   /* of each location */
    uint64_t inlined;                               /* frames, in all contexts together */
    uint64_t totals[PT_LOGS][PT_MAX_READING_KINDS]; /* by metric, or by kind of reading */
    struct pt_error *error;                         /* the first */
};

struct pt_validator *pt_validator_create(void)
{
    struct pt_validator *validator = g_new0(struct pt_validator, 1);

    validator->trial = pt_profile_create();
    validator->depths = g_array_new(false, false, sizeof(uint32_t));
    validator->uses = g_array_new(false, true, sizeof(struct location_use));
    return validator;
}

void pt_validator_destroy(struct pt_validator *validator)
{
    pt_profile_destroy(validator->trial);
    g_array_unref(validator->depths);
    g_array_unref(validator->uses);
    g_free(validator);
}

/* Returns whether all is still well. */
static inline bool require(struct pt_validator *validator, bool holds, const char *what)
{
    if (!holds && !validator->error)
        validator->error = pt_error_create("%s is out of range or past its limit", what);
    return !validator->error;
}

/* @column has 64-bit cells, signed or not. */
static void require_below(struct pt_validator *validator, const void *column, size_t rows,
                          uint64_t limit, const char *what)
{
    bool holds = true;

    for (size_t row = 0; row < rows; row++)
        holds &= ((const uint64_t *)column)[row] < limit;
    require(validator, holds, what);
}

static void count_rows(struct pt_validator *validator, uint64_t *count, uint64_t rows)
{
    *count += rows;
    require(validator, *count <= PT_MAX_FILE_ROWS, "a table's length");
}

static void check_table(struct pt_validator *validator, const Proftop__Chunk *chunk,
                        enum pt_table table)
{
    const ProtobufCMessage *message = PT_SCHEMA_MESSAGE(chunk, table);
    uint64_t rows = pt_chunk_rows(message), *count = &validator->counts[table];

    count_rows(validator, count, pt_schema[table].ids ? 0 : rows);
    for (size_t row = 0; pt_schema[table].ids && row < rows; row++) {
        uint64_t id = PT_SCHEMA_CELLS(message, pt_schema[table].ids)[row];

        require(validator, id <= *count, "a metric's, process's, thread's or field's id");
        count_rows(validator, count, id == *count);
    }
    for (const struct pt_schema_column *column = pt_schema[table].columns; column->cells;
         column++) {
        if (column->what)
            require_below(validator, PT_SCHEMA_CELLS(message, column->cells), rows,
                          column->limit ?: validator->counts[column->table] + column->optional,
                          column->what);
    }
}

static void check_metrics(struct pt_validator *validator, const Proftop__Chunk *chunk)
{
    for (size_t row = 0; row < chunk->metrics->rows && !validator->error; row++) {
        struct pt_metric metric = pt_schema_read(chunk, PT_TABLE_METRICS, row, NULL).metric;
        uint32_t id = 0;

        validator->error = pt_profile_put_metric(validator->trial, &metric, &id);
        require(validator, id == chunk->metrics->id[row], "a metric's id");
    }
}

static void check_names(struct pt_validator *validator, const Proftop__Files *files,
                        const Proftop__Names *names, const Proftop__Frames *frames)
{
    uint64_t frames_named = 0;

    count_rows(validator, &validator->files, files->rows);
    for (size_t row = 0; row < files->rows; row++)
        require(validator, strlen(files->path[row]) <= PT_MAX_PATH_BYTES, "a path's length");
    require_below(validator, names->location, names->rows, validator->counts[PT_TABLE_LOCATIONS],
                  "a name's location");
    for (size_t row = 0; row < names->rows; row++) {
        require(validator, names->frame_count[row] - 1 < PT_MAX_INLINE_DEPTH, "an inlining depth");
        frames_named += names->frame_count[row];
    }
    require(validator, frames_named == frames->rows, "the number of frames");
    require_below(validator, frames->function, frames->rows, validator->counts[PT_TABLE_FUNCTIONS],
                  "a frame's function");
    require_below(validator, frames->file, frames->rows, validator->files + 1, "a frame's file");
    require_below(validator, frames->line, frames->rows, PT_LIMIT_32, "a frame's line");
}

static void check_contexts(struct pt_validator *validator, const Proftop__Contexts *table)
{
    GArray *depths = validator->depths;

    count_rows(validator, &validator->counts[PT_TABLE_CONTEXTS], table->rows);
    require_below(validator, table->location, table->rows, validator->counts[PT_TABLE_LOCATIONS],
                  "a context's location");
    for (size_t row = 0; row < table->rows; row++) {
        uint32_t id = depths->len;
        uint64_t distance = table->parent_distance[row];

        if (!require(validator, distance <= id && (distance || !id), "a context's parent"))
            return;

        uint32_t depth = id ? g_array_index(depths, uint32_t, id - distance) + 1 : 0;

        require(validator, depth <= PT_MAX_STACK_DEPTH, "a stack's depth");
        g_array_append_val(depths, depth);
    }
}

/* A name may come before or after the contexts that it lengthens. */
static void check_inlining(struct pt_validator *validator, const Proftop__Names *names,
                           const Proftop__Contexts *contexts)
{
    if (validator->error)
        return;
    g_array_set_size(validator->uses, validator->counts[PT_TABLE_LOCATIONS]);

    struct location_use *uses = (struct location_use *)validator->uses->data;
    for (size_t row = 0; row < names->rows; row++) {
        struct location_use *use = &uses[names->location[row]];

        validator->inlined -= (uint64_t)use->contexts * use->inlined;
        use->inlined = names->frame_count[row] - 1;
        validator->inlined += (uint64_t)use->contexts * use->inlined;
    }
    for (size_t row = 0; row < contexts->rows; row++) {
        uses[contexts->location[row]].contexts++;
        validator->inlined += uses[contexts->location[row]].inlined;
    }
    require(validator, validator->inlined <= pt_most_inlined_frames(validator->depths->len),
            "the number of inlined frames");
}

static void check_remarks(struct pt_validator *validator, const Proftop__Facts *facts)
{
    require(validator, validator->counts[PT_TABLE_NOTES] <= PT_MAX_NOTES, "the number of notes");
    for (size_t row = 0; row < facts->rows; row++)
        pt_profile_put_fact(validator->trial, facts->key[row], "");
    require(validator, pt_profile_count(validator->trial, PT_TABLE_FACTS) <= PT_MAX_FACTS,
            "the number of facts");
}

static void check_optional(struct pt_validator *validator, enum pt_log log,
                           const Proftop__Log *table)
{
    for (size_t column = 0; column < PT_OPTIONAL_COLUMNS; column++) {
        const struct pt_optional_column *kind = &pt_optional_columns[column];
        const uint64_t *cells = pt_chunk_optional(table, column);
        uint64_t limit =
            kind->table == PT_TABLES ? PT_LIMIT_32 : validator->counts[kind->table] + kind->bias;

        /* Readings have no stacks, so compaction does not renumber them. */
        if (log == PT_LOG_READINGS && kind->table == PT_TABLE_CONTEXTS)
            limit = 0;
        if (cells)
            require_below(validator, cells, table->rows, MAX(limit, 1), kind->what);
    }
}

static void check_log(struct pt_validator *validator, enum pt_log log, const Proftop__Log *table)
{
    const uint64_t *counts = validator->counts;
    bool readings = log == PT_LOG_READINGS;

    require_below(validator, table->time, table->rows, PT_TIME_LIMIT / PT_MICROSECOND, "a time");
    require_below(validator, table->metric, table->rows,
                  readings ? PT_MAX_READING_KINDS : counts[PT_TABLE_METRICS], "a metric");
    require_below(validator, table->thread, table->rows, counts[PT_TABLE_THREADS] + 1, "a thread");
    require_below(validator, table->count, table->rows, PT_LIMIT_32, "a count");
    check_optional(validator, log, table);
    if (!readings)
        require_below(validator, table->context, table->rows, counts[PT_TABLE_CONTEXTS],
                      "a sample's context");
    for (size_t row = 0; row < table->rows && !validator->error; row++) {
        uint64_t *total = &validator->totals[log][table->metric[row]];

        require(validator, !__builtin_add_overflow(*total, table->value[row], total), "a total");
        if (!readings)
            require(validator, table->thread[row] != 0, "a thread");
        else if (pt_reading_concerns_metric(table->metric[row]))
            require(validator, (uint64_t)table->context[row] < counts[PT_TABLE_METRICS],
                    "a reading's metric");
    }
}

struct pt_error *pt_validator_check(struct pt_validator *validator, const Proftop__Chunk *chunk)
{
    require(validator, (chunk->clock_origin | chunk->start | chunk->end) < PT_TIME_LIMIT, "a time");
    for (enum pt_table table = 0; table < PT_TABLES; table++) {
        if (pt_schema[table].message)
            check_table(validator, chunk, table);
    }
    check_metrics(validator, chunk);
    check_names(validator, chunk->files, chunk->names, chunk->frames);
    check_contexts(validator, chunk->contexts);
    check_inlining(validator, chunk->names, chunk->contexts);
    check_remarks(validator, chunk->facts);
    for (enum pt_log log = 0; log < PT_LOGS; log++)
        check_log(validator, log, pt_chunk_log(chunk, log));
    return g_steal_pointer(&validator->error);
}
