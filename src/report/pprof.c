/* Protobuf merges messages that follow one another, so each entry goes out as a Profile of its
 * own, straight into the compressor. */
#define ZLIB_CONST
#include <string.h>
#include <zlib.h>

#include "src/base/int_map.h"
#include "src/profile/samples.h"
#include "src/report/head.h"
#include "src/report/names.h"
#include "src/report/pprof.pb-c.h"
#include "src/report/writer.h"

#define GZIP_WINDOW_BITS (MAX_WBITS + 16)
#define ZLIB_MEMORY_LEVEL 8

struct pprof_stack {
    uint32_t thread;
    uint32_t context;
    struct pt_cell cells[];
};

struct exporter {
    const struct pt_report *report;
    const struct pt_profile *profile;
    uint32_t width;
    z_stream gzip;

    GPtrArray *stacks;
    struct pt_int_map stack_places; /* from 1, by thread and context */
    struct pt_int_map function_ids; /* by function and file, since pprof keeps the two together */
    GHashTable *text_ids;
    bool *location_used;
    uint64_t *image_limits; /* past the highest address used; 0 for an image that is not used */
};

static void compress_bytes(struct exporter *exporter, const void *bytes, size_t size, int flush)
{
    z_stream *gzip = &exporter->gzip;
    uint8_t chunk[16384];

    gzip->next_in = bytes;
    gzip->avail_in = size;
    do {
        gzip->next_out = chunk;
        gzip->avail_out = sizeof(chunk);
        deflate(gzip, flush);
        fwrite(chunk, 1, sizeof(chunk) - gzip->avail_out, exporter->report->out);
    } while (!gzip->avail_out);
}

static void emit(struct exporter *exporter, const Pprof__Profile *part)
{
    g_autofree uint8_t *bytes = g_malloc(pprof__profile__get_packed_size(part) + 1);

    compress_bytes(exporter, bytes, pprof__profile__pack(part, bytes), Z_NO_FLUSH);
}

#define EMIT_ENTRY(exporter, field, entry)                                                         \
    do {                                                                                           \
        Pprof__Profile part_ = PPROF__PROFILE__INIT;                                               \
        typeof(*part_.field) entry_ = (entry);                                                     \
        part_.n_##field = 1;                                                                       \
        part_.field = &entry_;                                                                     \
        emit(exporter, &part_);                                                                    \
    } while (0)

static uint32_t text_id(struct exporter *exporter, const char *text)
{
    void *id;

    if (!g_hash_table_lookup_extended(exporter->text_ids, text, NULL, &id)) {
        id = GUINT_TO_POINTER(g_hash_table_size(exporter->text_ids));
        g_hash_table_insert(exporter->text_ids, g_strdup(text), id);
        EMIT_ENTRY(exporter, texts, (char *)text);
    }
    return GPOINTER_TO_UINT(id);
}

static void gather_stacks(void *user, const struct pt_sample *samples, size_t count)
{
    struct exporter *exporter = user;
    GPtrArray *stacks = exporter->stacks;

    for (const struct pt_sample *sample = samples; sample < samples + count; sample++) {
        uint32_t place = pt_int_map_intern(
            &exporter->stack_places, pt_int_pair(sample->thread, sample->context), stacks->len + 1);

        if (place > stacks->len)
            g_ptr_array_add(stacks, g_malloc0(sizeof(struct pprof_stack) +
                                              exporter->width * sizeof(struct pt_cell)));

        struct pprof_stack *stack = stacks->pdata[place - 1];

        stack->thread = sample->thread;
        stack->context = sample->context;
        pt_cells_add_sample(stack->cells, exporter->profile, sample);
    }
}

static bool is_hidden(const struct exporter *exporter, const struct pt_frame *frame)
{
    return exporter->report->options->filter.hide_glue &&
           pt_profile_function(exporter->profile, frame->function)->flags & PT_FUNCTION_GLUE;
}

/* Lists the ids of a stack's locations, and tells whether a chosen function is among them. */
static bool list_locations(const struct exporter *exporter, uint32_t context, GArray *ids)
{
    bool chosen = false;

    while (context != PT_CONTEXT_ROOT) {
        const struct pt_context *row = pt_profile_context(exporter->profile, context);
        const struct pt_frame *frames;
        bool shown = false;

        for (uint32_t at = pt_profile_frames(exporter->profile, row->location, &frames); at--;) {
            shown |= !is_hidden(exporter, &frames[at]);
            chosen |= exporter->report->chosen[frames[at].function];
        }
        if (shown)
            g_array_append_vals(ids, &(uint64_t){row->location + 1}, 1);
        context = row->parent;
    }
    if (ids->len)
        return chosen;
    g_array_append_vals(ids, &(uint64_t){PT_LOCATION_ROOT + 1}, 1);
    return exporter->report->chosen[PT_FUNCTION_ROOT];
}

static Pprof__Label make_label(struct exporter *exporter, const char *key, const char *text)
{
    Pprof__Label label = PPROF__LABEL__INIT;

    label.key = text_id(exporter, key);
    label.text = text_id(exporter, text);
    return label;
}

/* Numbers go as text, because readers drop a numeric label whose value is 0, as one rank's is. */
static Pprof__Label make_number_label(struct exporter *exporter, const char *key, uint32_t number)
{
    char text[16];

    snprintf(text, sizeof(text), "%u", number);
    return make_label(exporter, key, text);
}

static void emit_sample(struct exporter *exporter, const struct pprof_stack *stack)
{
    g_autoptr(GArray) ids = g_array_new(false, false, sizeof(uint64_t));

    if (!list_locations(exporter, stack->context, ids))
        return;

    const struct pt_thread *thread = pt_profile_thread(exporter->profile, stack->thread);
    const struct pt_process *process = pt_profile_process(exporter->profile, thread->process);
    g_autofree char *name = pt_thread_name(exporter->profile, stack->thread);
    Pprof__Sample sample = PPROF__SAMPLE__INIT;
    int64_t values[PT_MAX_METRICS];
    Pprof__Label labels[4], *label_list[] = {labels, labels + 1, labels + 2, labels + 3};

    if (*name)
        labels[sample.n_labels++] = make_label(exporter, "thread", name);
    labels[sample.n_labels++] = make_number_label(exporter, "tid", thread->tid);
    labels[sample.n_labels++] = make_number_label(exporter, "pid", process->pid);
    if (process->rank != PT_NONE)
        labels[sample.n_labels++] = make_number_label(exporter, "rank", process->rank);
    for (uint32_t metric = 0; metric < exporter->width; metric++)
        if (!pt_is_derived(exporter->profile, metric))
            values[sample.n_values++] = MIN(stack->cells[metric].sum, INT64_MAX);
    sample.labels = label_list;
    sample.values = values;
    sample.locations = (uint64_t *)ids->data;
    sample.n_locations = ids->len;
    for (size_t at = 0; at < sample.n_locations; at++)
        exporter->location_used[sample.locations[at] - 1] = true;
    EMIT_ENTRY(exporter, samples, &sample);
}

static uint32_t function_id(struct exporter *exporter, const struct pt_frame *frame)
{
    uint32_t file = text_id(exporter, frame->file);
    uint32_t fresh = exporter->function_ids.count + 1;
    uint32_t id =
        pt_int_map_intern(&exporter->function_ids, pt_int_pair(frame->function, file), fresh);

    if (id == fresh) {
        const char *label = exporter->report->labels[frame->function];
        const char *signature = pt_profile_function(exporter->profile, frame->function)->signature;
        Pprof__Function function = PPROF__FUNCTION__INIT;

        function.id = id;
        function.file = file;
        function.name = text_id(exporter, label);
        /* Where the two are equal, pprof strips the name of its parameters and merges overloads. */
        function.system_name = strcmp(signature, label) ? text_id(exporter, signature) : 0;
        EMIT_ENTRY(exporter, functions, &function);
    }
    return id;
}

static void emit_location(struct exporter *exporter, uint32_t id)
{
    const struct pt_location *row = pt_profile_location(exporter->profile, id);
    enum pt_module_kind kind = pt_profile_image(exporter->profile, row->image)->kind;
    const struct pt_frame *frames;
    uint32_t count = pt_profile_frames(exporter->profile, id, &frames);
    g_autofree Pprof__Frame *lines = g_new(Pprof__Frame, count);
    g_autofree Pprof__Frame **line_list = g_new(Pprof__Frame *, count);
    Pprof__Location location = PPROF__LOCATION__INIT;

    while (count--) {
        if (is_hidden(exporter, &frames[count]))
            continue;
        pprof__frame__init(&lines[count]);
        lines[count].function = function_id(exporter, &frames[count]);
        lines[count].line = frames[count].line;
        line_list[location.n_frames++] = &lines[count];
    }
    location.id = id + 1;
    location.frames = line_list;
    if (kind != PT_MODULE_MARKER && kind != PT_MODULE_LOGICAL) {
        uint64_t *limit = &exporter->image_limits[row->image];

        location.mapping = row->image + 1;
        location.address = row->address;
        *limit = MAX(*limit, row->address + 1);
    }
    EMIT_ENTRY(exporter, locations, &location);
}

/* Addresses are the module's own, so each mapping starts at 0. The flags keep a reader from
 * looking names up again in whatever file is at that path on its own machine. */
static void emit_mappings(struct exporter *exporter, bool programs)
{
    for (uint32_t id = 0; id < pt_profile_count(exporter->profile, PT_TABLE_IMAGES); id++) {
        const struct pt_image *image = pt_profile_image(exporter->profile, id);
        bool is_program = image->kind == PT_MODULE_FILE && !strstr(image->name, ".so");
        Pprof__Mapping mapping = PPROF__MAPPING__INIT;

        if (!exporter->image_limits[id] || is_program != programs)
            continue;
        mapping.id = id + 1;
        mapping.limit = exporter->image_limits[id];
        mapping.path = text_id(exporter, *image->path ? image->path : image->name);
        mapping.build_id = text_id(exporter, image->build_id);
        mapping.has_functions = mapping.has_files = true;
        mapping.has_lines = mapping.has_inlined_frames = true;
        EMIT_ENTRY(exporter, mappings, &mapping);
    }
}

static void emit_metric(struct exporter *exporter, uint32_t id)
{
    const struct pt_metric *metric = pt_profile_metric(exporter->profile, id);
    bool is_time = metric->unit == PT_UNIT_NANOSECONDS;
    Pprof__Metric entry = PPROF__METRIC__INIT;
    Pprof__Profile part = PPROF__PROFILE__INIT;

    entry.name = text_id(exporter, metric->name);
    entry.unit = text_id(exporter, is_time ? "nanoseconds" : "count");
    EMIT_ENTRY(exporter, metrics, &entry);
    if (id == exporter->report->options->metric)
        part.default_metric = entry.name;
    if (id == 0) {
        part.period_metric = &entry;
        part.period = is_time && metric->frequency ? PT_SECOND / metric->frequency : metric->period;
    }
    emit(exporter, &part);
}

static void emit_head(struct exporter *exporter)
{
    const struct pt_filter *filter = &exporter->report->options->filter;
    g_autofree char *head = pt_head_text(exporter->profile, filter);
    g_auto(GStrv) lines = g_strsplit(g_strchomp(head), "\n", -1);
    Pprof__Profile part = PPROF__PROFILE__INIT;
    struct pt_quality quality;

    text_id(exporter, "");
    for (uint32_t id = 0; id < exporter->width; id++)
        if (!pt_is_derived(exporter->profile, id))
            emit_metric(exporter, id);
    for (char **line = lines; *line; line++)
        EMIT_ENTRY(exporter, comments, text_id(exporter, *line));
    pt_quality_measure(exporter->profile, filter, &quality);
    part.duration = quality.duration;
    emit(exporter, &part);
}

struct pt_error *pt_write_pprof(const struct pt_report *report)
{
    const struct pt_profile *profile = report->profile;
    uint32_t locations = pt_profile_count(profile, PT_TABLE_LOCATIONS);
    g_autoptr(GPtrArray) stacks = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GHashTable) text_ids = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autofree bool *used = g_new0(bool, locations);
    g_autofree uint64_t *limits = g_new0(uint64_t, pt_profile_count(profile, PT_TABLE_IMAGES));
    struct exporter exporter = {.report = report,
                                .profile = profile,
                                .width = pt_profile_count(profile, PT_TABLE_METRICS),
                                .stacks = stacks,
                                .text_ids = text_ids,
                                .location_used = used,
                                .image_limits = limits};

    if (deflateInit2(&exporter.gzip, Z_DEFAULT_COMPRESSION, Z_DEFLATED, GZIP_WINDOW_BITS,
                     ZLIB_MEMORY_LEVEL, Z_DEFAULT_STRATEGY) != Z_OK)
        return pt_error_create("cannot compress the report: out of memory");
    emit_head(&exporter);
    pt_filter_scan(&report->options->filter, profile, PT_LOG_SAMPLES, gather_stacks, &exporter);
    for (guint at = 0; at < stacks->len && !ferror(report->out); at++)
        emit_sample(&exporter, stacks->pdata[at]);
    for (uint32_t id = 0; id < locations; id++)
        if (used[id])
            emit_location(&exporter, id);
    emit_mappings(&exporter, true);
    emit_mappings(&exporter, false);
    compress_bytes(&exporter, NULL, 0, Z_FINISH);
    deflateEnd(&exporter.gzip);
    pt_int_map_clear(&exporter.stack_places);
    pt_int_map_clear(&exporter.function_ids);
    return NULL;
}
