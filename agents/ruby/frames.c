#include "agents/ruby/frames.h"

#include "agents/ruby/names.h"
#include "agents/ruby/walk.h"

#define MOST_NAMES 65536
#define RESTLESS_FRAMES 4

struct known_frame {
    struct pt_ruby_frame frame; /* the key */
    pt_agent_frame_id id;
};

struct pt_ruby_frames {
    struct pt_ruby_vm *vm;
    GHashTable *known;   /* of struct known_frame */
    GHashTable *entries; /* a method's iseq to the entry that it was last seen with */
};

struct pt_ruby_source {
    const struct pt_ruby_heap *heap;
};

PT_RUBY_STEP bool pt_ruby_fetch(struct pt_ruby_source *source, __u64 address, void *bytes,
                                __u32 size)
{
    return source->heap->read(source->heap->user, address, bytes, size);
}

static guint hash_frame(const void *key)
{
    const struct pt_ruby_frame *frame = key;

    return (guint)(frame->pc / 8 * 31 + frame->entry / 8) ^ frame->stamp;
}

static gboolean same_frame(const void *left, const void *right)
{
    return memcmp(left, right, sizeof(struct pt_ruby_frame)) == 0;
}

struct pt_ruby_frames *pt_ruby_frames_create(struct pt_ruby_vm *vm)
{
    struct pt_ruby_frames frames = {vm, g_hash_table_new_full(hash_frame, same_frame, g_free, NULL),
                                    g_hash_table_new(NULL, NULL)};

    return g_memdup2(&frames, sizeof frames);
}

void pt_ruby_frames_destroy(struct pt_ruby_frames *frames)
{
    if (!frames)
        return;
    g_hash_table_unref(frames->known);
    g_hash_table_unref(frames->entries);
    g_free(frames);
}

const struct pt_ruby_stack *pt_ruby_stack_in(const void *bytes, size_t size)
{
    const struct pt_ruby_stack *stack = bytes;

    if (size < PT_RUBY_STACK_SIZE(0) || stack->tag != PT_RUBY_TAG_STACK ||
        stack->count > PT_RUBY_MAX_FRAMES || size < PT_RUBY_STACK_SIZE(stack->count))
        return NULL;
    return stack;
}

/* False if it has no name, or is torn so that its class cannot be told. */
static bool name_afresh(struct pt_ruby_frames *frames, struct pt_ruby_frame frame, bool may_be_torn,
                        struct pt_ruby_name *name)
{
    const struct pt_ruby_heap *heap = &frames->vm->heap;
    bool named = pt_ruby_name_frame(heap, &frame, name);

    if (name->entry_is_foreign && may_be_torn) {
        frame.entry = (uint64_t)g_hash_table_lookup(frames->entries, (void *)name->method_iseq);
        pt_ruby_name_clear(name);
        named = pt_ruby_name_frame(heap, &frame, name) && !name->entry_is_foreign;
    } else if (name->method_iseq && !name->entry_is_foreign) {
        g_hash_table_insert(frames->entries, (void *)name->method_iseq, (void *)frame.entry);
    }
    /* If the process ended meanwhile, a part of the name may be missing. */
    return named && pt_ruby_word(heap, frames->vm->address);
}

static bool is_still_there(const struct pt_ruby_frames *frames, const struct pt_ruby_frame *frame)
{
    const struct pt_ruby_heap *heap = &frames->vm->heap;

    return pt_ruby_stamp(&(struct pt_ruby_source){heap}, heap->layout, frame) == frame->stamp;
}

static struct known_frame *remember(struct pt_ruby_frames *frames,
                                    const struct pt_ruby_frame *frame)
{
    struct known_frame *known = g_hash_table_lookup(frames->known, frame);

    if (!known) {
        known = g_memdup2(&(struct known_frame){.frame = *frame}, sizeof(*known));
        g_hash_table_add(frames->known, known);
    }
    return known;
}

/* Where the code has gone by now, its last name stands, if need be without a line. Or else 0. */
static pt_agent_frame_id id_of(struct pt_ruby_frames *frames, const struct pt_ruby_frame *frame,
                               bool may_be_torn)
{
    struct pt_agent_host *host = frames->vm->host;
    struct known_frame *known = remember(frames, frame);

    if (known->id)
        return known->id;

    struct pt_ruby_frame anywhere = {
        .pc = 1, .iseq = frame->iseq, .entry = frame->entry, .stamp = frame->stamp};
    struct known_frame *method = remember(frames, &anywhere);
    struct pt_ruby_name name;

    if (name_afresh(frames, *frame, may_be_torn, &name) && is_still_there(frames, frame)) {
        known->id = pt_ruby_intern(host, 0, name.label, name.file, name.line);
        method->id = pt_ruby_intern(host, 0, name.label, name.file, 0);
    }
    pt_ruby_name_clear(&name);
    return known->id ?: method->id;
}

void pt_ruby_frames_trace(struct pt_ruby_frames *frames, const struct pt_ruby_stack *stack,
                          struct pt_ruby_trace *trace)
{
    const struct pt_ruby_layout *layout = frames->vm->heap.layout;

    if (g_hash_table_size(frames->known) >= MOST_NAMES) {
        g_hash_table_remove_all(frames->known);
        g_hash_table_remove_all(frames->entries);
    }
    trace->count = 0;
    trace->runs_are_known = true;
    trace->whole = stack->whole;
    for (const struct pt_ruby_frame *frame = stack->frames; frame < stack->frames + stack->count;
         frame++) {
        if (!pt_ruby_frame_is_shown(layout, frame))
            continue;

        pt_agent_frame_id id = id_of(frames, frame, trace->approximate);
        if (!id && trace->approximate && frame < stack->frames + RESTLESS_FRAMES) {
            trace->count = 0; /* it returned while it was being read, and so did its callees */
            continue;
        }
        trace->called_from_c[trace->count] = frame->pc && frame->flags & layout->flag_finish;
        trace->frames[trace->count++] = id ?: pt_ruby_marker(frames->vm->host, PT_RUBY_UNNAMED);
    }
}
