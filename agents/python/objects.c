#include "agents/python/objects.h"

#define LONGEST_STRING 4096
#define LONGEST_BYTES (4 << 20)
#define MOST_ITEMS 16384
#define MOST_INTERPRETERS 64
#define MOST_THREADS 4096
#define VALUES_BEFORE_OBJECT 32 /* in 3.11 */

enum type_flag {
    HAS_INLINE_VALUES = 1 << 2, /* from 3.13 on */
    HAS_MANAGED_DICT = 1 << 4,  /* from 3.11 on */
    IS_BYTES = 1 << 27,
    IS_STRING = 1 << 28,
    IS_DICT = 1 << 29,
};

/* A string's state, from its kind upwards. */
enum string_state {
    CHARACTER_SIZE = 7,
    IS_COMPACT = 8,
    IS_ASCII = 16,
};

static uint64_t type_of(const struct pt_python_heap *heap, uint64_t object)
{
    return object ? pt_python_word(heap, object + heap->layout->object_type) : 0;
}

static uint64_t flags_of(const struct pt_python_heap *heap, uint64_t type)
{
    return type ? pt_python_word(heap, type + heap->layout->type_flags) : 0;
}

bool pt_python_is_a(const struct pt_python_heap *heap, uint64_t object, const char *type)
{
    uint64_t name = pt_python_word(heap, type_of(heap, object) + heap->layout->type_name);
    struct pt_memory_text text;

    return pt_memory_read_text(heap->memory, name, &text) && g_str_equal(text.text, type);
}

char *pt_python_string(const struct pt_python_heap *heap, uint64_t object)
{
    const struct pt_python_layout *layout = heap->layout;
    struct pt_memory_struct head;

    if (!pt_memory_read_struct(heap->memory, object, layout->string_ascii_data, &head) ||
        !(flags_of(heap, pt_memory_field(&head, layout->object_type, PT_WORD)) & IS_STRING))
        return NULL;

    uint32_t state = pt_memory_field(&head, layout->string_state, 4) >> layout->string_kind_shift;
    size_t width = state & CHARACTER_SIZE;
    size_t length = MIN(pt_memory_field(&head, layout->string_length, PT_WORD), LONGEST_STRING);
    uint64_t data = !(state & IS_COMPACT) ? pt_python_word(heap, object + layout->string_data)
                    : state & IS_ASCII    ? object + layout->string_ascii_data
                                          : object + layout->string_data;
    uint8_t characters[LONGEST_STRING * sizeof(gunichar)];
    if ((width != 1 && width != 2 && width != 4) ||
        !pt_memory_read(heap->memory, data, characters, length * width))
        return NULL;

    GString *text = g_string_sized_new(length);
    for (size_t i = 0; i < length; i++) {
        gunichar character = 0;

        memcpy(&character, characters + i * width, width);
        g_string_append_unichar(text,
                                character && g_unichar_validate(character) ? character : 0xfffd);
    }
    return g_string_free(text, false);
}

GBytes *pt_python_bytes(const struct pt_python_heap *heap, uint64_t object)
{
    uint64_t size = pt_python_word(heap, object + heap->layout->object_size);

    if (!(flags_of(heap, type_of(heap, object)) & IS_BYTES) || size > LONGEST_BYTES)
        return NULL;

    g_autofree void *bytes = g_malloc(size);
    return pt_memory_read(heap->memory, object + heap->layout->bytes_data, bytes, size)
               ? g_bytes_new_take(g_steal_pointer(&bytes), size)
               : NULL;
}

/* The size in bytes of the hash table that lies before the items. */
static uint64_t index_size(const struct pt_python_layout *layout,
                           const struct pt_memory_struct *keys)
{
    if (layout->minor >= 11)
        return UINT64_C(1) << pt_memory_field(keys, layout->keys_index_size, 1) % 64;

    uint64_t slots = pt_memory_field(keys, layout->keys_index_size, PT_WORD);
    return slots * (slots <= UINT8_MAX ? 1 : slots <= UINT16_MAX ? 2 : 4);
}

/* The items of a table of @keys, with the values that it has itself. Deleted ones have no key. */
static GArray *items_in(const struct pt_python_heap *heap, uint64_t keys)
{
    const struct pt_python_layout *layout = heap->layout;
    GArray *items = g_array_new(false, false, sizeof(struct pt_python_item));
    struct pt_memory_struct head;

    if (!pt_memory_read_struct(heap->memory, keys, layout->keys_index, &head))
        return items;

    bool has_hashes = layout->minor < 11 || !pt_memory_field(&head, layout->keys_kind, 1);
    size_t width = has_hashes ? 3 : 2;
    size_t count = MIN(pt_memory_field(&head, layout->keys_count, PT_WORD), MOST_ITEMS);
    g_autofree uint64_t *words = g_new(uint64_t, count * width);
    if (!pt_memory_read(heap->memory, keys + layout->keys_index + index_size(layout, &head), words,
                        count * width * PT_WORD))
        return items;
    for (size_t i = 0; i < count; i++) {
        const uint64_t *end = words + (i + 1) * width;
        struct pt_python_item item = {has_hashes ? end[-3] : 0, end[-2], end[-1]};

        g_array_append_val(items, item);
    }
    return items;
}

static uint64_t keys_of(const struct pt_python_heap *heap, uint64_t dict)
{
    return flags_of(heap, type_of(heap, dict)) & IS_DICT
               ? pt_python_word(heap, dict + heap->layout->dict_keys)
               : 0;
}

GArray *pt_python_items(const struct pt_python_heap *heap, uint64_t dict)
{
    return items_in(heap, keys_of(heap, dict));
}

static bool is_key(const struct pt_python_heap *heap, uint64_t object,
                   const struct pt_python_key *key)
{
    if (!object || pt_python_word(heap, object + heap->layout->string_length) != strlen(key->text))
        return false;

    g_autofree char *text = pt_python_string(heap, object);
    return g_strcmp0(text, key->text) == 0;
}

/* Its index, or items->len. Each string that is compared takes a read, so few are. */
static uint32_t find_key(const struct pt_python_heap *heap, uint64_t keys, const GArray *items,
                         struct pt_python_key *key)
{
    const struct pt_python_item *all = (const struct pt_python_item *)items->data;

    for (uint32_t i = 0; key->address && i < items->len; i++) {
        if (all[i].key == key->address)
            return i;
    }
    for (uint64_t i = keys == key->searched_keys ? key->searched_count : 0; i < items->len; i++) {
        if (is_key(heap, all[i].key, key)) {
            key->address = all[i].key;
            return i;
        }
    }
    key->searched_keys = keys;
    key->searched_count = items->len;
    return items->len;
}

/* Instances of a class share their @keys, and have only @values each. */
static uint64_t value_for(const struct pt_python_heap *heap, uint64_t keys, uint64_t values,
                          struct pt_python_key *key)
{
    g_autoptr(GArray) items = items_in(heap, keys);
    uint32_t index = find_key(heap, keys, items, key);

    if (index == items->len)
        return 0;
    return values ? pt_python_word(heap, values + heap->layout->values_items + index * PT_WORD)
                  : g_array_index(items, struct pt_python_item, index).value;
}

uint64_t pt_python_lookup(const struct pt_python_heap *heap, uint64_t dict,
                          struct pt_python_key *key)
{
    uint64_t keys = keys_of(heap, dict);

    return keys ? value_for(heap, keys, pt_python_word(heap, dict + heap->layout->dict_values), key)
                : 0;
}

uint64_t pt_python_attribute(const struct pt_python_heap *heap, uint64_t object,
                             struct pt_python_key *name)
{
    const struct pt_python_layout *layout = heap->layout;
    uint64_t type = type_of(heap, object);
    uint64_t flags = flags_of(heap, type);

    if (layout->minor < 11 || !(flags & HAS_MANAGED_DICT)) {
        int64_t offset = (int64_t)pt_python_word(heap, type + layout->type_dict_offset);

        return offset > 0 ? pt_python_lookup(heap, pt_python_word(heap, object + offset), name) : 0;
    }

    /* It has no dict until somebody asks for one. */
    uint64_t dict = pt_python_word(heap, object + layout->object_dict);
    uint64_t values = 0;
    if (layout->minor == 12 && dict % 2)
        values = dict + 1;
    else if (dict)
        return pt_python_lookup(heap, dict, name);
    else if (layout->minor == 11)
        values = pt_python_word(heap, object - VALUES_BEFORE_OBJECT);
    else if (layout->minor >= 13 && flags & HAS_INLINE_VALUES)
        values = object + pt_python_word(heap, type + layout->type_size);
    return values ? value_for(heap, pt_python_word(heap, type + layout->type_shared_keys), values,
                              name)
                  : 0;
}

static GArray *follow_list(const struct pt_python_heap *heap, uint64_t head, int32_t next,
                           uint32_t most)
{
    GArray *list = g_array_new(false, false, sizeof(uint64_t));

    for (uint64_t at = pt_python_word(heap, head); at && list->len < most;
         at = pt_python_word(heap, at + next))
        g_array_append_val(list, at);
    return list;
}

GArray *pt_python_interpreters(const struct pt_python_heap *heap, uint64_t runtime)
{
    return follow_list(heap, runtime + heap->layout->runtime_interpreters,
                       heap->layout->interpreter_next, MOST_INTERPRETERS);
}

GArray *pt_python_threads(const struct pt_python_heap *heap, uint64_t interpreter)
{
    return follow_list(heap, interpreter + heap->layout->interpreter_threads,
                       heap->layout->thread_next, MOST_THREADS);
}
