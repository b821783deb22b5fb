#include "src/process/debug_globals.h"

#include <dwarf.h>

#include "src/base/int_map.h"
#include "src/process/debug_locations.h"
#include "src/process/debug_names.h"
#include "src/process/debug_types.h"

#define MAX_DEPTH 64

struct pt_globals {
    struct pt_debug_info *info;
    const atomic_bool *stopping;
    GHashTable *results; /* by symbol */
    GHashTable *units;   /* the entries of those that have been read */
    size_t next_unit;
    GArray *variables;            /* of struct pt_global */
    struct pt_int_map by_address; /* their indices plus 1, as in the next */
    GHashTable *declared;         /* by name */
};

struct pt_globals *pt_globals_create(struct pt_debug_info *info, const atomic_bool *stopping)
{
    struct pt_globals *globals = g_new(struct pt_globals, 1);

    *globals = (struct pt_globals){info,
                                   stopping,
                                   g_hash_table_new_full(NULL, NULL, NULL, g_free),
                                   g_hash_table_new(NULL, NULL),
                                   .variables = g_array_new(false, false, sizeof(struct pt_global)),
                                   .declared = g_hash_table_new(g_str_hash, g_str_equal)};
    return globals;
}

void pt_globals_destroy(struct pt_globals *globals)
{
    g_hash_table_unref(globals->declared);
    pt_int_map_clear(&globals->by_address);
    g_array_unref(globals->variables);
    g_hash_table_unref(globals->units);
    g_hash_table_unref(globals->results);
    g_free(globals);
}

/* A library's variable that a program uses is moved into the program, which only declares it. */
static void add_declaration(struct pt_globals *globals, Dwarf_Die *die, Dwarf_Die type)
{
    const char *name = pt_die_linkage_name(die) ?: dwarf_diename(die);

    if (!name || g_hash_table_contains(globals->declared, name))
        return;
    g_array_append_vals(globals->variables, &(struct pt_global){true, type, 0}, 1);
    g_hash_table_insert(globals->declared, (char *)name, GUINT_TO_POINTER(globals->variables->len));
}

/* libdw keeps each expression that it has read, and those of locals are by far the most. */
static bool may_be_static(Dwarf_Die *die)
{
    Dwarf_Attribute attribute;
    Dwarf_Block block;

    return dwarf_formblock(dwarf_attr(die, DW_AT_location, &attribute), &block) == 0 &&
           block.length && (block.data[0] < DW_OP_reg0 || block.data[0] > DW_OP_bregx);
}

static void add_variable(struct pt_globals *globals, Dwarf_Die *die)
{
    struct pt_piece pieces[PT_MOST_PIECES];
    size_t count = may_be_static(die) ? pt_pieces_read(die, DW_AT_location, 0, pieces) : 0;
    Dwarf_Die type;

    if ((!count && !dwarf_hasattr_integrate(die, DW_AT_external)) || !pt_die_type(die, &type))
        return;
    if (!count)
        add_declaration(globals, die, type);
    /* One without a size has the address of another. */
    for (size_t i = 0; i < count && pt_type_size(type); i++) {
        if (pieces[i].kind != PT_PIECE_STATIC)
            continue;
        g_array_append_vals(globals->variables, &(struct pt_global){true, type, pieces[i].offset},
                            1);
        pt_int_map_intern(&globals->by_address, pieces[i].number, globals->variables->len);
    }
}

static void add_variables(struct pt_globals *globals, Dwarf_Die *scope, int depth)
{
    Dwarf_Die die;

    for (int end = depth > MAX_DEPTH || dwarf_child(scope, &die); !end;
         end = dwarf_siblingof(&die, &die)) {
        int tag = dwarf_tag(&die);

        if (tag == DW_TAG_variable)
            add_variable(globals, &die);
        else if (tag == DW_TAG_lexical_block ||
                 (pt_die_tag_is_scope(tag) && tag != DW_TAG_enumeration_type &&
                  !dwarf_hasattr(&die, DW_AT_declaration)))
            add_variables(globals, &die, depth + 1);
    }
}

static void read_unit(struct pt_globals *globals, Dwarf_Die *unit)
{
    if (g_hash_table_add(globals->units, unit->addr))
        add_variables(globals, unit, 0);
}

static struct pt_global variable_at(const struct pt_globals *globals, uint32_t index_plus_one)
{
    return index_plus_one ? g_array_index(globals->variables, struct pt_global, index_plus_one - 1)
                          : (struct pt_global){0};
}

static struct pt_global find(struct pt_globals *globals, const struct pt_symbol *symbol,
                             uint64_t user)
{
    uint32_t index;
    Dwarf_Die unit;

    if (user && pt_debug_info_unit_entry_at(globals->info, user, &unit))
        read_unit(globals, &unit);
    while (!(index = pt_int_map_get(&globals->by_address, symbol->start)) && !*globals->stopping &&
           pt_debug_info_unit_entry(globals->info, globals->next_unit, &unit)) {
        read_unit(globals, &unit);
        globals->next_unit++;
    }
    if (index || symbol->unit)
        return variable_at(globals, index);

    g_autofree char *name = g_strndup(symbol->name, strcspn(symbol->name, "@"));
    struct pt_global declared =
        variable_at(globals, GPOINTER_TO_UINT(g_hash_table_lookup(globals->declared, name)));
    declared.found = declared.found && pt_type_size(declared.type) == symbol->size;
    return declared;
}

const struct pt_global *pt_globals_recall(const struct pt_globals *globals,
                                          const struct pt_symbol *symbol)
{
    return g_hash_table_lookup(globals->results, symbol);
}

const struct pt_global *pt_globals_search(struct pt_globals *globals,
                                          const struct pt_symbol *symbol, uint64_t user)
{
    struct pt_global *result = g_new(struct pt_global, 1);

    *result = find(globals, symbol, user);
    g_hash_table_insert(globals->results, (void *)symbol, result);
    return result;
}
