#include "agents/node/sites.h"

#include "agents/node/checkpoints.h"

#define DEEPEST_INLINING 64
#define GRANULE 32 /* no two pieces of code share one */
#define SLOT_BYTES 24

static void add_place(struct pt_v8 *v8, struct pt_v8_function *function, int32_t offset)
{
    struct pt_v8_place place = {.function = function};

    if (function) {
        place.line = pt_v8_script_line(function->script, offset, NULL);
        place.frame = pt_v8_function_intern(v8, function, place.line);
    }
    g_array_append_val(v8->places, place);
    v8->kept_bytes += sizeof(place);
}

static bool add_checkpoint(struct pt_v8 *v8, struct pt_v8_code *code, uint64_t address)
{
    struct pt_v8_checkpoint checkpoint;

    if (!code->is_maglev || !v8->heap.layout.at.maglev_needs_checkpoints ||
        !pt_v8_checkpoint_at(v8, code, address, &checkpoint))
        return false;
    if (checkpoint.may_be_deeper)
        add_place(v8, NULL, PT_V8_NOWHERE);
    for (uint32_t i = checkpoint.depth; i--;)
        add_place(v8, checkpoint.frames[i].function, checkpoint.frames[i].offset);
    return true;
}

static void add_places(struct pt_v8 *v8, struct pt_v8_code *code, uint64_t address)
{
    struct pt_v8_position position =
        pt_v8_position_at(&v8->heap.layout, code->positions, (int64_t)(address - code->start));
    bool has_positions = code->positions && g_bytes_get_size(code->positions);

    if (!has_positions && add_checkpoint(v8, code, address))
        return;
    if (!has_positions && code->call_count)
        add_place(v8, NULL, PT_V8_NOWHERE);
    for (int depth = 0; position.inlining != PT_V8_NOWHERE; depth++) {
        if ((uint32_t)position.inlining >= code->call_count || depth == DEEPEST_INLINING) {
            add_place(v8, NULL, PT_V8_NOWHERE);
            position.offset = PT_V8_NOWHERE;
            break;
        }

        const struct pt_v8_inlined_call *call = &code->calls[position.inlining];
        add_place(v8, call->callee, position.offset);
        position = call->from;
    }
    add_place(v8, code->function, position.offset);
}

struct pt_v8_site *pt_v8_site_at(struct pt_v8 *v8, uint64_t address)
{
    uint32_t number = pt_int_map_get(&v8->site_numbers, address);
    struct pt_v8_site *site =
        number ? &g_array_index(v8->sites, struct pt_v8_site, number - 1) : NULL;

    if (site && pt_v8_code_holds(v8, site->code))
        return site;
    if (pt_int_map_get(&v8->not_code, address / GRANULE))
        return NULL;

    struct pt_v8_code *code = pt_v8_code_search(v8, address);
    if (!code) {
        pt_int_map_intern(&v8->not_code, address / GRANULE, 1);
        return NULL;
    }
    if (site) {
        code->record.follows_another = true;
    } else {
        number = pt_int_map_intern(&v8->site_numbers, address, v8->sites->len + 1);
        site = &g_array_index(g_array_set_size(v8->sites, number), struct pt_v8_site, number - 1);
        v8->kept_bytes += sizeof(*site) + SLOT_BYTES;
    }
    *site = (struct pt_v8_site){code, v8->places->len, .bytecode_offset = INT32_MIN};
    if (code->kind == PT_V8_OPTIMISED)
        add_places(v8, code, address);
    site->place_count = v8->places->len - site->first_place;
    return site;
}
