/* The tables that stacks are made of: images, functions, locations and contexts. */
#include "src/profile/internal.h"

#include <xxhash.h>

static void add_fixed_location(struct pt_profile *profile, uint32_t id, const char *name)
{
    struct pt_function function = {.image = PT_IMAGE_MARKERS, .name = name};
    struct pt_frame frame = {.function = pt_profile_intern_function(profile, &function)};

    pt_profile_name_location(profile, pt_profile_intern_location(profile, PT_IMAGE_MARKERS, id, 0),
                             &frame, 1);
}

void pt_stacks_clear_contexts(struct pt_profile *profile)
{
    g_array_set_size(profile->tables[PT_TABLE_CONTEXTS].rows, 0);
    pt_int_map_clear(&profile->tables[PT_TABLE_CONTEXTS].ids);
    g_byte_array_set_size(profile->truncated_contexts, 1)->data[PT_CONTEXT_ROOT] = false;
    pt_table_put(profile, PT_TABLE_CONTEXTS, PT_NONE, &(struct pt_context){0});
    pt_profile_intern_context(profile, PT_CONTEXT_ROOT, PT_LOCATION_TRUNCATED);
}

void pt_stacks_init(struct pt_profile *profile)
{
    profile->pending_frames = g_array_new(false, false, sizeof(struct pt_frame));
    profile->location_briefs = g_array_new(false, true, sizeof(struct pt_location_brief));
    profile->truncated_contexts = g_byte_array_new();

    add_fixed_location(profile, PT_LOCATION_ROOT, "[all]");
    add_fixed_location(profile, PT_LOCATION_TRUNCATED, "[truncated]");
    pt_profile_intern_image(profile, &(struct pt_image){.kind = PT_MODULE_MARKER});
    pt_stacks_clear_contexts(profile);

    /* The rows that every profile starts with never count as changed. */
    g_array_set_size(profile->tables[PT_TABLE_LOCATIONS].revisions, 0);
    profile->revision = 0;
}

void pt_stacks_deinit(struct pt_profile *profile)
{
    for (uint32_t id = 0; id < pt_profile_count(profile, PT_TABLE_LOCATIONS); id++)
        g_free((void *)pt_profile_location(profile, id)->frames);
    g_array_unref(profile->pending_frames);
    g_array_unref(profile->location_briefs);
    g_byte_array_unref(profile->truncated_contexts);
}

PT_DEFINE_GETTER(pt_profile_image, pt_image, PT_TABLE_IMAGES)
PT_DEFINE_GETTER(pt_profile_function, pt_function, PT_TABLE_FUNCTIONS)
PT_DEFINE_GETTER(pt_profile_location, pt_location, PT_TABLE_LOCATIONS)
PT_DEFINE_GETTER(pt_profile_context, pt_context, PT_TABLE_CONTEXTS)
PT_DEFINE_GETTER(pt_profile_code, pt_code, PT_TABLE_CODE)

void pt_profile_add_code(struct pt_profile *profile, const struct pt_code *code)
{
    struct pt_code row = *code;

    /* Each piece has a location of its own, so that bound is this table's too. */
    if (pt_bounds_text_is_full(profile) || pt_bounds_table_is_full(profile, PT_TABLE_LOCATIONS)) {
        pt_bounds_note(profile, "to bound memory, further generated code is not kept to annotate");
        return;
    }
    row.bytes = pt_profile_string(profile, code->bytes);
    pt_table_put(profile, PT_TABLE_CODE, PT_NONE, &row);
}

uint32_t pt_profile_frames(const struct pt_profile *profile, uint32_t location,
                           const struct pt_frame **frames)
{
    const struct pt_location *row = pt_profile_location(profile, location);

    *frames = row->frame_count
                  ? row->frames
                  : &g_array_index(profile->pending_frames, struct pt_frame, row->image);
    return MAX(row->frame_count, 1);
}

uint32_t pt_bounds_marker(struct pt_profile *profile, const char *name)
{
    bool bounded = profile->bounded;

    profile->bounded = false;
    uint32_t location = pt_profile_intern_marker(profile, name);
    profile->bounded = bounded;
    return location;
}

/* Stands for the locations and functions that are past the bounds. */
static uint32_t overflow_location(struct pt_profile *profile)
{
    if (!profile->overflow_location)
        profile->overflow_location = pt_bounds_marker(profile, PT_TOO_MANY);
    return profile->overflow_location;
}

uint32_t pt_profile_intern_image(struct pt_profile *profile, const struct pt_image *image)
{
    struct pt_image row;

    memset(&row, 0, sizeof(row));
    row.kind = image->kind;
    row.name = pt_profile_string(profile, image->name);
    row.path = pt_profile_string(profile, image->path);
    row.build_id = pt_profile_string(profile, image->build_id);
    row.fingerprint = image->fingerprint;

    uint32_t id = pt_table_intern(profile, PT_TABLE_IMAGES, &row, sizeof(row));
    if (id == profile->pending_frames->len) {
        g_autofree char *name = g_strconcat(row.name, "+?", NULL);
        struct pt_function function = {.image = id, .flags = PT_FUNCTION_UNNAMED, .name = name};
        struct pt_frame frame = {pt_profile_intern_function(profile, &function), 0, ""};

        g_array_append_val(profile->pending_frames, frame);
    }
    return id;
}

uint32_t pt_profile_intern_function(struct pt_profile *profile, const struct pt_function *function)
{
    struct pt_function row = *function;

    row.name = pt_profile_string(profile, function->name);
    row.signature = pt_profile_string(profile, function->signature);

    uint32_t id = pt_table_intern(profile, PT_TABLE_FUNCTIONS, &row, sizeof(row));
    return id != PT_NONE
               ? id
               : pt_profile_location(profile, overflow_location(profile))->frames->function;
}

static void update_brief(struct pt_profile *profile, uint32_t location)
{
    const struct pt_frame *frames;
    uint32_t count = pt_profile_frames(profile, location, &frames);

    g_array_index(profile->location_briefs, struct pt_location_brief, location) =
        (struct pt_location_brief){frames[count - 1].function, count > 1};
}

uint32_t pt_profile_intern_location(struct pt_profile *profile, uint32_t image, uint64_t address,
                                    uint32_t era)
{
    struct pt_location row = {.image = image, .era = era, .address = address};
    uint32_t id =
        pt_table_intern(profile, PT_TABLE_LOCATIONS, &row, offsetof(struct pt_location, frames));

    if (id == PT_NONE)
        return overflow_location(profile);
    if (id == profile->location_briefs->len) {
        g_array_set_size(profile->location_briefs, id + 1);
        /* The fixed locations come before their image, and are named at once. */
        if (image < profile->pending_frames->len)
            update_brief(profile, id);
    }
    return id;
}

uint32_t pt_profile_add_location(struct pt_profile *profile, uint32_t image, uint64_t address)
{
    if (pt_bounds_table_is_full(profile, PT_TABLE_LOCATIONS)) {
        pt_bounds_note(profile, PT_TOO_MANY_NAMES);
        return overflow_location(profile);
    }

    /* Its era keeps it apart from the address's other owners. It is never looked up. */
    uint32_t count = pt_profile_count(profile, PT_TABLE_LOCATIONS);
    profile->last_era = MAX(profile->last_era + 1, count);

    struct pt_location row = {.image = image, .era = profile->last_era, .address = address};
    uint32_t id = pt_table_put(profile, PT_TABLE_LOCATIONS,
                               pt_table_take_spare(profile, PT_TABLE_LOCATIONS), &row);
    if (id == count)
        g_array_set_size(profile->location_briefs, id + 1);
    update_brief(profile, id);
    return id;
}

void pt_stacks_free_location(struct pt_profile *profile, uint32_t location)
{
    struct pt_location *row = PT_ROW(profile, PT_TABLE_LOCATIONS, struct pt_location, location);

    g_free((void *)row->frames);
    *row = (struct pt_location){.image = PT_IMAGE_MARKERS, .era = PT_NONE};
    update_brief(profile, location);
    g_array_append_val(profile->tables[PT_TABLE_LOCATIONS].spare, location);
}

uint32_t pt_profile_intern_context(struct pt_profile *profile, uint32_t parent, uint32_t location)
{
    struct pt_profile_table *table = &profile->tables[PT_TABLE_CONTEXTS];
    uint32_t fresh = table->rows->len;
    struct pt_context row = {parent, location};
    uint32_t id = parent + 1;

    /* Most contexts are made right after their parent, and those need no entry in the map. */
    if (id != fresh && memcmp(pt_profile_context(profile, id), &row, sizeof(row)) != 0)
        id = pt_int_map_intern(&table->ids, pt_int_pair(parent, location), fresh);
    if (id == fresh) {
        guint8 truncated =
            location == PT_LOCATION_TRUNCATED || profile->truncated_contexts->data[parent];

        g_array_append_val(table->rows, row);
        g_byte_array_append(profile->truncated_contexts, &truncated, 1);
    }
    return id;
}

void pt_profile_name_location(struct pt_profile *profile, uint32_t location,
                              const struct pt_frame *frames, uint32_t count)
{
    if (location && location == profile->overflow_location)
        return;

    struct pt_location *row = PT_ROW(profile, PT_TABLE_LOCATIONS, struct pt_location, location);
    struct pt_frame *copy = g_memdup2(frames, count * sizeof(*frames));
    bool changed = count != row->frame_count;

    for (uint32_t i = 0; i < count; i++) {
        copy[i].file = pt_profile_string(profile, frames[i].file);
        changed = changed || memcmp(&copy[i], &row->frames[i], sizeof(*copy)) != 0;
    }
    if (!changed) {
        g_free(copy);
        return;
    }
    g_free((void *)row->frames);
    row->frames = copy;
    row->frame_count = count;
    update_brief(profile, location);
    pt_table_mark_changed(profile, PT_TABLE_LOCATIONS, location);
}

static uint64_t hash_text(const char *text, uint64_t seed)
{
    return XXH3_64bits_withSeed(text, text ? strlen(text) : 0, seed);
}

uint32_t pt_profile_intern_logical(struct pt_profile *profile, const struct pt_frame *frame)
{
    const struct pt_function *function = pt_profile_function(profile, frame->function);

    /* The address is made from the frame's text, so that it is the same in every recording. */
    uint64_t address = hash_text(function->name, pt_int_pair(function->flags, frame->line));
    address = hash_text(function->signature, address ^ function->twin);
    address = hash_text(frame->file, address);

    uint32_t location = pt_profile_intern_location(profile, function->image, address, 0);
    if (!pt_profile_location(profile, location)->frame_count)
        pt_profile_name_location(profile, location, frame, 1);
    return location;
}

uint32_t pt_profile_intern_marker(struct pt_profile *profile, const char *name)
{
    struct pt_function function = {.image = PT_IMAGE_MARKERS, .name = name};
    struct pt_frame frame = {.function = pt_profile_intern_function(profile, &function)};

    return frame.function == PT_FUNCTION_TRUNCATED ? PT_LOCATION_TRUNCATED
                                                   : pt_profile_intern_logical(profile, &frame);
}
