#include "src/store/importer.h"

#include "src/base/clock.h"
#include "src/store/schema.h"

/* No machine stays up for 18 years, so a later time counts from 1970. */
#define EARLIEST_DATE (UINT64_C(1) << 59)
#define FACT_SEPARATOR ", "
#define LONG_FACT 400

struct pt_importer {
    struct pt_profile *profile;
    const char *name;
    uint32_t earlier[PT_TABLES]; /* rows that the profile had before this file */
    GArray *ids[PT_TABLES];      /* the profile's id for each of the file's */
    GPtrArray *files;
    GHashTable *builds;       /* an earlier image's build_key to its id */
    struct pt_profile *facts; /* holds the file's */

    bool begun;
    bool aligned;
    int64_t shift; /* from the file's times to the profile's */
};

static inline uint32_t id_of(const struct pt_importer *importer, enum pt_table table, uint64_t id)
{
    return g_array_index(importer->ids[table], uint32_t, id);
}

/* Notes what a new row of the file has become in the profile. */
static void set_id(struct pt_importer *importer, enum pt_table table, uint64_t own, uint32_t id)
{
    if (own == importer->ids[table]->len)
        g_array_append_val(importer->ids[table], id);
}

static char *build_key(const struct pt_image *image)
{
    return g_strdup_printf("%d %s %s", image->kind, image->build_id, image->name);
}

struct pt_importer *pt_importer_create(struct pt_profile *profile, const char *name)
{
    struct pt_importer *importer = g_new(struct pt_importer, 1);

    *importer = (struct pt_importer){
        .profile = profile,
        .name = name,
        .files = g_ptr_array_new_with_free_func(g_free),
        .builds = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
        .facts = pt_profile_create(),
    };
    for (enum pt_table table = 0; table < PT_TABLES; table++) {
        importer->earlier[table] = pt_profile_count(profile, table);
        importer->ids[table] = g_array_new(false, false, sizeof(uint32_t));
    }
    for (uint32_t id = 0; id < importer->earlier[PT_TABLE_IMAGES]; id++) {
        const struct pt_image *image = pt_profile_image(profile, id);

        if (*image->build_id)
            g_hash_table_insert(importer->builds, build_key(image), GUINT_TO_POINTER(id));
    }
    return importer;
}

/* Takes ownership of @text. */
static void add_note(struct pt_importer *importer, enum pt_note_level level, char *text)
{
    pt_profile_intern_note(importer->profile, &(struct pt_note){.level = level, .text = text});
    g_free(text);
}

static inline uint64_t shifted(const struct pt_importer *importer, uint64_t time)
{
    return MAX((int64_t)(time + importer->shift), 0);
}

static void share_rate(struct pt_importer *importer, const struct pt_metric *metric,
                       struct pt_metric *shared)
{
    if (shared->frequency == metric->frequency && shared->period == metric->period)
        return;
    add_note(importer, PT_NOTE_WARNING,
             g_strdup_printf(
                 "the files sample '%s' at different rates, so their samples do not weigh alike",
                 shared->name));
    shared->frequency = shared->period = 0;
}

static struct pt_error *share_metric(struct pt_importer *importer, const struct pt_metric *metric,
                                     uint32_t id)
{
    struct pt_metric shared = *pt_profile_metric(importer->profile, id);

    if (shared.kind != metric->kind || shared.unit != metric->unit)
        return pt_error_create("its metric '%s' has another kind or unit", shared.name);
    if (strcmp(shared.formula, metric->formula) != 0)
        add_note(importer, PT_NOTE_WARNING,
                 g_strdup_printf("the files define '%s' differently; it is shown as %s",
                                 shared.name, shared.formula));
    share_rate(importer, metric, &shared);
    shared.precise &= metric->precise;
    shared.dropped |= metric->dropped;
    shared.counted &= metric->counted;
    shared.silent |= metric->silent;
    shared.spread |= metric->spread;
    shared.since = MAX(shared.since, metric->since);
    if (metric->until)
        shared.until = MIN(shared.until ?: PT_TIME_END, metric->until);
    return pt_profile_put_metric(importer->profile, &shared, NULL);
}

static struct pt_error *add_metrics(struct pt_importer *importer, const Proftop__Chunk *chunk)
{
    const Proftop__Metrics *table = chunk->metrics;

    for (size_t row = 0; row < table->rows; row++) {
        struct pt_metric metric = pt_schema_read(chunk, PT_TABLE_METRICS, row, NULL).metric;
        uint32_t id = pt_profile_find_metric(importer->profile, metric.name);

        metric.since = metric.since ? shifted(importer, metric.since) : 0;
        metric.until = metric.until ? shifted(importer, metric.until) : 0;

        g_autoptr(pt_error) error = id < importer->earlier[PT_TABLE_METRICS]
                                        ? share_metric(importer, &metric, id)
                                        : pt_profile_put_metric(importer->profile, &metric, &id);

        if (error)
            return pt_error_advise(pt_error_create("cannot add %s to the files before it: %s",
                                                   importer->name, error->cause),
                                   "open it by itself");
        if (table->id[row] == 0 && id != 0)
            add_note(importer, PT_NOTE_WARNING,
                     g_strdup_printf("the files differ in their first event: '%s' is the default "
                                     "here, and '%s' has to be chosen",
                                     pt_profile_metric(importer->profile, 0)->name, metric.name));
        set_id(importer, PT_TABLE_METRICS, table->id[row], id);
    }
    return NULL;
}

/* One build is one image, wherever each machine keeps it. */
static uint32_t intern_image(struct pt_importer *importer, const struct pt_image *image)
{
    g_autofree char *key = build_key(image);
    uint32_t id = GPOINTER_TO_UINT(g_hash_table_lookup(importer->builds, key));

    if (id && pt_images_are_one_build(image, pt_profile_image(importer->profile, id)))
        return id;
    return pt_profile_intern_image(importer->profile, image);
}

/* Whether an address means the same code in every recording. A kernel's depend on the boot. */
static bool has_lasting_addresses(const struct pt_image *image)
{
    if (image->kind == PT_MODULE_FILE || image->kind == PT_MODULE_VDSO)
        return *image->build_id;
    return image->kind == PT_MODULE_MARKER || image->kind == PT_MODULE_LOGICAL;
}

static uint32_t intern_location(struct pt_profile *profile, uint32_t image, uint64_t address,
                                uint32_t era)
{
    uint32_t fresh = pt_profile_count(profile, PT_TABLE_LOCATIONS);
    uint32_t id = pt_profile_intern_location(profile, image, address, era);

    if (era == 0 && has_lasting_addresses(pt_profile_image(profile, image)))
        return id;

    /* Other code may have had this address, so it gets an era that nothing else has. */
    for (era = fresh; id != fresh; era++)
        id = pt_profile_intern_location(profile, image, address, era);
    return id;
}

/* @id is the row to replace, or PT_NONE. Returns the row's id, if others can refer to it. */
static uint32_t put_row(struct pt_importer *importer, enum pt_table table, uint32_t id,
                        union pt_table_row *row)
{
    struct pt_profile *profile = importer->profile;

    switch (table) {
    case PT_TABLE_PROCESSES:
        return pt_profile_put_process(profile, id, &row->process);
    case PT_TABLE_THREADS:
        if (row->thread.state >= PT_THREAD_STATES)
            row->thread.state = PT_THREAD_UNKNOWN;
        return pt_profile_put_thread(profile, id, &row->thread);
    case PT_TABLE_IMAGES:
        return intern_image(importer, &row->image);
    case PT_TABLE_FUNCTIONS:
        return pt_profile_intern_function(profile, &row->function);
    case PT_TABLE_LOCATIONS:
        return intern_location(profile, row->location.image, row->location.address,
                               row->location.era);
    case PT_TABLE_DATA:
        return pt_profile_intern_datum(profile, &row->datum);
    case PT_TABLE_FIELDS:
        return pt_profile_put_field(profile, id, &row->field);
    case PT_TABLE_ACCESSES:
        return pt_profile_intern_access(profile, &row->access);
    case PT_TABLE_NOTES:
        row->note.level = MIN(row->note.level, PT_NOTE_WARNING);
        return pt_profile_intern_note(profile, &row->note);
    case PT_TABLE_FACTS:
        pt_profile_put_fact(importer->facts, row->fact.key, row->fact.value);
        return PT_NONE;
    default:
        pt_profile_add_code(profile, &row->code);
        return PT_NONE;
    }
}

static void add_table(struct pt_importer *importer, const Proftop__Chunk *chunk,
                      enum pt_table table)
{
    const ProtobufCMessage *message = PT_SCHEMA_MESSAGE(chunk, table);

    for (size_t row = 0, rows = pt_chunk_rows(message); row < rows; row++) {
        union pt_table_row fields = pt_schema_read(chunk, table, row, importer->ids);
        uint32_t known = importer->ids[table]->len;
        uint64_t own =
            pt_schema[table].ids ? PT_SCHEMA_CELLS(message, pt_schema[table].ids)[row] : known;

        set_id(
            importer, table, own,
            put_row(importer, table, own < known ? id_of(importer, table, own) : PT_NONE, &fields));
    }
}

/* A symbol beats none, inlined frames beat a bare symbol, and a line beats none. */
static uint32_t name_quality(const struct pt_profile *profile, const struct pt_frame *frames,
                             uint32_t count)
{
    if (count == 0)
        return 0;
    if (pt_profile_function(profile, frames->function)->flags & PT_FUNCTION_UNNAMED)
        return 1;
    return 2 * count + (frames->line != 0);
}

static void name_location(struct pt_importer *importer, uint32_t id, const struct pt_frame *frames,
                          uint32_t count)
{
    struct pt_profile *profile = importer->profile;
    const struct pt_location *known = pt_profile_location(profile, id);

    if (id <= PT_LOCATION_TRUNCATED)
        return;
    if (id >= importer->earlier[PT_TABLE_LOCATIONS] ||
        name_quality(profile, frames, count) >
            name_quality(profile, known->frames, known->frame_count))
        pt_profile_name_location(profile, id, frames, count);
}

static void add_names(struct pt_importer *importer, const Proftop__Files *files,
                      const Proftop__Names *names, const Proftop__Frames *table)
{
    g_autofree struct pt_frame *frames = g_new(struct pt_frame, table->rows + 1);

    for (size_t row = 0; row < files->rows; row++)
        g_ptr_array_add(importer->files, g_strdup(files->path[row]));
    for (size_t row = 0, first = 0; row < names->rows; first += names->frame_count[row++]) {
        for (size_t index = first; index < first + names->frame_count[row]; index++)
            frames[index] = (struct pt_frame){
                id_of(importer, PT_TABLE_FUNCTIONS, table->function[index]), table->line[index],
                table->file[index] ? importer->files->pdata[table->file[index] - 1] : ""};
        name_location(importer, id_of(importer, PT_TABLE_LOCATIONS, names->location[row]),
                      frames + first, names->frame_count[row]);
    }
}

static void add_contexts(struct pt_importer *importer, const Proftop__Contexts *table)
{
    for (size_t row = 0; row < table->rows; row++) {
        uint32_t own = importer->ids[PT_TABLE_CONTEXTS]->len;
        uint32_t id = PT_CONTEXT_ROOT;

        if (own != PT_CONTEXT_ROOT)
            id = pt_profile_intern_context(
                importer->profile,
                id_of(importer, PT_TABLE_CONTEXTS, own - table->parent_distance[row]),
                id_of(importer, PT_TABLE_LOCATIONS, table->location[row]));
        set_id(importer, PT_TABLE_CONTEXTS, own, id);
    }
}

/* Dated times need nothing more. Without a date on both sides, the file starts with the others. */
static void align(struct pt_importer *importer, uint64_t start)
{
    uint64_t others = pt_profile_start(importer->profile);

    importer->aligned = true;
    if (others == 0 || MIN(others, start + importer->shift) >= EARLIEST_DATE)
        return;
    importer->shift = (int64_t)(others - start);
    add_note(importer, PT_NOTE_INFO,
             g_strdup_printf("%s shares no clock with the files before it, and is shown as if it "
                             "started with them",
                             importer->name));
}

static void add_times(struct pt_importer *importer, const Proftop__Chunk *chunk)
{
    if (!importer->begun)
        importer->shift = chunk->clock_origin;
    importer->begun = true;
    if (chunk->start && !importer->aligned)
        align(importer, chunk->start);
    if (chunk->start)
        pt_profile_observe(importer->profile, shifted(importer, chunk->start));
    if (chunk->end)
        pt_profile_observe(importer->profile, shifted(importer, chunk->end));
}

/* False for a kind of reading that a later prof-top has added. */
static bool translate_reading(const struct pt_importer *importer, struct pt_sample *reading)
{
    if (pt_reading_concerns_metric(reading->metric))
        reading->context = id_of(importer, PT_TABLE_METRICS, reading->context);
    if (reading->metric == PT_READING_STATE && reading->context >= PT_THREAD_STATES)
        reading->context = PT_THREAD_UNKNOWN;
    return reading->metric < PT_READINGS;
}

/* Fills @count rows from the table's row @first on, a column at a time. So absent columns cost
 * nothing, and the look-ups of contexts wait for memory side by side and not one by one. */
static void read_rows(const struct pt_importer *importer, enum pt_log log,
                      const Proftop__Log *table, size_t first, size_t count, struct pt_sample *rows)
{
    for (size_t i = 0, row = first; i < count; i++, row++) {
        uint64_t thread = table->thread[row];

        rows[i] = (struct pt_sample){
            .time = shifted(importer, table->time[row] * PT_MICROSECOND),
            .value = table->value[row],
            .length = table->length[row],
            .count = table->count[row],
            .metric = table->metric[row],
            .thread = thread ? id_of(importer, PT_TABLE_THREADS, thread - 1) : PT_NONE,
            .context = table->context[row],
        };
    }
    for (size_t i = 0; log != PT_LOG_READINGS && i < count; i++) {
        rows[i].metric = id_of(importer, PT_TABLE_METRICS, rows[i].metric);
        rows[i].context = id_of(importer, PT_TABLE_CONTEXTS, rows[i].context);
    }
    for (size_t column = 0; column < PT_OPTIONAL_COLUMNS; column++) {
        const struct pt_optional_column *kind = &pt_optional_columns[column];
        const uint64_t *cells = pt_chunk_optional(table, column);

        for (size_t i = 0; cells && i < count; i++) {
            uint32_t cell = cells[first + i];

            if (cell && kind->table != PT_TABLES)
                cell = id_of(importer, kind->table, cell - kind->bias) + kind->bias;
            PT_OPTIONAL_CELL(&rows[i], column) = cell;
        }
    }
}

static void add_log(struct pt_importer *importer, enum pt_log log, const Proftop__Log *table)
{
    struct pt_sample rows[256];

    for (size_t first = 0; first < table->rows; first += G_N_ELEMENTS(rows)) {
        size_t count = MIN(table->rows - first, G_N_ELEMENTS(rows));

        read_rows(importer, log, table, first, count, rows);
        for (size_t i = 0; i < count; i++) {
            if (log != PT_LOG_READINGS || translate_reading(importer, &rows[i]))
                pt_profile_append(importer->profile, log, &rows[i]);
        }
    }
}

struct pt_error *pt_importer_add(struct pt_importer *importer, const Proftop__Chunk *chunk)
{
    add_times(importer, chunk);

    struct pt_error *error = add_metrics(importer, chunk);
    if (error)
        return error;
    for (enum pt_table table = PT_TABLE_METRICS + 1; table < PT_TABLES; table++) {
        if (pt_schema[table].message)
            add_table(importer, chunk, table);
    }
    add_names(importer, chunk->files, chunk->names, chunk->frames);
    add_contexts(importer, chunk->contexts);
    for (enum pt_log log = 0; log < PT_LOGS; log++)
        add_log(importer, log, pt_chunk_log(chunk, log));
    return NULL;
}

/* Values that differ become a list, which ends in "..." once it is long. */
static void combine_fact(struct pt_profile *profile, const struct pt_fact *fact)
{
    const char *known = pt_profile_find_fact(profile, fact->key);
    g_autofree char *list = g_strconcat(FACT_SEPARATOR, known, FACT_SEPARATOR, NULL);
    g_autofree char *item = g_strconcat(FACT_SEPARATOR, fact->value, FACT_SEPARATOR, NULL);

    if (!*known) {
        pt_profile_put_fact(profile, fact->key, fact->value);
    } else if (*fact->value && !strstr(list, item) &&
               !g_str_has_suffix(known, FACT_SEPARATOR "...")) {
        g_autofree char *longer = g_strconcat(
            known, FACT_SEPARATOR, strlen(known) < LONG_FACT ? fact->value : "...", NULL);

        pt_profile_put_fact(profile, fact->key, longer);
    }
}

static void warn_of_unshared_events(struct pt_importer *importer)
{
    uint32_t earlier = importer->earlier[PT_TABLE_METRICS];
    uint32_t own = importer->ids[PT_TABLE_METRICS]->len;
    bool shared[PT_MAX_METRICS] = {0};

    for (uint32_t row = 0; row < own; row++)
        shared[id_of(importer, PT_TABLE_METRICS, row)] = true;
    for (uint32_t id = 0; id < pt_profile_count(importer->profile, PT_TABLE_METRICS); id++) {
        bool is_event = pt_profile_metric(importer->profile, id)->kind == PT_METRIC_EVENT;

        if (earlier && own && is_event && (id >= earlier || !shared[id]))
            add_note(importer, PT_NOTE_WARNING,
                     g_strdup("the files differ in their events: a ratio holds only within the "
                              "processes that have all of its events"));
    }
}

void pt_importer_finish(struct pt_importer *importer)
{
    warn_of_unshared_events(importer);
    for (uint32_t id = 0; id < pt_profile_count(importer->facts, PT_TABLE_FACTS); id++)
        combine_fact(importer->profile, pt_profile_fact(importer->facts, id));
    for (enum pt_table table = 0; table < PT_TABLES; table++)
        g_array_unref(importer->ids[table]);
    g_ptr_array_unref(importer->files);
    g_hash_table_unref(importer->builds);
    pt_profile_destroy(importer->facts);
    g_free(importer);
}
