/* Frees the locations of generated code that is gone, and the code, functions and texts that only
 * they needed. */
#include "src/profile/internal.h"

/* A screen refreshes many times within this, and so lets go of its pointers. */
#define TEXT_DELAY (30 * PT_SECOND)

void pt_profile_release_location(struct pt_profile *profile, uint32_t location)
{
    if (location != profile->overflow_location)
        g_array_append_val(profile->ended.locations, location);
}

void pt_profile_keep_function(struct pt_profile *profile, uint32_t function)
{
    pt_int_map_intern(&profile->kept_functions, function, 1);
}

/* --- Locations and code --- */

static void free_locations(struct pt_profile *profile)
{
    GArray *released = profile->ended.locations;
    g_autofree bool *used = g_new0(bool, pt_profile_count(profile, PT_TABLE_LOCATIONS));
    uint32_t kept = 0;

    for (uint32_t id = 0; id < pt_profile_count(profile, PT_TABLE_CONTEXTS); id++)
        used[pt_profile_context(profile, id)->location] = true;
    for (uint32_t i = 0; i < released->len; i++) {
        uint32_t location = g_array_index(released, uint32_t, i);

        if (used[location])
            g_array_index(released, uint32_t, kept++) = location;
        else
            pt_stacks_free_location(profile, location);
    }
    g_array_set_size(released, kept);
    profile->compacted.locations = kept;
}

struct code_place {
    uint32_t function;
    uint64_t address;
};

static struct code_place place_of(const struct pt_profile *profile, uint32_t location)
{
    const struct pt_frame *frames;

    pt_profile_frames(profile, location, &frames);
    return (struct code_place){frames->function, pt_profile_location(profile, location)->address};
}

static int compare_places(const void *left, const void *right)
{
    const struct code_place *a = left, *b = right;

    if (a->function != b->function)
        return a->function < b->function ? -1 : 1;
    return (a->address > b->address) - (a->address < b->address);
}

/* Where samples have met generated code, in order. */
static GArray *list_sampled_places(const struct pt_profile *profile)
{
    uint32_t count = pt_profile_count(profile, PT_TABLE_LOCATIONS);
    g_autofree bool *is_piece = g_new0(bool, count);
    GArray *places = g_array_new(false, false, sizeof(struct code_place));

    for (uint32_t id = 0; id < pt_profile_count(profile, PT_TABLE_CODE); id++)
        is_piece[pt_profile_code(profile, id)->location] = true;
    for (uint32_t id = 0; id < count; id++) {
        uint32_t image = pt_profile_location(profile, id)->image;
        struct code_place place = place_of(profile, id);

        if (!is_piece[id] && pt_profile_image(profile, image)->kind == PT_MODULE_ANONYMOUS)
            g_array_append_val(places, place);
    }
    g_array_sort(places, compare_places);
    return places;
}

static bool has_place(const GArray *places, struct code_place start, uint64_t end)
{
    const struct code_place *sorted = (const struct code_place *)places->data;
    uint32_t low = 0;

    for (uint32_t high = places->len; low < high;) {
        uint32_t middle = low + (high - low) / 2;

        if (compare_places(&sorted[middle], &start) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low < places->len && sorted[low].function == start.function && sorted[low].address < end;
}

/* A method's pieces stay together, for as long as a sampled location lies within it. */
static void free_code(struct pt_profile *profile)
{
    GArray *rows = profile->tables[PT_TABLE_CODE].rows;
    struct pt_code *pieces = (struct pt_code *)rows->data;
    g_autoptr(GArray) places = rows->len ? list_sampled_places(profile) : NULL;
    uint32_t kept = 0;

    for (uint32_t first = 0, next = 0; first < rows->len; first = next) {
        struct code_place start = place_of(profile, pieces[first].location);
        uint64_t end = start.address;

        do {
            end += strlen(pieces[next++].bytes) / 2;
        } while (next < rows->len && pieces[next].entry == pieces[first].entry &&
                 pt_profile_location(profile, pieces[next].location)->address == end);

        bool sampled = has_place(places, start, end);
        for (uint32_t id = first; id < next; id++) {
            if (sampled)
                pieces[kept++] = pieces[id];
            else if (pieces[id].location != profile->overflow_location)
                pt_stacks_free_location(profile, pieces[id].location);
        }
    }
    g_array_set_size(rows, kept);
}

/* --- Functions --- */

/* Only those of generated code: the ids of all others are held outside the profile. */
static void free_functions(struct pt_profile *profile)
{
    GArray *spare = profile->tables[PT_TABLE_FUNCTIONS].spare;
    uint32_t count = pt_profile_count(profile, PT_TABLE_FUNCTIONS), before = spare->len;
    g_autofree bool *used = g_new0(bool, count);

    for (uint32_t id = 0; id < pt_profile_count(profile, PT_TABLE_LOCATIONS); id++) {
        const struct pt_location *location = pt_profile_location(profile, id);

        for (uint32_t i = 0; i < location->frame_count; i++)
            used[location->frames[i].function] = true;
    }
    for (uint32_t id = 0; id < count; id++) {
        struct pt_function *function = PT_ROW(profile, PT_TABLE_FUNCTIONS, struct pt_function, id);

        if (used[id] || function->flags & PT_FUNCTION_UNNAMED ||
            pt_profile_image(profile, function->image)->kind != PT_MODULE_ANONYMOUS ||
            pt_int_map_get(&profile->kept_functions, id))
            continue;
        *function = (struct pt_function){PT_IMAGE_MARKERS, .name = "", .signature = ""};
        g_array_append_val(spare, id);
    }
    if (spare->len > before)
        pt_table_reindex(profile, PT_TABLE_FUNCTIONS);
}

/* --- Texts --- */

static const struct text_field {
    enum pt_table table;
    size_t offset;
} text_fields[] = {
    {PT_TABLE_METRICS, offsetof(struct pt_metric, name)},
    {PT_TABLE_METRICS, offsetof(struct pt_metric, formula)},
    {PT_TABLE_PROCESSES, offsetof(struct pt_process, name)},
    {PT_TABLE_PROCESSES, offsetof(struct pt_process, host)},
    {PT_TABLE_PROCESSES, offsetof(struct pt_process, command)},
    {PT_TABLE_THREADS, offsetof(struct pt_thread, name)},
    {PT_TABLE_IMAGES, offsetof(struct pt_image, name)},
    {PT_TABLE_IMAGES, offsetof(struct pt_image, path)},
    {PT_TABLE_IMAGES, offsetof(struct pt_image, build_id)},
    {PT_TABLE_FUNCTIONS, offsetof(struct pt_function, name)},
    {PT_TABLE_FUNCTIONS, offsetof(struct pt_function, signature)},
    {PT_TABLE_DATA, offsetof(struct pt_datum, name)},
    {PT_TABLE_DATA, offsetof(struct pt_datum, place)},
    {PT_TABLE_NOTES, offsetof(struct pt_note, text)},
    {PT_TABLE_NOTES, offsetof(struct pt_note, remedy)},
    {PT_TABLE_FACTS, offsetof(struct pt_fact, key)},
    {PT_TABLE_FACTS, offsetof(struct pt_fact, value)},
    {PT_TABLE_CODE, offsetof(struct pt_code, bytes)},
    {PT_TABLE_FIELDS, offsetof(struct pt_field, name)},
    {PT_TABLE_FIELDS, offsetof(struct pt_field, element)},
};

static void keep_text(struct pt_profile *profile, GHashTable *unused, const char *text)
{
    void *own;

    if (*text && g_hash_table_steal_extended(unused, text, &own, NULL))
        g_hash_table_add(profile->loose_strings, own);
}

static void set_unused_texts_aside(struct pt_profile *profile)
{
    GHashTable *unused = profile->loose_strings;

    profile->loose_strings = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(text_fields); i++) {
        const struct text_field *field = &text_fields[i];

        for (uint32_t id = 0; id < pt_profile_count(profile, field->table); id++)
            keep_text(profile, unused,
                      G_STRUCT_MEMBER(const char *, pt_profile_row(profile, field->table, id),
                                      field->offset));
    }
    for (uint32_t id = 0; id < pt_profile_count(profile, PT_TABLE_LOCATIONS); id++) {
        const struct pt_location *location = pt_profile_location(profile, id);

        for (uint32_t i = 0; i < location->frame_count; i++)
            keep_text(profile, unused, location->frames[i].file);
    }

    GHashTableIter each;
    const char *text;
    for (g_hash_table_iter_init(&each, unused);
         g_hash_table_iter_next(&each, (void **)&text, NULL);)
        profile->string_bytes -= strlen(text) + PT_STRING_OVERHEAD;
    profile->compacted.text_bytes = profile->string_bytes;

    struct pt_unused_texts batch = {unused, profile->end};
    g_queue_push_tail(&profile->unused_texts, g_memdup2(&batch, sizeof(batch)));
}

void pt_unused_texts_destroy(void *unused)
{
    g_hash_table_unref(((struct pt_unused_texts *)unused)->texts);
    g_free(unused);
}

void pt_profile_free_unused_texts(struct pt_profile *profile)
{
    for (struct pt_unused_texts *oldest; (oldest = g_queue_peek_head(&profile->unused_texts)) &&
                                         oldest->since + TEXT_DELAY < profile->end;)
        pt_unused_texts_destroy(g_queue_pop_head(&profile->unused_texts));
}

void pt_compact_names(struct pt_profile *profile)
{
    free_locations(profile);
    free_code(profile);
    free_functions(profile);
    set_unused_texts_aside(profile);
}
