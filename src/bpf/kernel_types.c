#include "src/bpf/kernel_types.h"

#include <linux/btf.h>
#include <stdbool.h>
#include <string.h>

#include "src/base/int_map.h"

#define KIND_ENUM64 19 /* which older headers lack */
#define HEAD_WORDS (sizeof(struct btf_type) / sizeof(uint32_t))

/* What follows a type's head, in words: so many once, and so many for each member. A member starts
 * with its name. */
static const struct {
    uint8_t once, each;
} tails[KIND_ENUM64 + 1] = {
    [BTF_KIND_INT] = {1, 0},   [BTF_KIND_ARRAY] = {3, 0},   [BTF_KIND_STRUCT] = {0, 3},
    [BTF_KIND_UNION] = {0, 3}, [BTF_KIND_ENUM] = {0, 2},    [BTF_KIND_FUNC_PROTO] = {0, 2},
    [BTF_KIND_VAR] = {1, 0},   [BTF_KIND_DATASEC] = {0, 3}, [BTF_KIND_DECL_TAG] = {1, 0},
    [KIND_ENUM64] = {0, 3},
};

struct btf_selection {
    const uint32_t *words; /* of all types */
    const char *names;
    uint32_t names_size;
    uint32_t *starts; /* in words, by id */
    uint32_t count;

    struct pt_int_map beginnings; /* of the wanted names, which spares hashing most others */
    GArray *chosen;               /* old ids, in the order of the new ones */
    struct pt_int_map new_ids;
    GArray *new_words;
    GString *new_names;
};

static size_t words_of(const struct btf_type *type)
{
    unsigned kind = BTF_INFO_KIND(type->info);

    return HEAD_WORDS + tails[kind].once + tails[kind].each * BTF_INFO_VLEN(type->info);
}

static const char *name_at(const struct btf_selection *selection, uint32_t offset)
{
    return offset < selection->names_size ? selection->names + offset : "";
}

static uint32_t choose(struct btf_selection *selection, uint32_t id)
{
    if (!id || id >= selection->count)
        return 0;

    uint32_t new_id = pt_int_map_intern(&selection->new_ids, id, selection->chosen->len + 1);
    if (new_id > selection->chosen->len)
        g_array_append_val(selection->chosen, id);
    return new_id;
}

static uint64_t beginning_of(const char *name)
{
    uint64_t letters = 0;

    for (int i = 0; i < 5 && name[i]; i++)
        letters = letters << 8 | (uint8_t)name[i];
    return letters;
}

static void add_beginning(void *name, void *id, void *selection)
{
    pt_int_map_intern(&((struct btf_selection *)selection)->beginnings, beginning_of(name), 1);
}

static bool choose_named(struct btf_selection *selection, size_t size, GHashTable *ids,
                         bool with_functions)
{
    uint32_t kinds = 1 << BTF_KIND_STRUCT | 1 << BTF_KIND_UNION | 1 << BTF_KIND_ENUM |
                     1 << KIND_ENUM64 | 1 << BTF_KIND_TYPEDEF | with_functions << BTF_KIND_FUNC;
    void *name, *first;

    for (size_t at = 0; at + HEAD_WORDS <= size;) {
        const struct btf_type *type = (const struct btf_type *)(selection->words + at);
        unsigned kind = BTF_INFO_KIND(type->info);
        uint32_t id = selection->count++;

        if (kind > KIND_ENUM64 || words_of(type) > size - at)
            return false;
        selection->starts[id] = at;
        at += words_of(type);
        if (!(kinds >> kind & 1) ||
            !pt_int_map_get(&selection->beginnings,
                            beginning_of(name_at(selection, type->name_off))) ||
            !g_hash_table_lookup_extended(ids, name_at(selection, type->name_off), &name, &first))
            continue;
        if (!first || kind == BTF_KIND_FUNC)
            g_hash_table_insert(ids, g_strdup(name), GUINT_TO_POINTER(id));
        if (kind != BTF_KIND_FUNC)
            choose(selection, id);
    }
    return true;
}

static uint32_t copy_name(struct btf_selection *selection, uint32_t offset)
{
    const char *name = name_at(selection, offset);
    uint32_t new_offset = selection->new_names->len;

    if (!*name)
        return 0;
    g_string_append_len(selection->new_names, name, (gssize)strlen(name) + 1);
    return new_offset;
}

static void copy_type(struct btf_selection *selection, uint32_t id)
{
    const struct btf_type *old = (const void *)(selection->words + selection->starts[id]);
    size_t start = selection->new_words->len;

    g_array_append_vals(selection->new_words, old, words_of(old));

    uint32_t *words = &g_array_index(selection->new_words, uint32_t, start);
    struct btf_type *type = (struct btf_type *)words;
    uint32_t *tail = words + HEAD_WORDS;
    unsigned kind = BTF_INFO_KIND(type->info);

    type->name_off = copy_name(selection, type->name_off);
    for (uint32_t *member = tail; tails[kind].each && member < words + words_of(type);
         member += tails[kind].each) {
        member[0] = copy_name(selection, member[0]);
        if (kind != BTF_KIND_ENUM && kind != KIND_ENUM64)
            member[1] = choose(selection, member[1]);
    }
    switch (kind) {
    case BTF_KIND_PTR:
        type->type = 0;
        break;
    case BTF_KIND_ARRAY: /* of what, and by what index */
        tail[0] = choose(selection, tail[0]);
        tail[1] = choose(selection, tail[1]);
        break;
    case BTF_KIND_TYPEDEF:
    case BTF_KIND_VOLATILE:
    case BTF_KIND_CONST:
    case BTF_KIND_RESTRICT:
    case BTF_KIND_TYPE_TAG:
    case BTF_KIND_FUNC_PROTO:
        type->type = choose(selection, type->type);
        break;
    default:
        break;
    }
}

static GBytes *write_chosen(struct btf_selection *selection)
{
    g_autoptr(GArray) words = selection->new_words = g_array_new(false, false, sizeof(uint32_t));
    g_autoptr(GString) names = selection->new_names = g_string_new_len("", 1);
    GByteArray *btf = g_byte_array_new();

    for (guint i = 0; i < selection->chosen->len; i++) /* which grows meanwhile */
        copy_type(selection, g_array_index(selection->chosen, uint32_t, i));

    uint32_t size = words->len * sizeof(uint32_t);
    struct btf_header header = {BTF_MAGIC,        BTF_VERSION,     .hdr_len = sizeof(header),
                                .type_len = size, .str_off = size, .str_len = names->len};
    g_byte_array_append(btf, (const guint8 *)&header, sizeof(header));
    g_byte_array_append(btf, (const guint8 *)words->data, size);
    g_byte_array_append(btf, (const guint8 *)names->str, names->len);
    return g_byte_array_free_to_bytes(btf);
}

static bool is_sound(const struct btf_header *header, size_t size)
{
    if (size < sizeof(*header) || header->magic != BTF_MAGIC || !header->str_len)
        return false;

    uint64_t types = (uint64_t)header->hdr_len + header->type_off;
    uint64_t names_end = (uint64_t)header->hdr_len + header->str_off + header->str_len;
    return types % sizeof(uint32_t) == 0 && types + header->type_len <= size && names_end <= size &&
           !((const char *)header)[names_end - 1];
}

GBytes *pt_btf_select(GBytes *all, GHashTable *ids, gboolean with_functions)
{
    size_t size;
    const struct btf_header *header = g_bytes_get_data(all, &size);

    if (!is_sound(header, size))
        return NULL;

    const char *body = (const char *)header + header->hdr_len;
    g_autofree uint32_t *starts = g_new(uint32_t, header->type_len / sizeof(struct btf_type) + 1);
    g_autoptr(GArray) chosen = g_array_new(false, false, sizeof(uint32_t));
    struct btf_selection selection = {(const uint32_t *)(body + header->type_off),
                                      body + header->str_off,
                                      header->str_len,
                                      starts,
                                      .count = 1,
                                      .chosen = chosen};

    g_hash_table_foreach(ids, add_beginning, &selection);

    GBytes *btf = choose_named(&selection, header->type_len / sizeof(uint32_t), ids, with_functions)
                      ? write_chosen(&selection)
                      : NULL;

    pt_int_map_clear(&selection.beginnings);
    pt_int_map_clear(&selection.new_ids);
    return btf;
}

GBytes *pt_btf_read(const char *path)
{
    g_autoptr(GMappedFile) mapped = g_mapped_file_new(path, false, NULL); /* from Linux 6.16 */
    char *contents;
    size_t size;

    if (mapped)
        return g_mapped_file_get_bytes(mapped);
    return g_file_get_contents(path, &contents, &size, NULL) ? g_bytes_new_take(contents, size)
                                                             : NULL;
}
