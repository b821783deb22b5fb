#include "agents/node/heap.h"

#define MAP_TYPE 12
#define FIRST_OTHER_TYPE 128 /* those below are strings */
#define MOST_TYPES 4096
#define MOST_BYTES (4 << 20)
#define LONGEST_TEXT 4096
#define MOST_PIECES 256 /* of a string that was joined from others */
#define UNITS_PER_READ 16384

#define STRING_LENGTH 12
#define STRING_FIRST 16
#define STRING_SECOND 24
#define STRING_SIZE 32
#define RESOURCE_WORDS 6

/* The bits of a string's type. */
enum {
    SEQUENTIAL = 0,
    JOINED = 1,
    EXTERNAL = 2,
    SLICED = 3,
    THIN = 5,
    FORM_MASK = 7,
    ONE_BYTE = 8,
    UNCACHED = 16,
};

uint64_t pt_v8_field(const struct pt_v8_heap *heap, uint64_t object, uint64_t offset)
{
    return pt_v8_is_pointer(object)
               ? pt_memory_pointer(&heap->memory, pt_v8_address(object) + offset)
               : 0;
}

/* The maps of V8's own types never move. */
int32_t pt_v8_type_of_map(struct pt_v8_heap *heap, uint64_t map)
{
    uint32_t known = pt_int_map_get(&heap->types, map);
    uint16_t type;

    if (known)
        return (int32_t)known - 1;
    if (!pt_v8_is_pointer(map) ||
        !pt_memory_read(&heap->memory, pt_v8_address(map) + MAP_TYPE, &type, sizeof(type)))
        return -1;
    if (heap->types.count == MOST_TYPES)
        pt_int_map_clear(&heap->types);
    pt_int_map_intern(&heap->types, map, type + 1);
    return type;
}

int32_t pt_v8_read(struct pt_v8_heap *heap, uint64_t object, size_t size,
                   struct pt_memory_struct *copy)
{
    uint64_t address = pt_v8_address(object);
    size_t in_page = 4096 - address % 4096;

    /* A shorter object may be the last in its mapping. */
    if (!pt_v8_is_pointer(object) ||
        !(pt_memory_read_struct(&heap->memory, address, size, copy) ||
          (in_page < size && pt_memory_read_struct(&heap->memory, address, in_page, copy)))) {
        copy->size = 0;
        return -1;
    }
    return pt_v8_type_of_map(heap, pt_v8_word(copy, 0));
}

GBytes *pt_v8_read_bytes(struct pt_v8_heap *heap, uint64_t array, uint64_t offset)
{
    struct pt_memory_struct copy;

    if (pt_v8_read(heap, array, sizeof(copy.bytes), &copy) < FIRST_OTHER_TYPE)
        return NULL;

    uint64_t length = pt_v8_word(&copy, PT_WORD);
    uint32_t size = pt_v8_small_integer(length);
    if ((uint32_t)length || size > MOST_BYTES)
        return NULL;
    if (offset + size <= copy.size)
        return g_bytes_new(copy.bytes + offset, size);

    g_autofree void *bytes = g_malloc(size + 1);
    if (!pt_memory_read(&heap->memory, pt_v8_address(array) + offset, bytes, size))
        return NULL;
    return g_bytes_new_take(g_steal_pointer(&bytes), size);
}

struct string_visit {
    struct pt_v8_heap *heap;
    pt_v8_text_taker *take;
    void *user;
    uint32_t pieces;
};

static bool visit_units(struct string_visit *visit, uint64_t address, bool one_byte, uint32_t start,
                        uint32_t count)
{
    size_t width = one_byte ? 1 : 2;
    uint16_t units[UNITS_PER_READ];
    uint8_t bytes[UNITS_PER_READ];

    for (uint32_t done = 0, part; done < count; done += part) {
        part = MIN(count - done, UNITS_PER_READ);
        if (!pt_memory_read(&visit->heap->memory, address + width * start + width * done,
                            one_byte ? (void *)bytes : units, width * part))
            return false;
        for (uint32_t i = 0; one_byte && i < part; i++)
            units[i] = bytes[i];
        visit->take(visit->user, units, part);
    }
    return true;
}

/* Node's classes for external text have the pointer just before the length. */
static uint64_t text_of_resource(struct pt_v8_heap *heap, uint64_t resource, uint32_t length)
{
    for (uint64_t i = 2; i < RESOURCE_WORDS; i++) {
        if (pt_memory_pointer(&heap->memory, resource + i * PT_WORD) == length)
            return pt_memory_pointer(&heap->memory, resource + (i - 1) * PT_WORD);
    }
    return 0;
}

/* The length of @string, or -1 if it is none. */
static int64_t read_string(struct pt_v8_heap *heap, uint64_t string, struct pt_memory_struct *copy,
                           int32_t *type)
{
    *type = pt_v8_read(heap, string, STRING_SIZE, copy);
    if (*type < 0 || *type >= FIRST_OTHER_TYPE)
        return -1;
    return (int64_t)pt_memory_field(copy, STRING_LENGTH, sizeof(uint32_t));
}

/* NOLINTNEXTLINE(misc-no-recursion): MOST_PIECES bounds it. */
static bool visit_part(struct string_visit *visit, uint64_t string, uint32_t start, uint32_t count)
{
    struct pt_memory_struct copy;
    int32_t type;

    if (!count)
        return true;

    int64_t length = read_string(visit->heap, string, &copy, &type);
    if (length < (int64_t)start + count || ++visit->pieces > MOST_PIECES)
        return false;

    uint64_t first = pt_v8_word(&copy, STRING_FIRST);
    uint64_t second = pt_v8_word(&copy, STRING_SECOND);
    switch (type & FORM_MASK) {
    case SEQUENTIAL:
        return visit_units(visit, pt_v8_address(string) + STRING_FIRST, type & ONE_BYTE, start,
                           count);
    case EXTERNAL:
        return visit_units(visit,
                           type & UNCACHED ? text_of_resource(visit->heap, first, length) : second,
                           type & ONE_BYTE, start, count);
    case THIN:
        return visit_part(visit, first, start, count);
    case SLICED:
        return visit_part(visit, first, start + pt_v8_small_integer(second), count);
    case JOINED: {
        int64_t border = read_string(visit->heap, first, &copy, &type);
        uint32_t in_first = CLAMP(border - start, 0, count);

        return border >= 0 && visit_part(visit, first, start, in_first) &&
               visit_part(visit, second, start + in_first - border, count - in_first);
    }
    default:
        return false;
    }
}

bool pt_v8_visit_string(struct pt_v8_heap *heap, uint64_t string, uint32_t longest,
                        pt_v8_text_taker *take, void *user)
{
    struct pt_memory_struct copy;
    int32_t type;
    int64_t length = read_string(heap, string, &copy, &type);

    return length >= 0 && length <= longest &&
           visit_part(&(struct string_visit){heap, take, .user = user}, string, 0, length);
}

static void append_units(void *array, const uint16_t *units, size_t count)
{
    g_array_append_vals(array, units, count);
}

char *pt_v8_read_text(struct pt_v8_heap *heap, uint64_t string)
{
    g_autoptr(GArray) units = g_array_new(true, false, sizeof(uint16_t));

    if (!pt_v8_visit_string(heap, string, LONGEST_TEXT, append_units, units))
        return NULL;
    return g_utf16_to_utf8((const gunichar2 *)units->data, units->len, NULL, NULL, NULL);
}
