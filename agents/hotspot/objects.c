#include "agents/hotspot/objects.h"

#include "agents/hotspot/compressed_stream.h"

#define COMPACT_CLASS_SHIFT 42 /* of the class within a compact header */
#define FIRST_WITHOUT_ARRAY_GAP 23
#define MAX_ANCESTORS 64
#define MAX_FIELDS_SIZE 4096 /* only classes of the JDK are searched */

/* A field as JDK 11 and 17 have it. */
struct fixed_field {
    uint16_t access, name, signature, initial_value;
    uint16_t offset_low, offset_high; /* the offset is above two bits of a tag */
};

/* In later releases, each of these flags adds a number to a field. */
#define IS_INITIALIZED 1
#define IS_GENERIC 4
#define IS_CONTENDED 16

struct field_entry {
    uint32_t name, signature, offset;
};

static struct pt_jvm_encoding read_encoding(const struct pt_memory *memory, bool is_compressed,
                                            uint64_t base, uint64_t shift)
{
    if (!is_compressed)
        return (struct pt_jvm_encoding){.size = PT_WORD};
    return (struct pt_jvm_encoding){4, pt_memory_number(memory, shift, 4) % 32,
                                    pt_memory_pointer(memory, base)};
}

void pt_jvm_objects_init(struct pt_jvm_objects *objects, const struct pt_memory *memory,
                         const struct pt_jvm_layout *layout)
{
    uint32_t options = layout->options;

    *objects = (struct pt_jvm_objects){memory, layout, .are_readable = !(options & PT_JVM_Z),
                                       .have_compact_headers = options & PT_JVM_COMPACT_HEADERS};
    objects->references = read_encoding(memory, options & PT_JVM_COMPRESSED_REFERENCES,
                                        layout->statics.object_base, layout->statics.object_shift);
    objects->classes = read_encoding(memory, options & PT_JVM_COMPRESSED_CLASSES,
                                     layout->statics.class_base, layout->statics.class_shift);
}

static uint64_t decode(const struct pt_jvm_encoding *encoding, uint64_t stored)
{
    return stored ? encoding->base + (stored << encoding->shift) : 0;
}

uint64_t pt_jvm_resolve(const struct pt_jvm_objects *objects, uint64_t handle)
{
    return objects->are_readable ? pt_memory_pointer(objects->memory, handle & ~(PT_WORD - 1)) : 0;
}

static uint64_t read_field(const struct pt_jvm_objects *objects, uint64_t object,
                           struct pt_jvm_field field, size_t size)
{
    return object && field.offset ? pt_memory_number(objects->memory, object + field.offset, size)
                                  : 0;
}

uint64_t pt_jvm_reference(const struct pt_jvm_objects *objects, uint64_t object,
                          struct pt_jvm_field field)
{
    return decode(&objects->references,
                  read_field(objects, object, field, objects->references.size));
}

uint64_t pt_jvm_number(const struct pt_jvm_objects *objects, uint64_t object,
                       struct pt_jvm_field field)
{
    return read_field(objects, object, field, field.is_long ? 8 : 4);
}

uint64_t pt_jvm_class_of(const struct pt_jvm_objects *objects, uint64_t object)
{
    if (!object)
        return 0;
    return decode(&objects->classes,
                  objects->have_compact_headers
                      ? pt_memory_pointer(objects->memory, object) >> COMPACT_CLASS_SHIFT
                      : pt_memory_number(objects->memory, object + objects->layout->object.klass,
                                         objects->classes.size));
}

size_t pt_jvm_read_bytes(const struct pt_jvm_objects *objects, uint64_t array, void *bytes,
                         size_t most)
{
    uint64_t length_at = PT_WORD + (objects->have_compact_headers ? 0 : objects->classes.size);
    uint64_t first = length_at + sizeof(uint32_t);
    size_t size = array ? pt_memory_number(objects->memory, array + length_at, 4) : 0;

    if (objects->layout->version < FIRST_WITHOUT_ARRAY_GAP)
        first += first % PT_WORD;
    size = MIN(size, most);
    return size && pt_memory_read(objects->memory, array + first, bytes, size) ? size : 0;
}

uint64_t pt_jvm_mirrored_class(const struct pt_jvm_objects *objects, uint64_t mirror)
{
    uint64_t offset = pt_memory_number(objects->memory, objects->layout->statics.mirror_offset, 4);

    return offset ? pt_memory_pointer(objects->memory, mirror + offset) : 0;
}

/* The text of the Symbol that the word at @address points to. */
static char *symbol_at(const struct pt_jvm_objects *objects, uint64_t address)
{
    return pt_jvm_read_symbol(objects->memory, objects->layout,
                              pt_memory_pointer(objects->memory, address));
}

char *pt_jvm_class_name(const struct pt_jvm_objects *objects, uint64_t class)
{
    return class ? symbol_at(objects, class + objects->layout->klass.name) : NULL;
}

static uint64_t find_ancestor(const struct pt_jvm_objects *objects, uint64_t class,
                              const char *wanted)
{
    for (unsigned depth = 0; class && depth < MAX_ANCESTORS; depth++) {
        g_autofree char *name = pt_jvm_class_name(objects, class);

        if (g_strcmp0(name, wanted) == 0)
            return class;
        class = pt_memory_pointer(objects->memory, class + objects->layout->klass.super);
    }
    return 0;
}

static struct field_entry next_fixed_field(struct pt_jvm_stream *stream)
{
    struct fixed_field field = {0};

    stream->overran = stream->size - stream->position < sizeof(field);
    if (!stream->overran) {
        memcpy(&field, stream->bytes + stream->position, sizeof(field));
        stream->position += sizeof(field);
    }
    return (struct field_entry){field.name, field.signature,
                                ((uint32_t)field.offset_high << 16 | field.offset_low) >> 2};
}

static struct field_entry next_packed_field(struct pt_jvm_stream *stream)
{
    struct field_entry field;

    field.name = pt_jvm_stream_number(stream);
    field.signature = pt_jvm_stream_number(stream);
    field.offset = pt_jvm_stream_number(stream);
    pt_jvm_stream_number(stream); /* access */

    uint32_t flags = pt_jvm_stream_number(stream) & (IS_INITIALIZED | IS_GENERIC | IS_CONTENDED);
    for (int optional = __builtin_popcount(flags); optional > 0; optional--)
        pt_jvm_stream_number(stream);
    return field;
}

static bool constant_is(const struct pt_jvm_objects *objects, uint64_t class, uint32_t index,
                        const char *wanted)
{
    const struct pt_jvm_layout *layout = objects->layout;
    uint64_t pool = pt_memory_pointer(objects->memory, class + layout->klass.pool);
    g_autofree char *text = symbol_at(objects, pool + layout->pool.size_of + index * PT_WORD);

    return g_strcmp0(text, wanted) == 0;
}

struct pt_jvm_field pt_jvm_find_field(const struct pt_jvm_objects *objects, uint64_t class,
                                      const char *declarer, const char *name)
{
    const struct pt_jvm_layout *layout = objects->layout;
    const struct pt_memory *memory = objects->memory;
    bool packed = !layout->klass.field_count;

    class = find_ancestor(objects, class, declarer);
    if (!class)
        return (struct pt_jvm_field){0};

    /* An array of bytes or of shorts, which follow its length. */
    uint64_t array = pt_memory_pointer(memory, class + layout->klass.fields);
    uint64_t size = pt_memory_number(memory, array, 4) * (packed ? 1 : sizeof(uint16_t));
    uint8_t bytes[MAX_FIELDS_SIZE];
    struct pt_jvm_stream stream = {bytes, MIN(size, sizeof(bytes)), .version = layout->version};
    if (!pt_memory_read(memory, array + sizeof(uint32_t), bytes, stream.size))
        return (struct pt_jvm_field){0};

    uint64_t count = packed ? pt_jvm_stream_number(&stream)
                            : pt_memory_number(memory, class + layout->klass.field_count, 2);
    if (packed)
        pt_jvm_stream_number(&stream); /* of the fields that the JVM adds after those */
    for (uint64_t i = 0; i < count && !stream.overran; i++) {
        struct field_entry field = packed ? next_packed_field(&stream) : next_fixed_field(&stream);

        if (!stream.overran && constant_is(objects, class, field.name, name))
            return (struct pt_jvm_field){field.offset,
                                         constant_is(objects, class, field.signature, "J")};
    }
    return (struct pt_jvm_field){0};
}
