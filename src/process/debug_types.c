#include "src/process/debug_types.h"

#include <dwarf.h>
#include <inttypes.h>

#include "src/process/debug_names.h"

#define MAX_NESTING 32
#define MAX_DIMENSIONS 8
#define MAX_NAME 200 /* of a member */
#define UNLIMITED (UINT64_C(1) << 47)

struct type_member {
    uint64_t offset;
    uint64_t extent;
    const char *name; /* NULL for one that the source does not spell out */
    Dwarf_Die type;
};

struct struct_layout {
    GArray *members;
    uint64_t extent;
    char *name; /* once it is asked for */
};

struct pt_types {
    GHashTable *layouts; /* by entry */
    unsigned nesting;
};

static void destroy_layout(void *data)
{
    struct struct_layout *layout = data;

    g_array_unref(layout->members);
    g_free(layout->name);
    g_free(layout);
}

struct pt_types *pt_types_create(void)
{
    struct pt_types *types = g_new0(struct pt_types, 1);

    types->layouts = g_hash_table_new_full(NULL, NULL, NULL, destroy_layout);
    return types;
}

void pt_types_destroy(struct pt_types *types)
{
    g_hash_table_unref(types->layouts);
    g_free(types);
}

/* Without typedefs and qualifiers, and from a type unit if it is defined there. */
static Dwarf_Die peeled(Dwarf_Die type)
{
    Dwarf_Attribute signature;
    Dwarf_Die result;

    if (dwarf_peel_type(&type, &result) == 0)
        type = result;
    return dwarf_formref_die(dwarf_attr(&type, DW_AT_signature, &signature), &result) ? result
                                                                                      : type;
}

uint64_t pt_type_size(Dwarf_Die type)
{
    Dwarf_Word size;

    type = peeled(type);
    return dwarf_aggregate_size(&type, &size) == 0 ? size : 0;
}

bool pt_type_target(Dwarf_Die type, Dwarf_Die *target)
{
    type = peeled(type);

    int tag = dwarf_tag(&type);
    return (tag == DW_TAG_pointer_type || tag == DW_TAG_reference_type ||
            tag == DW_TAG_rvalue_reference_type) &&
           pt_die_type(&type, target);
}

static const char *keyword_of(Dwarf_Die *type)
{
    switch (dwarf_tag(type)) {
    case DW_TAG_structure_type:
        return "struct";
    case DW_TAG_class_type:
        return "class";
    case DW_TAG_union_type:
        return "union";
    default:
        return NULL;
    }
}

/* The insides of the standard libraries' atomics, cells and arrays are nothing that a user wrote.
 */
static const char *spelt_name(Dwarf_Die *owner, Dwarf_Die *member)
{
    static const char *const rust_wrappers[] = {"Atomic",   "UnsafeCell<",   "SyncUnsafeCell<",
                                                "Cell<",    "ManuallyDrop<", "MaybeUninit<",
                                                "NonNull<", "Unique<"};
    const char *name = dwarf_diename(member);

    if (!name || dwarf_tag(member) == DW_TAG_inheritance)
        return NULL;
    if (pt_die_language(owner) != DW_LANG_Rust)
        return g_str_has_prefix(name, "__") || g_str_has_prefix(name, "_M_") ? NULL : name;

    const char *owners_name = dwarf_diename(owner) ?: "";
    for (size_t i = 0; i < G_N_ELEMENTS(rust_wrappers); i++) {
        if (g_str_has_prefix(owners_name, rust_wrappers[i]) &&
            g_strv_contains((const char *[]){"v", "p", "value", "pointer", "__0", NULL}, name))
            return NULL;
    }
    return g_str_has_prefix(name, "__") && g_ascii_isdigit(name[2]) ? name + 2 : name;
}

/* False for a static member, and for a virtual base. */
static bool find_offset(Dwarf_Die *die, uint64_t *offset)
{
    Dwarf_Attribute attribute;
    Dwarf_Op *ops;
    size_t count;

    *offset = 0;
    if (!dwarf_attr(die, DW_AT_data_member_location, &attribute))
        return !dwarf_hasattr(die, DW_AT_declaration) && !dwarf_hasattr(die, DW_AT_external);
    if (dwarf_getlocation(&attribute, &ops, &count) || count != 1 || ops->atom != DW_OP_plus_uconst)
        return false;
    *offset = ops->number;
    return true;
}

/* Before DWARF 5, bits count from the top of the word that holds them. */
static void place_bit_field(Dwarf_Die *die, uint64_t bits, struct type_member *member)
{
    uint64_t first = pt_die_number(die, DW_AT_data_bit_offset);

    if (dwarf_hasattr(die, DW_AT_bit_offset))
        first = 8 * (member->offset + (pt_die_number(die, DW_AT_byte_size) ?: member->extent)) -
                pt_die_number(die, DW_AT_bit_offset) - bits;
    member->offset = first / 8;
    member->extent = (first % 8 + bits + 7) / 8;
}

static void add_member(struct pt_types *types, Dwarf_Die *owner, Dwarf_Die *die,
                       struct struct_layout *layout)
{
    struct type_member member = {.name = spelt_name(owner, die)};
    uint64_t bits = pt_die_number(die, DW_AT_bit_size);

    if (!pt_die_type(die, &member.type) || !find_offset(die, &member.offset))
        return;
    member.extent = pt_types_extent(types, member.type);
    if (bits)
        place_bit_field(die, bits, &member);

    /* An array without a length has no limit only if it comes last. */
    GArray *members = layout->members;
    struct type_member *last =
        members->len ? &g_array_index(members, struct type_member, members->len - 1) : NULL;
    if (last && last->extent >= UNLIMITED && member.offset >= last->offset) {
        last->extent = member.offset - last->offset;
        layout->extent = member.offset;
    }
    if (member.extent)
        layout->extent = MAX(layout->extent, member.offset + member.extent);
    g_array_append_val(members, member);
}

/* A type that contains itself finds its layout as far as it has been read. */
static struct struct_layout *layout_of(struct pt_types *types, Dwarf_Die *type)
{
    struct struct_layout *layout = g_hash_table_lookup(types->layouts, type->addr);
    Dwarf_Die die;

    if (layout)
        return layout;
    layout = g_new0(struct struct_layout, 1);
    layout->members = g_array_new(false, false, sizeof(struct type_member));
    g_hash_table_insert(types->layouts, type->addr, layout);
    if (types->nesting == MAX_NESTING)
        return layout;

    types->nesting++;
    for (int end = dwarf_child(type, &die); !end; end = dwarf_siblingof(&die, &die)) {
        int tag = dwarf_tag(&die);

        if (tag == DW_TAG_member || tag == DW_TAG_inheritance)
            add_member(types, type, &die, layout);
        else if (tag == DW_TAG_variant_part)
            layout->extent = pt_type_size(*type);
    }
    types->nesting--;
    return layout;
}

uint64_t pt_types_extent(struct pt_types *types, Dwarf_Die type)
{
    type = peeled(type);
    if (keyword_of(&type))
        return layout_of(types, &type)->extent;

    bool is_open = dwarf_tag(&type) == DW_TAG_array_type && pt_die_language(&type) != DW_LANG_Rust;
    return pt_type_size(type) ?: is_open ? UNLIMITED : 0;
}

/* The name of an unnamed struct is that of the typedef that leads to it. */
static char *spell_struct(Dwarf_Die type, Dwarf_Die *bare)
{
    g_autofree char *name = pt_die_qualified_name(bare);

    if (name)
        return g_strdup_printf("%s %s", keyword_of(bare), name);
    for (int depth = 0; depth < MAX_NESTING && dwarf_tag(&type) != DW_TAG_typedef; depth++) {
        if (!pt_die_type(&type, &type))
            break;
    }
    name = dwarf_tag(&type) == DW_TAG_typedef ? pt_die_qualified_name(&type) : NULL;
    return g_steal_pointer(&name) ?: g_strdup_printf("%s {...}", keyword_of(bare));
}

const char *pt_types_struct_name(struct pt_types *types, Dwarf_Die type)
{
    Dwarf_Die bare = peeled(type);

    if (!keyword_of(&bare))
        return NULL;

    struct struct_layout *layout = layout_of(types, &bare);
    if (!layout->name)
        layout->name = spell_struct(type, &bare);
    return layout->name;
}

/* Rust's Arc and Rc keep a value behind two counts, and its own type is the better name. */
static bool is_counted_value(Dwarf_Die *owner, const struct type_member *member)
{
    const char *name = dwarf_diename(owner) ?: "";

    return member->offset >= 2 * sizeof(uint64_t) &&
           (g_str_has_prefix(name, "ArcInner<") || g_str_has_prefix(name, "RcBox<") ||
            g_str_has_prefix(name, "RcInner<"));
}

static bool enter_member(struct pt_types *types, struct pt_type_path *path)
{
    const GArray *members = layout_of(types, &path->leaf)->members;
    const struct type_member *found = NULL;

    for (guint i = 0; i < members->len; i++) {
        const struct type_member *member = &g_array_index(members, struct type_member, i);

        if (path->rest < member->offset || path->rest - member->offset >= member->extent)
            continue;
        if (found)
            return false;
        found = member;
    }
    if (!found)
        return false;

    const char *value_type =
        is_counted_value(&path->leaf, found) ? pt_types_struct_name(types, found->type) : NULL;
    if (value_type) {
        g_string_assign(path->text, value_type);
        path->members++;
    } else if (found->name) {
        g_string_append_printf(path->text, ".%.*s", MAX_NAME, found->name);
        path->members++;
    }
    path->offset += found->offset;
    path->rest -= found->offset;
    path->leaf = found->type;
    return true;
}

static uint64_t length_of(Dwarf_Die *dimension)
{
    uint64_t last = pt_die_number(dimension, DW_AT_upper_bound);

    return pt_die_number(dimension, DW_AT_count) ?: last + !!last;
}

/* Fortran's arrays have other orders and bounds, and are left whole. */
static bool enter_element(struct pt_type_path *path)
{
    uint64_t lengths[MAX_DIMENSIONS], strides[MAX_DIMENSIONS];
    size_t count = 0;
    Dwarf_Die element, die;

    if (!pt_die_type(&path->leaf, &element) || pt_language_is_fortran(pt_die_language(&path->leaf)))
        return false;
    for (int end = dwarf_child(&path->leaf, &die); !end; end = dwarf_siblingof(&die, &die)) {
        if (count == MAX_DIMENSIONS)
            return false;
        lengths[count++] = length_of(&die);
    }
    for (size_t i = count; i--;) {
        strides[i] = i + 1 < count ? strides[i + 1] * lengths[i + 1] : pt_type_size(element);
        if (!strides[i])
            return false;
    }
    for (size_t i = 0; i < count; i++) {
        g_string_append_printf(path->text, "[/%" PRIu64 "]", strides[i]);
        path->rest %= strides[i];
    }
    if (count)
        path->leaf = element;
    return count;
}

void pt_types_descend(struct pt_types *types, Dwarf_Die type, uint64_t position,
                      struct pt_type_path *path)
{
    bool deeper = true;

    path->leaf = type;
    path->rest = position;
    for (int depth = 0; deeper && depth < MAX_NESTING; depth++) {
        path->leaf = peeled(path->leaf);
        if (keyword_of(&path->leaf))
            deeper = enter_member(types, path);
        else
            deeper = dwarf_tag(&path->leaf) == DW_TAG_array_type && enter_element(path);
    }
}
