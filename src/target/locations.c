#include "src/target/locations.h"

#include <inttypes.h>

#include "src/base/clock.h"
#include "src/base/int_map.h"
#include "src/process/symbolizer.h"

#define LIVE_REQUEST_INTERVAL (250 * PT_MILLISECOND)
#define RECENT_LOCATION_BITS 13
#define RECENT_FUNCTION_BITS 11

/* Spares most frames the profile's table of locations, which is too large for the CPU's cache. */
struct recent_location {
    uint64_t address;
    uint32_t image;
    uint32_t location; /* 0 in a free slot */
};

/* Spares most answers the hashing of their texts, whose addresses tell them apart. */
struct recent_function {
    struct pt_function given;
    uint32_t id;
};

struct pt_locations {
    struct pt_profile *profile;
    struct pt_symbolizer *symbolizer;
    GArray *images;        /* by module id: its image, or 0 */
    uint64_t next_request; /* in a live run */
    GArray *requests;      /* not yet made; under the profile's lock, as are the next two */
    struct recent_location recent_locations[1 << RECENT_LOCATION_BITS];
    struct recent_function recent_functions[1 << RECENT_FUNCTION_BITS];
};

static uint32_t intern_function(struct pt_locations *locations, const struct pt_function *function)
{
    struct recent_function *slot =
        &locations->recent_functions[pt_int_hash((uintptr_t)function->name) >>
                                     (64 - RECENT_FUNCTION_BITS)];

    if (memcmp(&slot->given, function, sizeof(*function)) != 0)
        *slot = (struct recent_function){*function,
                                         pt_profile_intern_function(locations->profile, function)};
    return slot->id;
}

static void take_answer(struct pt_locations *locations, const struct pt_symbol_answer *answer)
{
    g_autofree struct pt_frame *frames = g_new(struct pt_frame, answer->frame_count);
    const struct pt_location *location = pt_profile_location(locations->profile, answer->ticket);
    uint32_t flags = location->era == PT_ERA_GLUE ? PT_FUNCTION_GLUE : 0;
    uint32_t count = location->era == PT_ERA_PHYSICAL ? 1 : answer->frame_count;

    for (uint32_t i = 0; i < count; i++) {
        const struct pt_source_frame *frame = &answer->frames[i];
        struct pt_function function = {location->image,
                                       flags | (frame->unnamed ? PT_FUNCTION_UNNAMED : 0),
                                       frame->name, frame->signature, frame->twin};

        frames[i] =
            (struct pt_frame){intern_function(locations, &function), frame->line, frame->file};
    }
    pt_profile_name_location(locations->profile, answer->ticket, frames, count);
}

static void take_answers(void *user, const struct pt_symbol_answer *answers, size_t count)
{
    struct pt_locations *locations = user;

    pt_profile_lock(locations->profile);
    for (size_t i = 0; i < count; i++)
        take_answer(locations, &answers[i]);
    pt_profile_unlock(locations->profile);
}

static void take_note(void *locations, enum pt_note_level level, const char *text,
                      const char *remedy)
{
    struct pt_profile *profile = ((struct pt_locations *)locations)->profile;

    pt_profile_tell(profile, &(struct pt_note){level, text, remedy});
}

struct pt_locations *pt_locations_create(struct pt_profile *profile)
{
    struct pt_locations *locations = g_new0(struct pt_locations, 1);

    locations->profile = profile;
    locations->symbolizer =
        pt_symbolizer_create((struct pt_symbol_listener){take_answers, take_note, locations});
    locations->images = g_array_new(false, true, sizeof(uint32_t));
    locations->requests = g_array_new(false, false, sizeof(struct pt_symbol_request));
    return locations;
}

void pt_locations_destroy(struct pt_locations *locations)
{
    pt_symbolizer_destroy(locations->symbolizer);
    g_array_unref(locations->requests);
    g_array_unref(locations->images);
    g_free(locations);
}

void pt_locations_request_names(struct pt_locations *locations, enum pt_naming_pace pace)
{
    GArray *requests = locations->requests;
    uint64_t now = pt_now();

    pt_profile_lock(locations->profile);
    bool urgent = pace == PT_NAME_NOW || (pace == PT_NAME_SOON && now >= locations->next_request);
    /* Large batches are cheapest, and the first small ones get the modules' tables under way. */
    if (requests->len &&
        (urgent || requests->len * 4 > pt_profile_count(locations->profile, PT_TABLE_LOCATIONS))) {
        pt_symbolizer_request(locations->symbolizer, (struct pt_symbol_request *)requests->data,
                              requests->len);
        g_array_set_size(requests, 0);
        locations->next_request = now + LIVE_REQUEST_INTERVAL;
    }
    pt_profile_unlock(locations->profile);
}

bool pt_locations_await_names(struct pt_locations *locations, uint64_t timeout)
{
    pt_locations_request_names(locations, PT_NAME_NOW);
    return pt_symbolizer_wait(locations->symbolizer, timeout);
}

uint32_t pt_locations_image(struct pt_locations *locations, const struct pt_module *module)
{
    if (module->id >= locations->images->len)
        g_array_set_size(locations->images, module->id + 1);

    uint32_t *image = &g_array_index(locations->images, uint32_t, module->id);
    if (!*image) {
        struct pt_image row = {module->kind, module->name, module->path, module->build_id,
                               module->fingerprint};

        *image = pt_profile_intern_image(locations->profile, &row);
        /* Its debug file may be within reach only while its process lives. */
        locations->next_request = 0;
    }
    return *image;
}

/* Code without a file has no entries to go by, so each mapping of it is one function. */
static uint32_t unnamed_function(struct pt_profile *profile, uint32_t image,
                                 const struct pt_mapping *mapping)
{
    g_autofree char *name =
        mapping ? g_strdup_printf("%s+0x%" PRIx64, mapping->module->name, mapping->start) : NULL;
    struct pt_function function = {
        .image = image, .flags = PT_FUNCTION_UNNAMED, .name = name ?: "[unknown]"};

    return pt_profile_intern_function(profile, &function);
}

uint32_t pt_locations_mapping_function(struct pt_locations *locations,
                                       const struct pt_mapping *mapping)
{
    return unnamed_function(locations->profile, pt_locations_image(locations, mapping->module),
                            mapping);
}

static uint32_t intern_location(struct pt_locations *locations, const struct pt_mapping *mapping,
                                uint64_t runtime_addr, enum pt_file_era era)
{
    static const struct pt_image unknown = {.kind = PT_MODULE_ANONYMOUS, .name = "[unknown]"};
    struct pt_profile *profile = locations->profile;
    uint32_t image = mapping ? pt_locations_image(locations, mapping->module)
                             : pt_profile_intern_image(profile, &unknown);
    uint64_t address = runtime_addr - (mapping ? mapping->bias : 0);
    uint32_t known = pt_profile_count(profile, PT_TABLE_LOCATIONS);
    bool has_file = mapping && mapping->module->kind != PT_MODULE_ANONYMOUS;
    uint32_t location = pt_profile_intern_location(profile, image, address, has_file ? era : 0);

    if (location < known)
        return location;
    if (!has_file)
        pt_profile_name_location(
            profile, location,
            &(struct pt_frame){.function = unnamed_function(profile, image, mapping)}, 1);
    else
        g_array_append_vals(locations->requests,
                            &(struct pt_symbol_request){address, mapping->module, location}, 1);
    return location;
}

uint32_t pt_locations_intern(struct pt_locations *locations, const struct pt_mapping *mapping,
                             uint64_t runtime_addr, enum pt_file_era era)
{
    if (!mapping || era != PT_ERA_PLAIN)
        return intern_location(locations, mapping, runtime_addr, era);

    uint32_t image = pt_locations_image(locations, mapping->module);
    uint64_t address = runtime_addr - mapping->bias;
    struct recent_location *slot =
        &locations->recent_locations[pt_int_hash(address + image) >> (64 - RECENT_LOCATION_BITS)];

    if (slot->address != address || slot->image != image || !slot->location)
        *slot = (struct recent_location){address, image,
                                         intern_location(locations, mapping, runtime_addr, era)};
    return slot->location;
}

static uint32_t intern_datum(struct pt_locations *locations, const char *name,
                             const struct pt_mapping *mapping)
{
    struct pt_datum datum = {name, mapping ? mapping->module->name : NULL};

    pt_profile_lock(locations->profile);
    uint32_t id = pt_profile_intern_datum(locations->profile, &datum);
    pt_profile_unlock(locations->profile);
    return id;
}

uint32_t pt_locations_datum(struct pt_locations *locations, const struct pt_space *space,
                            uint64_t runtime_addr)
{
    const struct pt_mapping *mapping = pt_space_find(space, runtime_addr);
    if (!mapping)
        return intern_datum(locations, "[unmapped]", NULL);

    uint64_t start;
    g_autofree char *name =
        pt_module_variable_at(mapping->module, runtime_addr - mapping->bias, &start);
    if (!name && strcmp(mapping->module->name, "[anon]") == 0)
        name = g_strdup_printf("[anon]+0x%" PRIx64, mapping->start);
    return intern_datum(locations, name ?: mapping->module->name, mapping);
}

/* Often only code is reported as mapped, and then a file's data lies somewhere after its code. */
static const struct pt_mapping *file_at_or_below(const struct pt_space *space,
                                                 uint64_t runtime_addr)
{
    const struct pt_mapping *found = NULL;

    for (size_t i = 0; i < space->count && space->mappings[i].start <= runtime_addr; i++) {
        if (space->mappings[i].module->kind == PT_MODULE_FILE)
            found = &space->mappings[i];
    }
    return found;
}

uint32_t pt_locations_object(struct pt_locations *locations, const struct pt_space *space,
                             uint64_t runtime_addr, const char *kind)
{
    const struct pt_mapping *file = file_at_or_below(space, runtime_addr);
    uint64_t elf_addr = file ? runtime_addr - file->bias : 0;
    uint64_t start = 0;
    g_autofree char *variable = file ? pt_module_variable_at(file->module, elf_addr, &start) : NULL;
    g_autofree char *name = !variable ? g_strdup_printf("%s 0x%" PRIx64, kind, runtime_addr)
                            : elf_addr == start
                                ? g_strdup(variable)
                                : g_strdup_printf("%s+0x%" PRIx64, variable, elf_addr - start);

    return intern_datum(locations, name, variable ? file : pt_space_find(space, runtime_addr));
}

char *pt_locations_variable(const struct pt_space *space, uint64_t runtime_addr)
{
    const struct pt_mapping *file = file_at_or_below(space, runtime_addr);

    return file ? pt_module_variable_at(file->module, runtime_addr - file->bias, &(uint64_t){0})
                : NULL;
}
