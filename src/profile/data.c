#include "src/profile/data.h"

#include <inttypes.h>
#include <math.h>
#include <xxhash.h>

#include "src/profile/internal.h"

#define STRIDE_MARK "[/"

struct gathering {
    const struct pt_profile *profile;
    const bool *functions;
    bool sampled[PT_MAX_METRICS];
    uint32_t width;
    struct pt_data *data;
    struct pt_int_map line_samples; /* by key: up to 2 */
    GPtrArray *parts;               /* rows, fields, lines and touches */
    struct pt_int_map indices; /* a hash of what tells one of them apart, to its index plus 1 */
    struct pt_int_map at_locations; /* the samples of each of them at each location */
};

enum part_kind {
    ROW,
    FIELD,
    LINE,
    TOUCH
};

static void destroy_row(void *data)
{
    struct pt_data_row *row = data;

    g_clear_pointer(&row->fields, g_ptr_array_unref);
    g_free(row);
}

static void destroy_touch(void *touch)
{
    g_free(((struct pt_touch *)touch)->name);
    g_free(touch);
}

static void destroy_line(void *line)
{
    g_ptr_array_unref(((struct pt_cache_line *)line)->touches);
    g_free(line);
}

static uint32_t location_of(const struct pt_profile *profile, const struct pt_sample *sample)
{
    return pt_profile_context(profile, sample->context)->location;
}

static bool is_wanted(const struct gathering *gathering, const struct pt_sample *sample)
{
    const struct pt_frame *frames;

    if (sample->datum == PT_DATUM_NONE || !gathering->functions)
        return sample->datum != PT_DATUM_NONE;
    for (uint32_t i = pt_profile_frames(gathering->profile, location_of(gathering->profile, sample),
                                        &frames);
         i--;) {
        if (gathering->functions[frames[i].function])
            return true;
    }
    return false;
}

/* Gives the sum so far, which stops short of overflowing. */
static uint32_t count_up(struct pt_int_map *counts, uint64_t key, uint32_t more)
{
    uint32_t sum = MIN((uint64_t)pt_int_map_get(counts, key) + more, UINT32_MAX);

    if (sum) {
        pt_int_map_intern(counts, key, sum);
        pt_int_map_probe(counts, key)->value = sum;
    }
    return sum;
}

static void count_line_samples(void *user, const struct pt_sample *samples, size_t count)
{
    struct gathering *gathering = user;

    for (const struct pt_sample *sample = samples; sample < samples + count; sample++) {
        uint64_t line = pt_sample_line(gathering->profile, sample);

        if (line && gathering->sampled[sample->metric] && is_wanted(gathering, sample))
            count_up(&gathering->line_samples, line, sample->count);
    }
}

static unsigned source_of(const struct pt_cache_access *access)
{
    if (access->modified_elsewhere)
        return PT_SERVED_BY_OTHER_CORE;
    if (access->remote)
        return PT_SERVED_BY_OTHER_NODE;
    return access->level < PT_SERVED_BY_OTHER_CORE ? access->level : 0;
}

static void add_use(struct gathering *gathering, struct pt_data_use *use,
                    const struct pt_sample *sample)
{
    pt_cells_add_sample_inline(use->cells, gathering->profile, sample);
    if (!gathering->sampled[sample->metric])
        return;

    uint32_t location = location_of(gathering->profile, sample);
    uint64_t key[] = {(uintptr_t)use, location};
    uint32_t there =
        count_up(&gathering->at_locations, XXH3_64bits(key, sizeof(key)), sample->count);
    if (there > use->at_location) {
        use->at_location = there;
        use->location = location;
    }
    use->samples += sample->count;
    use->latency += sample->latency;
    use->timed += sample->latency ? sample->count : 0;
    if (!sample->access)
        return;

    const struct pt_cache_access *access =
        pt_profile_access(gathering->profile, sample->access - 1);
    bool knows_direction = access->size || access->level;
    use->estimated += access->estimated ? sample->count : 0;
    use->served[source_of(access)] += sample->count;
    if (access->write)
        use->writes += sample->count;
    else if (knows_direction)
        use->reads += sample->count;
}

/* Adds @sample to the part that @key stands for. A new one is zeroed, and joins @list. */
static void *add_to_part(struct gathering *gathering, GPtrArray *list, size_t size,
                         const uint64_t key[4], const struct pt_sample *sample)
{
    GPtrArray *parts = gathering->parts;
    uint32_t index =
        pt_int_map_intern(&gathering->indices, XXH3_64bits(key, 4 * sizeof(*key)), parts->len + 1);

    if (index > parts->len) {
        struct pt_data_use *use = g_malloc0(size + gathering->width * sizeof(struct pt_cell));

        use->cells = G_STRUCT_MEMBER_P(use, size);
        g_ptr_array_add(parts, use);
        g_ptr_array_add(list, use);
    }
    add_use(gathering, parts->pdata[index - 1], sample);
    return parts->pdata[index - 1];
}

/* Puts the indices into the name of @field's element at @position. */
static char *name_element(const struct pt_field *field, uint64_t position)
{
    GString *name = g_string_new(NULL);
    const char *rest = field->element;

    position -= field->offset;
    for (const char *mark; (mark = strstr(rest, STRIDE_MARK));) {
        char *end;
        uint64_t stride = g_ascii_strtoull(mark + strlen(STRIDE_MARK), &end, 10) ?: 1;

        g_string_append_printf(name, "%.*s[%" PRIu64, (int)(mark - rest), rest, position / stride);
        position %= stride;
        rest = end;
    }
    return g_string_free(g_string_append(name, rest), false);
}

/* Samples from before the debug information was read may know less than later ones. */
static void name_touch(const struct pt_profile *profile, struct pt_touch *touch,
                       const struct pt_sample *sample)
{
    const struct pt_cache_access *access = pt_profile_access(profile, sample->access - 1);
    const struct pt_field *field = access->field ? pt_profile_field(profile, access->field - 1)
                                                 : &(struct pt_field){"", "", 0};
    bool has_element = *field->element && access->position > field->offset;
    uint8_t quality = has_element ? 3 : *field->name ? 2 : 1;
    const char *name = pt_sample_field(profile, sample);

    if (quality <= touch->name_quality)
        return;
    g_free(touch->name);
    touch->name_quality = quality;
    touch->datum = sample->datum;
    if (has_element)
        touch->name = name_element(field, access->position - 1);
    else if (!*field->name && access->position > 1)
        touch->name = g_strdup_printf("%s+%" PRIu64, name, access->position - 1);
    else
        touch->name = g_strdup(name);
}

static void add_to_line(struct gathering *gathering, uint64_t key, const struct pt_sample *sample)
{
    const struct pt_cache_access *access =
        pt_profile_access(gathering->profile, sample->access - 1);
    const struct pt_thread *thread = pt_profile_thread(gathering->profile, sample->thread);
    uint64_t who = thread->tid ? pt_int_pair(thread->process, thread->tid) : 0;
    uint64_t begin = sample->time - MIN(sample->length, sample->time);
    struct pt_cache_line *line = add_to_part(gathering, gathering->data->lines, sizeof(*line),
                                             (uint64_t[4]){LINE, key}, sample);

    if (!line->touches) {
        line->touches = g_ptr_array_new_with_free_func(destroy_touch);
        line->key = key;
        line->address = access->line;
        line->in_shared_memory = access->shared;
    }

    struct pt_touch *touch = add_to_part(
        gathering, line->touches, sizeof(*touch),
        (uint64_t[4]){TOUCH, key, who, access->offset << 16 | access->size << 8 | access->write},
        sample);
    touch->first_time = touch->name ? MIN(touch->first_time, begin) : begin;
    touch->last_time = MAX(touch->last_time, sample->time);
    touch->thread = sample->thread;
    touch->who = who;
    touch->offset = access->offset;
    touch->size = access->size;
    touch->write = access->write;
    name_touch(gathering->profile, touch, sample);
}

static void add_sample(struct gathering *gathering, const struct pt_sample *sample)
{
    const char *name = pt_sample_field(gathering->profile, sample);
    uint64_t line = pt_sample_line(gathering->profile, sample);
    struct pt_data_row *row = add_to_part(gathering, gathering->data->rows, sizeof(*row),
                                          (uint64_t[4]){ROW, sample->datum}, sample);

    if (!row->fields) {
        row->fields = g_ptr_array_new_with_free_func(destroy_row);
        row->datum = sample->datum;
        row->name = pt_profile_datum(gathering->profile, sample->datum)->name;
    }

    struct pt_data_row *field =
        add_to_part(gathering, row->fields, sizeof(*field),
                    (uint64_t[4]){FIELD, sample->datum, (uintptr_t)name}, sample);
    field->datum = sample->datum;
    field->name = name;
    add_use(gathering, &gathering->data->use, sample);
    if (line && pt_int_map_get(&gathering->line_samples, line) > 1)
        add_to_line(gathering, line, sample);
}

static void add_samples(void *gathering, const struct pt_sample *samples, size_t count)
{
    for (const struct pt_sample *sample = samples; sample < samples + count; sample++) {
        if (is_wanted(gathering, sample))
            add_sample(gathering, sample);
    }
}

struct ranking {
    const struct pt_profile *profile;
    uint32_t metric;
};

static double rank_of(const struct ranking *ranking, const struct pt_data_use *use)
{
    double value = pt_metric_value(ranking->profile, ranking->metric, use->cells);

    return isnan(value) ? -INFINITY : value;
}

static int compare_uses(const void *left, const void *right, void *ranking)
{
    const struct pt_data_use *a = *(struct pt_data_use *const *)left;
    const struct pt_data_use *b = *(struct pt_data_use *const *)right;
    double first = rank_of(ranking, a), second = rank_of(ranking, b);

    if (first != second)
        return first > second ? -1 : 1;
    return (a->samples < b->samples) - (a->samples > b->samples);
}

void pt_data_rank(GPtrArray *list, const struct pt_profile *profile, uint32_t metric)
{
    g_ptr_array_sort_with_data(list, compare_uses, &(struct ranking){profile, metric});
}

static int compare_places(const void *left, const void *right)
{
    const struct pt_touch *a = *(struct pt_touch *const *)left;
    const struct pt_touch *b = *(struct pt_touch *const *)right;

    if (a->offset != b->offset)
        return a->offset - b->offset;
    return (a->who > b->who) - (a->who < b->who) ?: b->write - a->write;
}

/* One thread's code may know a name for some bytes where another's knows less, or another. */
static void agree_on_names(GPtrArray *touches)
{
    const struct pt_touch *best[PT_CACHE_LINE] = {0};

    for (guint i = 0; i < touches->len; i++) {
        const struct pt_touch *touch = touches->pdata[i], **known = &best[touch->offset];

        if (!*known || touch->name_quality > (*known)->name_quality ||
            (touch->name_quality == (*known)->name_quality &&
             touch->use.samples > (*known)->use.samples))
            *known = touch;
    }
    for (guint i = 0; i < touches->len; i++) {
        struct pt_touch *touch = touches->pdata[i];

        if (touch != best[touch->offset]) {
            g_free(touch->name);
            touch->name = g_strdup(best[touch->offset]->name);
        }
    }
}

static void finish_line(struct pt_cache_line *line)
{
    const struct pt_touch *busiest = line->touches->pdata[0];

    for (guint i = 1; i < line->touches->len; i++) {
        const struct pt_touch *touch = line->touches->pdata[i];

        if (touch->use.samples > busiest->use.samples)
            busiest = touch;
    }
    line->datum = busiest->datum;
    agree_on_names(line->touches);
    line->sharing = pt_sharing_of(line->touches);
    g_ptr_array_sort(line->touches, compare_places);
}

struct pt_data *pt_data_create(const struct pt_profile *profile, const struct pt_filter *filter,
                               uint32_t metric, const bool *functions)
{
    struct pt_data *data = g_new0(struct pt_data, 1);
    struct gathering gathering = {profile, functions,
                                  .width = pt_profile_count(profile, PT_TABLE_METRICS),
                                  .data = data, .parts = g_ptr_array_new()};

    data->use.cells = g_new0(struct pt_cell, PT_MAX_METRICS);
    data->rows = g_ptr_array_new_with_free_func(destroy_row);
    data->lines = g_ptr_array_new_with_free_func(destroy_line);
    for (uint32_t id = 0; id < gathering.width; id++)
        gathering.sampled[id] = pt_metric_takes_samples(profile, id);
    if (pt_profile_count(profile, PT_TABLE_ACCESSES))
        pt_filter_scan(filter, profile, PT_LOG_SAMPLES, count_line_samples, &gathering);
    if (pt_profile_count(profile, PT_TABLE_DATA) > PT_DATUM_NONE + 1)
        pt_filter_scan(filter, profile, PT_LOG_SAMPLES, add_samples, &gathering);
    pt_int_map_clear(&gathering.line_samples);
    pt_int_map_clear(&gathering.indices);
    pt_int_map_clear(&gathering.at_locations);
    g_ptr_array_unref(gathering.parts);

    for (guint i = 0; i < data->lines->len; i++)
        finish_line(data->lines->pdata[i]);
    for (guint i = 0; i < data->rows->len; i++)
        pt_data_rank(((struct pt_data_row *)data->rows->pdata[i])->fields, profile, metric);
    pt_data_rank(data->rows, profile, metric);
    pt_data_rank(data->lines, profile, metric);
    return data;
}

void pt_data_destroy(struct pt_data *data)
{
    if (!data)
        return;
    g_ptr_array_unref(data->lines);
    g_ptr_array_unref(data->rows);
    g_free(data->use.cells);
    g_free(data);
}
