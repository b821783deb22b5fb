#include "src/process/debug_names.h"

#include <dwarf.h>
#include <glib.h>

#define MAX_REFERENCES 16 /* so that a loop of them ends */

static Dwarf_Die follow(Dwarf_Die die, unsigned reference)
{
    Dwarf_Attribute attribute;
    Dwarf_Die next;

    for (int i = 0;
         i < MAX_REFERENCES && dwarf_formref_die(dwarf_attr(&die, reference, &attribute), &next);
         i++)
        die = next;
    return die;
}

Dwarf_Die pt_die_origin(Dwarf_Die die)
{
    return follow(die, DW_AT_abstract_origin);
}

const char *pt_die_linkage_name(Dwarf_Die *die)
{
    Dwarf_Attribute attribute;
    const char *name = dwarf_formstring(dwarf_attr_integrate(die, DW_AT_linkage_name, &attribute));

    return name ? name
                : dwarf_formstring(dwarf_attr_integrate(die, DW_AT_MIPS_linkage_name, &attribute));
}

bool pt_die_tag_is_scope(int tag)
{
    return tag == DW_TAG_namespace || tag == DW_TAG_class_type || tag == DW_TAG_structure_type ||
           tag == DW_TAG_union_type || tag == DW_TAG_enumeration_type || tag == DW_TAG_module ||
           tag == DW_TAG_subprogram;
}

/* Entries have no link to their parent, but a child's offset lies before its parent's sibling. */
static bool step_towards(Dwarf_Die *scope, const Dwarf_Die *target)
{
    Dwarf_Die next;

    if (dwarf_child(scope, scope) != 0)
        return false;
    while (scope->addr != target->addr && dwarf_siblingof(scope, &next) == 0 &&
           next.addr <= target->addr)
        *scope = next;
    return scope->addr < target->addr;
}

static void append_scope(GString *name, Dwarf_Die *scope)
{
    int tag = dwarf_tag(scope);
    const char *own = dwarf_diename(scope);

    if (!pt_die_tag_is_scope(tag))
        return;
    if (!own)
        own = tag == DW_TAG_namespace ? "(anonymous namespace)" : "{unnamed type}";
    g_string_append_printf(name, "%s::", own);
}

static bool has_flat_names(Dwarf_Die *unit)
{
    int language = dwarf_srclang(unit);

    return language == DW_LANG_C || language == DW_LANG_C89 || language == DW_LANG_C99 ||
           language == DW_LANG_C11 || language == DW_LANG_Go;
}

char *pt_die_qualified_name(Dwarf_Die *die)
{
    Dwarf_Die declaration = follow(*die, DW_AT_specification);
    const char *own = dwarf_diename(die);
    Dwarf_Die scope;

    if (!own || !dwarf_diecu(&declaration, &scope, NULL, NULL) || has_flat_names(&scope))
        return g_strdup(own);

    GString *name = g_string_new("");
    while (step_towards(&scope, &declaration))
        append_scope(name, &scope);
    return g_string_free(g_string_append(name, own), false);
}
