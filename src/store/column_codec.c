#include "src/store/column_codec.h"

#include "src/base/sort.h"

#define RECENT_CALLEES 8
#define STEPS_TRIED 64
#define NAME_MARK "\x01"
#define LONGEST_SHARED_PATTERN 255
#define MOST_SHARED_PATTERNS 65536 /* that a writer remembers */
#define FIXED_CONTEXTS 2

/* Ids in here are plus 1, so that 0 is none. */
struct location {
    uint32_t callees[RECENT_CALLEES]; /* locations seen below it, the latest first */
    uint32_t sibling;                 /* its caller's latest callee when it was first seen */
    uint32_t function;
};

struct last_address {
    uint64_t address;
    bool known;
};

/* What is known of each row of a table. A reader needs all, and a writer forgets what it has left.
 */
struct row_states {
    size_t size;
    uint64_t count;
    GArray *all;
    GHashTable *in_use; /* by id */
};

struct pt_column_codec {
    bool encoding;
    GArray *contexts;       /* each one's location */
    uint64_t left_contexts; /* that are missing there, after the fixed ones */
    struct row_states locations;
    struct row_states function_addresses; /* of struct last_address, as is the next */
    struct row_states image_addresses;
    uint64_t next_location; /* one above the highest that a context has had */
    uint64_t next_function; /* likewise for a frame */
    GPtrArray *patterns;
    GHashTable *pattern_numbers; /* when encoding */
};

static struct row_states create_states(size_t size)
{
    return (struct row_states){size, 0, g_array_new(false, true, size),
                               g_hash_table_new_full(NULL, NULL, NULL, g_free)};
}

static void destroy_states(struct row_states *states)
{
    g_array_unref(states->all);
    g_hash_table_unref(states->in_use);
}

static void add_states(const struct pt_column_codec *codec, struct row_states *states,
                       uint64_t rows)
{
    for (uint64_t id = states->count; codec->encoding && id < states->count + rows; id++)
        g_hash_table_insert(states->in_use, GSIZE_TO_POINTER(id), g_malloc0(states->size));
    states->count += rows;
    if (!codec->encoding)
        g_array_set_size(states->all, states->count);
}

static void forget_states(struct row_states *states, const GArray *ids)
{
    for (guint i = 0; ids && i < ids->len; i++)
        g_hash_table_remove(states->in_use, GSIZE_TO_POINTER(g_array_index(ids, uint32_t, i)));
}

struct pt_column_codec *pt_column_codec_create(void)
{
    struct pt_column_codec *codec = g_new0(struct pt_column_codec, 1);

    codec->contexts = g_array_new(false, true, sizeof(uint32_t));
    codec->locations = create_states(sizeof(struct location));
    codec->function_addresses = create_states(sizeof(struct last_address));
    codec->image_addresses = create_states(sizeof(struct last_address));
    codec->patterns = g_ptr_array_new_with_free_func(g_free);
    codec->pattern_numbers = g_hash_table_new(g_str_hash, g_str_equal);
    return codec;
}

void pt_column_codec_destroy(struct pt_column_codec *codec)
{
    if (!codec)
        return;
    g_array_unref(codec->contexts);
    destroy_states(&codec->locations);
    destroy_states(&codec->function_addresses);
    destroy_states(&codec->image_addresses);
    g_ptr_array_unref(codec->patterns);
    g_hash_table_unref(codec->pattern_numbers);
    g_free(codec);
}

static void *find_state(const struct row_states *states, uint64_t id, void *spare)
{
    return id < states->count ? g_hash_table_lookup(states->in_use, GSIZE_TO_POINTER(id)) ?: spare
                              : spare;
}

/* An id that is out of range or forgotten gets the caller's @spare. */
#define AT(states, id, spare)                                                                      \
    ((id) < (states).all->len ? &g_array_index((states).all, typeof(*(spare)), id)                 \
                              : (typeof(spare))find_state(&(states), id, spare))

/* Translates a cell whose code is 0 for @next, 1 to @count for one of @likely, and beyond that for
 * any id. Returns the id. */
static uint64_t translate_id(const struct pt_column_codec *codec, uint64_t *cell, uint64_t next,
                             const uint32_t *likely, uint32_t count)
{
    uint64_t given = *cell;

    if (!codec->encoding)
        return *cell = !given          ? next
                       : given > count ? given - count - 1
                                       : likely[given - 1] - UINT64_C(1);

    uint32_t rank = 0;
    while (rank < count && likely[rank] != given + 1)
        rank++;
    *cell = given == next ? 0 : rank < count ? rank + 1 : given + count + 1;
    return given;
}

static void move_to_front(uint32_t *list, uint32_t item)
{
    uint32_t carried = item;

    for (int i = 0; i < RECENT_CALLEES; i++) {
        uint32_t displaced = list[i];

        list[i] = carried;
        if (displaced == item)
            break;
        carried = displaced;
    }
}

static void translate_contexts(struct pt_column_codec *codec, Proftop__Contexts *table)
{
    uint64_t first = codec->contexts->len;
    uint32_t *locations = (uint32_t *)g_array_set_size(codec->contexts, first + table->rows)->data;
    struct location spare = {0};

    for (uint64_t row = 0, id = first; row < table->rows; row++, id++) {
        uint64_t own = id + codec->left_contexts;
        uint64_t parent = own - MIN(table->parent_distance[row], own);

        if (parent >= FIXED_CONTEXTS)
            parent -= codec->left_contexts;

        struct location *caller = AT(codec->locations, locations[parent], &spare);
        uint64_t location = translate_id(codec, &table->location[row], codec->next_location,
                                         caller->callees, RECENT_CALLEES);

        if (location >= codec->next_location) {
            codec->next_location = location + 1;
            AT(codec->locations, location, &spare)->sibling = caller->callees[0];
        }
        move_to_front(caller->callees, location + 1);
        locations[id] = location;
    }
}

static void translate_frames(struct pt_column_codec *codec, const Proftop__Names *names,
                             Proftop__Frames *frames)
{
    struct location spare = {0};

    for (uint64_t name = 0, row = 0; name < names->rows; name++) {
        struct location *location = AT(codec->locations, (uint64_t)names->location[name], &spare);
        uint32_t likely =
            location->function ?: AT(codec->locations, location->sibling - 1, &spare)->function;

        for (uint64_t depth = 0; depth < names->frame_count[name] && row < frames->rows; depth++) {
            uint64_t function =
                translate_id(codec, &frames->function[row++], codec->next_function, &likely, 1);

            codec->next_function = MAX(codec->next_function, function + 1);
            if (depth == 0)
                location->function = function + 1;
        }
    }
}

static void translate_addresses(struct pt_column_codec *codec, Proftop__Locations *table)
{
    uint64_t first = codec->locations.count - table->rows;

    for (uint64_t row = 0; row < table->rows; row++) {
        struct last_address spare = {0};
        struct location unknown = {0};
        uint32_t function = AT(codec->locations, first + row, &unknown)->function;
        struct last_address *in_function = AT(codec->function_addresses, function - 1, &spare);
        struct last_address *in_image = AT(codec->image_addresses, table->image[row], &spare);
        uint64_t base = (in_function->known ? in_function : in_image)->address;
        uint64_t *cell = &table->address[row];
        uint64_t address = *cell;

        if (codec->encoding)
            *cell = (address - base) << 1 ^ -((address - base) >> 63);
        else
            *cell = address = base + (*cell >> 1 ^ -(*cell & 1));
        *in_function = *in_image = (struct last_address){address, true};
    }
}

/* The median of a few differences, which is the period where one thread is busy. */
static uint64_t usual_step(const Proftop__Log *samples)
{
    g_autoptr(GArray) steps = g_array_new(false, false, sizeof(uint64_t));

    for (uint64_t row = 1; row < samples->rows; row += samples->rows / STEPS_TRIED + 1) {
        uint64_t step = samples->time[row] - MIN(samples->time[row - 1], samples->time[row]);

        g_array_append_val(steps, step);
    }
    pt_sort_by_key(steps);
    return steps->len ? g_array_index(steps, uint64_t, steps->len / 2) : 0;
}

static void translate_times(const struct pt_column_codec *codec, Proftop__Chunk *tables)
{
    uint64_t *times = (uint64_t *)tables->samples->time;

    if (codec->encoding)
        tables->sample_step = usual_step(tables->samples);

    uint64_t step = codec->encoding ? -tables->sample_step : tables->sample_step;
    for (uint64_t row = 1; row < tables->samples->rows; row++)
        times[row] += row * step;
}

static void translate_numbers(struct pt_column_codec *codec, Proftop__Chunk *tables)
{
    add_states(codec, &codec->locations, tables->locations->rows);
    add_states(codec, &codec->function_addresses, tables->functions->rows);
    add_states(codec, &codec->image_addresses, tables->images->rows);
    translate_contexts(codec, tables->contexts);
    translate_frames(codec, tables->names, tables->frames);
    translate_addresses(codec, tables->locations);
    translate_times(codec, tables);
}

/* @text with its first @part replaced, if it has one. The chunk owns the result. */
static char *replaced(struct pt_chunk *chunk, char *text, const char *part, const char *replacement)
{
    const char *found = *part ? strstr(text, part) : NULL;
    if (!found)
        return text;

    char *result =
        g_strdup_printf("%.*s%s%s", (int)(found - text), text, replacement, found + strlen(part));
    g_ptr_array_add(chunk->blocks, result);
    return result;
}

static void remember_pattern(struct pt_column_codec *codec, const char *pattern)
{
    if (!*pattern || strlen(pattern) > LONGEST_SHARED_PATTERN ||
        (codec->encoding && codec->patterns->len == MOST_SHARED_PATTERNS))
        return;

    char *copy = g_strdup(pattern);
    g_ptr_array_add(codec->patterns, copy);
    if (codec->encoding)
        g_hash_table_insert(codec->pattern_numbers, copy, GUINT_TO_POINTER(codec->patterns->len));
}

void pt_column_codec_encode(struct pt_column_codec *codec, struct pt_chunk *chunk)
{
    Proftop__Functions *table = chunk->message->functions;

    codec->encoding = true;
    forget_states(&codec->locations, chunk->left_locations);
    forget_states(&codec->function_addresses, chunk->left_functions);
    if (chunk->leaves_contexts) {
        codec->left_contexts += codec->contexts->len - FIXED_CONTEXTS;
        g_array_set_size(codec->contexts, FIXED_CONTEXTS);
    }
    translate_numbers(codec, chunk->message);
    for (uint64_t row = 0; row < table->rows; row++) {
        char *pattern = replaced(chunk, table->signature[row], table->name[row], NAME_MARK);

        table->pattern[row] =
            GPOINTER_TO_UINT(g_hash_table_lookup(codec->pattern_numbers, pattern));
        table->signature[row] = table->pattern[row] ? "" : pattern;
        remember_pattern(codec, table->signature[row]);
    }
}

struct pt_error *pt_column_codec_decode(struct pt_column_codec *codec, struct pt_chunk *chunk)
{
    Proftop__Functions *table = chunk->message->functions;

    translate_numbers(codec, chunk->message);
    for (uint64_t row = 0; row < table->rows; row++) {
        uint64_t number = table->pattern[row];

        if (number > codec->patterns->len)
            return pt_error_create("a signature's pattern is out of range");
        remember_pattern(codec, table->signature[row]);

        char *pattern = number ? codec->patterns->pdata[number - 1] : table->signature[row];
        table->signature[row] = replaced(chunk, pattern, NAME_MARK, table->name[row]);
    }
    return NULL;
}
