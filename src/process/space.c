#include "src/process/space.h"

#include <glib.h>
#include <stdatomic.h>
#include <string.h>

#define MAX_DISPLACED 64

static uint32_t new_layout(void)
{
    static atomic_uint last;

    return ++last;
}

void pt_space_init(struct pt_space *space)
{
    *space = (struct pt_space){.layout = new_layout()};
}

void pt_space_init_copy(struct pt_space *space, const struct pt_space *parent)
{
    /* A layout of its own, since parent and child may map different code at one free address. */
    pt_space_init(space);
    space->mappings = g_memdup2(parent->mappings, parent->count * sizeof(*parent->mappings));
    space->count = space->capacity = parent->count;
    space->displaced_sought = parent->displaced_sought;
    for (size_t i = 0; i < parent->displaced_count; i++)
        pt_space_note_displaced(space, &parent->displaced[i]);
}

void pt_space_deinit(struct pt_space *space)
{
    g_free(space->displaced);
    g_free(space->mappings);
}

static size_t first_ending_after(const struct pt_space *space, uint64_t runtime_addr)
{
    size_t low = 0;
    size_t high = space->count;

    while (low < high) {
        size_t middle = low + (high - low) / 2;

        if (space->mappings[middle].end > runtime_addr)
            high = middle;
        else
            low = middle + 1;
    }
    return low;
}

static bool same_code(const struct pt_mapping *a, const struct pt_mapping *b)
{
    return a->module == b->module && a->bias == b->bias && a->executable == b->executable;
}

void pt_space_note_displaced(struct pt_space *space, const struct pt_mapping *mapping)
{
    for (size_t i = 0; i < space->displaced_count; i++) {
        const struct pt_mapping *known = &space->displaced[i];

        if (same_code(known, mapping) && known->start <= mapping->start &&
            mapping->end <= known->end)
            return;
    }
    if (space->displaced_count == MAX_DISPLACED)
        memmove(space->displaced, space->displaced + 1,
                --space->displaced_count * sizeof(*mapping));
    space->displaced = g_renew(struct pt_mapping, space->displaced, space->displaced_count + 1);
    space->displaced[space->displaced_count++] = *mapping;
}

void pt_space_map(struct pt_space *space, const struct pt_mapping *mapping)
{
    if (mapping->start >= mapping->end)
        return;

    size_t first = first_ending_after(space, mapping->start);
    size_t past = first;
    bool replaces_code = false;
    for (; past < space->count && space->mappings[past].start < mapping->end; past++) {
        const struct pt_mapping *old = &space->mappings[past];

        replaces_code |= (old->executable || mapping->executable) && !same_code(old, mapping);
        if (old->executable && pt_mapping_has_file(old) && !pt_mapping_has_file(mapping))
            pt_space_note_displaced(space, old);
    }
    if (replaces_code)
        space->layout = new_layout();

    struct pt_mapping pieces[3];
    size_t count = 0;
    if (first < past && space->mappings[first].start < mapping->start) {
        pieces[count] = space->mappings[first];
        pieces[count++].end = mapping->start;
    }
    pieces[count++] = *mapping;
    if (first < past && space->mappings[past - 1].end > mapping->end) {
        pieces[count] = space->mappings[past - 1];
        pieces[count++].start = mapping->end;
    }

    size_t following = space->count - past;
    size_t total = first + count + following;
    if (total > space->capacity) {
        space->capacity = total + total / 2;
        space->mappings = g_renew(struct pt_mapping, space->mappings, space->capacity);
    }
    memmove(&space->mappings[first + count], &space->mappings[past], following * sizeof(*pieces));
    memcpy(&space->mappings[first], pieces, count * sizeof(*pieces));
    space->count = total;
}

bool pt_space_conflicts(const struct pt_space *space, const struct pt_mapping *mapping)
{
    for (size_t i = first_ending_after(space, mapping->start);
         i < space->count && space->mappings[i].start < mapping->end; i++) {
        const struct pt_mapping *old = &space->mappings[i];
        bool of_file =
            old->module->kind == PT_MODULE_FILE || mapping->module->kind == PT_MODULE_FILE;

        if (of_file && old->executable && !same_code(old, mapping))
            return true;
    }
    return false;
}

void pt_space_forget(struct pt_space *space, uint64_t start, uint64_t end)
{
    size_t first = first_ending_after(space, start);
    size_t past = first;

    while (past < space->count && space->mappings[past].start < end)
        past++;
    if (past == first)
        return;
    memmove(&space->mappings[first], &space->mappings[past],
            (space->count - past) * sizeof(*space->mappings));
    space->count -= past - first;
    space->layout = new_layout();
}

void pt_space_make_room(struct pt_space *space)
{
    size_t code = 0;

    for (size_t i = 0; i < space->count; i++) {
        if (space->mappings[i].executable)
            space->mappings[code++] = space->mappings[i];
    }
    space->count = MIN(code, space->count / 2);
    memmove(space->mappings, space->mappings + code - space->count,
            space->count * sizeof(*space->mappings));
    space->layout = new_layout();
}

const struct pt_mapping *pt_space_find(const struct pt_space *space, uint64_t runtime_addr)
{
    size_t index = first_ending_after(space, runtime_addr);

    if (index == space->count || space->mappings[index].start > runtime_addr)
        return NULL;
    return &space->mappings[index];
}
