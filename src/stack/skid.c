#include "src/stack/skid.h"

#include "src/jitcode/table.h"
#include "src/process/module_symbols.h"
#include "src/process/x86_decoder.h"
#include "src/stack/frames.h"

#define MOST_CALLS_IN_SKID 4
#define MOST_REMEMBERED 16384
#define LONGEST_SEARCH 65536 /* bytes of a function */

struct code_address {
    const struct pt_module *module;
    uint64_t elf_addr;
};

struct pt_skid {
    GHashTable *extents; /* by struct code_address: the ranges of the function there */
    uint8_t code[LONGEST_SEARCH];
};

static guint hash_place(const void *key)
{
    const struct code_address *place = key;

    return (guint)place->elf_addr * 31 + place->module->id;
}

static gboolean same_place(const void *one, const void *other)
{
    return !memcmp(one, other, sizeof(struct code_address));
}

struct pt_skid *pt_skid_create(void)
{
    struct pt_skid *skid = g_new(struct pt_skid, 1);

    skid->extents =
        g_hash_table_new_full(hash_place, same_place, g_free, (GDestroyNotify)g_array_unref);
    return skid;
}

void pt_skid_destroy(struct pt_skid *skid)
{
    g_hash_table_unref(skid->extents);
    g_free(skid);
}

/* The caller unrefs it. */
static GArray *extent_at(struct pt_skid *skid, const struct pt_mapping *mapping,
                         uint64_t runtime_addr)
{
    struct code_address place = {mapping->module, runtime_addr - mapping->bias};
    GArray *ranges = g_hash_table_lookup(skid->extents, &place);

    if (!ranges) {
        if (g_hash_table_size(skid->extents) >= MOST_REMEMBERED)
            g_hash_table_remove_all(skid->extents);
        ranges = pt_module_function_ranges(mapping->module, place.elf_addr);
        g_hash_table_insert(skid->extents, g_memdup2(&place, sizeof place), ranges);
    }
    return g_array_ref(ranges);
}

/* The mapping of @one, if @other lies in the same module at the same place; or NULL. */
static const struct pt_mapping *common_mapping(const struct pt_space *space, uint64_t one,
                                               uint64_t other)
{
    const struct pt_mapping *first = pt_space_find(space, one);
    const struct pt_mapping *second = pt_space_find(space, other);

    return first && second && first->module == second->module && first->bias == second->bias ? first
                                                                                             : NULL;
}

/* False too if no symbol or unwind entry gives the extent of the function at @one. */
static bool same_function(struct pt_skid *skid, const struct pt_space *space, uint64_t one,
                          uint64_t other)
{
    const struct pt_mapping *mapping = common_mapping(space, one, other);
    g_autoptr(GArray) ranges = mapping ? extent_at(skid, mapping, one) : NULL;

    return ranges && pt_ranges_find(ranges, other - mapping->bias);
}

static bool calls_start_of(const uint8_t *code, size_t size, uint64_t elf_addr, GArray *callee)
{
    for (const uint8_t *call = code, *end = code + size;
         (call = memchr(call, PT_X86_DIRECT_CALL, end - call)) &&
         end - call >= PT_X86_DIRECT_CALL_SIZE;
         call++) {
        const uint8_t *after = call + PT_X86_DIRECT_CALL_SIZE;
        uint64_t target = pt_x86_call_target(after, elf_addr + (after - code));
        const struct pt_address_range *range = pt_ranges_find(callee, target);
        if (range && range->start == target)
            return true;
    }
    return false;
}

/* Whether the function at @caller has a direct x86-64 call to the one at @callee. */
static bool has_call(struct pt_skid *skid, const struct pt_space *space, uint64_t caller,
                     uint64_t callee)
{
    const struct pt_mapping *mapping = common_mapping(space, caller, callee);
    if (!mapping)
        return false;

    g_autoptr(GArray) from = extent_at(skid, mapping, caller);
    g_autoptr(GArray) to = extent_at(skid, mapping, callee);
    for (guint i = 0; i < from->len; i++) {
        const struct pt_address_range *range = &g_array_index(from, struct pt_address_range, i);
        size_t size = MIN(range->end - range->start, sizeof skid->code);

        if (pt_module_read(mapping->module, range->start, skid->code, size) &&
            calls_start_of(skid->code, size, range->start, to))
            return true;
    }
    return false;
}

/* Makes the frame at @runtime_addr the innermost, in place of the first @count. */
static void replace_leaf(struct pt_walk *walk, uint32_t count, uint64_t runtime_addr)
{
    uint32_t outer = walk->frame_count - count;

    pt_walk_push(walk);
    memmove(walk->walker->frames + 1, walk->walker->frames + count,
            outer * sizeof(struct pt_walk_frame));
    walk->walker->frames[0] = (struct pt_walk_frame){runtime_addr, .kind = PT_WALK_NATIVE};
    walk->frame_count = outer + 1;
}

/* Between the event and the interrupt, its function may have called others, or have returned to a
 * caller that has gone on to another call. Returns false if neither fits. */
static bool join_interrupts_stack(struct pt_walk *walk, uint64_t event_pc)
{
    struct pt_skid *skid = walk->walker->skid;
    const struct pt_space *space = &walk->task->process->space;
    struct pt_walk_frame *frames = walk->walker->frames;

    /* Where functions have no known extent, the interrupt's own stack is the nearest true one. */
    if (!same_function(skid, space, event_pc, event_pc))
        return pt_space_find(space, event_pc) == pt_space_find(space, frames[0].runtime_addr) ||
               !pt_walk_frame_is_native(&frames[0]);
    for (uint32_t i = 0; i < MIN(walk->frame_count, MOST_CALLS_IN_SKID); i++) {
        if (pt_walk_frame_is_native(&frames[i]) &&
            same_function(skid, space, event_pc, frames[i].runtime_addr)) {
            frames[i].runtime_addr = event_pc;
            walk->frame_count -= i;
            memmove(frames, frames + i, walk->frame_count * sizeof(*frames));
            return true;
        }
    }
    for (uint32_t i = 0; i < MIN(walk->frame_count, MOST_CALLS_IN_SKID); i++) {
        if (pt_walk_frame_is_native(&frames[i]) &&
            has_call(skid, space, frames[i].runtime_addr, event_pc)) {
            replace_leaf(walk, i, event_pc);
            return true;
        }
    }
    return false;
}

/* From the event's registers, a stack holds only if the interrupt came in the same function. */
static bool has_stayed_in_function(struct pt_walk *walk, const struct pt_sample_event *sample)
{
    struct pt_task_process *process = walk->task->process;
    const struct pt_generated *code =
        process->code ? pt_code_table_find(process->code, &process->space, sample->ip) : NULL;

    if (code)
        return code == pt_code_table_find(process->code, &process->space, sample->interrupt_pc);
    return same_function(walk->walker->skid, &process->space, sample->ip, sample->interrupt_pc);
}

bool pt_skid_place_leaf(struct pt_walk *walk)
{
    const struct pt_sample_event *sample = walk->sample;

    if (!walk->frame_count || !sample->ip || sample->in_kernel)
        return true;
    if (!sample->interrupt_pc || sample->interrupt_pc == sample->ip) {
        if (walk->walker->frames[0].kind == PT_WALK_NATIVE)
            walk->walker->frames[0].runtime_addr = sample->ip;
        return true;
    }
    if (sample->starts_at_interrupt ? join_interrupts_stack(walk, sample->ip)
                                    : has_stayed_in_function(walk, sample))
        return true;
    replace_leaf(walk, walk->frame_count, sample->ip);
    return false;
}
