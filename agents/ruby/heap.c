#include "agents/ruby/heap.h"

#define LONGEST_TEXT 1024
#define MOST_CLASS_VARIABLES 128
#define SEARCH_PAGE 4096
#define SEARCH_REACH ((uint64_t)128 << 10)

/* Ruby keeps the following private, so no header has them. fit.c tries them. */
#define IDS_PER_PAGE 512
#define WORDS_PER_ID 2

struct table_entry {
    uint64_t hash;
    uint64_t key;
    uint64_t value;
};

struct symbol_tables {
    uint32_t last_id;
    uint64_t by_text;
    uint64_t by_id;
};

static bool may_be_pointer(uint64_t value)
{
    return value >= SEARCH_PAGE && value % 8 == 0;
}

static uint64_t flags_of(const struct pt_ruby_heap *heap, uint64_t object)
{
    return may_be_pointer(object) ? pt_ruby_word(heap, object) : 0;
}

bool pt_ruby_is_memo(const struct pt_ruby_heap *heap, uint64_t object, unsigned kind)
{
    return (flags_of(heap, object) & heap->layout->memo_mask) == kind;
}

uint64_t pt_ruby_item(const struct pt_ruby_heap *heap, uint64_t array, uint64_t index)
{
    const struct pt_ruby_layout *layout = heap->layout;
    uint64_t flags = flags_of(heap, array);

    if ((flags & layout->type_mask) != layout->type_array)
        return 0;
    if (flags & layout->array_is_embedded) {
        return index < (flags & layout->array_length_mask) >> layout->array_length_shift
                   ? pt_ruby_word(heap, array + layout->array_embedded + 8 * index)
                   : 0;
    }
    if (index >= pt_ruby_word(heap, array + layout->array_length))
        return 0;
    return pt_ruby_word(heap, pt_ruby_word(heap, array + layout->array_items) + 8 * index);
}

char *pt_ruby_string(const struct pt_ruby_heap *heap, uint64_t string)
{
    const struct pt_ruby_layout *layout = heap->layout;
    uint64_t flags = flags_of(heap, string);
    uint64_t length = (flags & layout->string_length_mask) >> layout->string_length_shift;
    uint64_t bytes = string + layout->string_embedded;
    char text[LONGEST_TEXT];

    if ((flags & layout->type_mask) != layout->type_string)
        return NULL;
    if (flags & layout->string_on_heap || !layout->string_length_mask)
        length = pt_ruby_word(heap, string + layout->string_length);
    if (flags & layout->string_on_heap)
        bytes = pt_ruby_word(heap, string + layout->string_bytes);
    length = MIN(length, sizeof text);
    return pt_memory_read(heap->memory, bytes, text, length) ? g_strndup(text, length) : NULL;
}

char *pt_ruby_serial_text(const struct pt_ruby_heap *heap, uint64_t serial)
{
    uint64_t page = pt_ruby_item(heap, heap->symbols, serial / IDS_PER_PAGE);

    return pt_ruby_string(heap, pt_ruby_item(heap, page, serial % IDS_PER_PAGE * WORDS_PER_ID));
}

char *pt_ruby_id_text(const struct pt_ruby_heap *heap, uint64_t id)
{
    return pt_ruby_serial_text(
        heap, id > heap->layout->last_operator_id ? id >> heap->layout->id_shift : id);
}

uint64_t pt_ruby_class_member(const struct pt_ruby_heap *heap, uint64_t class, unsigned offset)
{
    unsigned pointer = heap->layout->class_extension;

    return pt_ruby_word(heap, (pointer ? pt_ruby_word(heap, class + pointer) : class) + offset);
}

/* In Ruby 3.1, a class has a table of its variables. */
static uint64_t variable_in_table(const struct pt_ruby_heap *heap, uint64_t table, const char *name)
{
    const struct pt_ruby_layout *layout = heap->layout;
    uint64_t count = pt_ruby_word(heap, table + layout->table_end);
    struct table_entry entries[MOST_CLASS_VARIABLES];

    count = MIN(count, MOST_CLASS_VARIABLES);
    if (!pt_memory_read(heap->memory, pt_ruby_word(heap, table + layout->table_entries), entries,
                        count * sizeof(*entries)))
        return 0;
    for (uint64_t i = 0; i < count; i++) {
        g_autofree char *key = pt_ruby_id_text(heap, entries[i].key);

        if (g_strcmp0(key, name) == 0)
            return entries[i].value;
    }
    return 0;
}

/* In 3.2 it has their @values, and its shape and each of that one's ancestors name one. */
static uint64_t variable_by_shape(const struct pt_ruby_heap *heap, uint64_t flags, uint64_t values,
                                  const char *name)
{
    const struct pt_ruby_layout *layout = heap->layout;
    uint64_t shapes = pt_ruby_word(heap, heap->vm + layout->vm_shapes);
    uint32_t id = flags >> layout->shape_shift;

    for (int i = 0; id && id != UINT32_MAX && i < MOST_CLASS_VARIABLES; i++) {
        uint64_t shape = shapes + (uint64_t)id * layout->shape_size;
        uint64_t count = pt_ruby_half_word(heap, shape + layout->shape_count);
        g_autofree char *key =
            pt_ruby_id_text(heap, pt_ruby_word(heap, shape + layout->shape_name));

        if (g_strcmp0(key, name) == 0)
            return pt_ruby_word(heap, values + 8 * (count - 1));
        id = pt_ruby_half_word(heap, shape + layout->shape_parent);
    }
    return 0;
}

/* What a class or a module keeps in the member at @offset, or before 3.3 in the variable @name. */
static uint64_t class_property(const struct pt_ruby_heap *heap, uint64_t class, unsigned offset,
                               const char *name)
{
    const struct pt_ruby_layout *layout = heap->layout;
    uint64_t flags = flags_of(heap, class);
    uint64_t type = flags & layout->type_mask;

    if (type != layout->type_class && type != layout->type_module)
        return 0;
    if (offset)
        return pt_ruby_class_member(heap, class, offset);

    uint64_t variables = pt_ruby_class_member(heap, class, layout->extension_variables);
    return layout->shape_size ? variable_by_shape(heap, flags, variables, name)
                              : variable_in_table(heap, variables, name);
}

char *pt_ruby_method_prefix(const struct pt_ruby_heap *heap, uint64_t owner)
{
    const struct pt_ruby_layout *layout = heap->layout;
    uint64_t flags = flags_of(heap, owner);
    bool singleton =
        (flags & layout->type_mask) == layout->type_class && flags & layout->class_is_singleton;
    uint64_t named =
        singleton ? class_property(heap, owner, layout->extension_attached, "__attached__") : owner;
    g_autofree char *name =
        pt_ruby_string(heap, class_property(heap, named, layout->extension_path, "__classpath__"));

    /* As in Ruby's own backtraces, a method goes bare if its owner has no name. */
    if (!name)
        return flags ? g_strdup("") : NULL;
    return g_strconcat(name, singleton ? "." : "#", NULL);
}

static bool holds_symbols(struct pt_ruby_heap *heap, const struct symbol_tables *tables)
{
    if (tables->last_id <= heap->layout->last_operator_id || !may_be_pointer(tables->by_text) ||
        !may_be_pointer(tables->by_id))
        return false;
    heap->symbols = tables->by_id;

    g_autofree char *plus = pt_ruby_id_text(heap, '+');
    return g_strcmp0(plus, "+") == 0;
}

bool pt_ruby_find_symbols(struct pt_ruby_heap *heap, uint64_t neighbour)
{
    const size_t size = 2 * SEARCH_REACH;
    uint64_t start = neighbour / SEARCH_PAGE * SEARCH_PAGE - SEARCH_REACH;
    g_autofree uint8_t *bytes = g_malloc0(size);

    for (size_t at = 0; at < size; at += SEARCH_PAGE)
        pt_memory_read(heap->memory, start + at, bytes + at, SEARCH_PAGE);
    for (size_t at = 0; at + sizeof(struct symbol_tables) <= size; at += 8) {
        struct symbol_tables tables;

        memcpy(&tables, bytes + at, sizeof tables);
        if (holds_symbols(heap, &tables))
            return true;
    }
    heap->symbols = 0;
    return false;
}
