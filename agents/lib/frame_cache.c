#include "agents/lib/frame_cache.h"

#define MOST_NAMES 65536
#define SHORT_LIVED_FRAMES 4 /* the innermost, which may return during a late read */

struct known_frame {
    struct pt_raw_frame frame; /* the key */
    pt_agent_frame_id id;
};

static guint hash_frame(const void *key)
{
    const struct pt_raw_frame *frame = key;

    return (guint)(frame->pc / 8 * 31 + frame->method / 8) ^ frame->stamp;
}

static gboolean same_frame(const void *left, const void *right)
{
    return memcmp(left, right, sizeof(struct pt_raw_frame)) == 0;
}

static struct known_frame *remember(GHashTable *cache, const struct pt_raw_frame *frame)
{
    struct known_frame *known = g_hash_table_lookup(cache, frame);

    if (!known) {
        known = g_memdup2(&(struct known_frame){.frame = *frame}, sizeof(*known));
        g_hash_table_add(cache, known);
    }
    return known;
}

/* If the process has ended, a part of the name that was just read may be missing. */
static bool is_still_there(const struct pt_vm *vm, const struct pt_raw_frame *frame)
{
    struct pt_stack_reader reader = {vm->layout, vm->address, .memory = &vm->memory};

    return vm->interpreter->stamp_frame(&reader, frame) == frame->stamp &&
           pt_memory_read(&vm->memory, vm->address, &(char){0}, 1);
}

/* Where the code has gone by now, its last name stands, if need be without a line. Or else 0. */
static pt_agent_frame_id id_of(struct pt_vm *vm, const struct pt_raw_frame *frame, bool may_be_torn)
{
    struct known_frame *known = remember(vm->frame_cache, frame);

    if (known->id)
        return known->id;

    struct pt_raw_frame anywhere = {UINT64_MAX, frame->code, frame->method, .stamp = frame->stamp};
    struct known_frame *method = remember(vm->frame_cache, &anywhere);
    struct pt_frame_name name = {0};

    /* Before as well: other code may have its place while the name is read, and then give it back
     * to a new copy of the same. */
    if (is_still_there(vm, frame) && vm->interpreter->name_frame(vm, frame, may_be_torn, &name) &&
        is_still_there(vm, frame)) {
        known->id = pt_vm_intern(vm, 0, name);
        name.line = 0;
        method->id = pt_vm_intern(vm, 0, name);
    }
    g_free(name.label);
    g_free(name.file);
    return known->id ?: method->id;
}

void pt_name_stack(struct pt_vm *vm, const struct pt_raw_stack *raw, bool read_late,
                   struct pt_logical_stack *stack)
{
    if (!vm->frame_cache)
        vm->frame_cache = g_hash_table_new_full(hash_frame, same_frame, g_free, NULL);
    if (g_hash_table_size(vm->frame_cache) >= MOST_NAMES)
        g_hash_table_remove_all(vm->frame_cache);
    stack->count = 0;
    stack->whole = raw->whole;
    stack->approximate = read_late;
    stack->entries_are_known = true;
    for (uint32_t i = 0; i < raw->count; i++) {
        pt_agent_frame_id id = id_of(vm, &raw->frames[i], read_late);

        if (!id && read_late && i < SHORT_LIVED_FRAMES) {
            stack->count = 0; /* it returned while it was being read, and so did its callees */
            continue;
        }
        stack->is_entry[stack->count] = raw->frames[i].is_entry;
        stack->frames[stack->count++] =
            id ?: pt_vm_marker(vm, "[unknown %s frame]", vm->interpreter->name);
    }
}
