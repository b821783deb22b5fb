#include "src/process/debug_names.h"

#include <dwarf.h>
#include <glib.h>

#include "src/process/demangle.h"

#define MAX_REFERENCES 16 /* so that a loop of them ends */
/* Scopes and types in one name, which can refer to one another without end. */
#define MAX_PARTS 256
#define MAX_BLOCK_DEPTH 64

struct spelling {
    GString *text;
    int parts;
};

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

    return dwarf_formstring(dwarf_attr_integrate(die, DW_AT_linkage_name, &attribute))
               ?: dwarf_formstring(dwarf_attr_integrate(die, DW_AT_MIPS_linkage_name, &attribute));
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

bool pt_die_scope(Dwarf_Die *die, Dwarf_Die *scope)
{
    Dwarf_Die at;
    bool found = false;

    if (!dwarf_diecu(die, &at, NULL, NULL))
        return false;
    while (step_towards(&at, die)) {
        if (pt_die_tag_is_scope(dwarf_tag(&at))) {
            *scope = at;
            found = true;
        }
    }
    return found;
}

uint64_t pt_die_number(Dwarf_Die *die, unsigned attribute)
{
    Dwarf_Attribute found;
    Dwarf_Word value = 0;

    dwarf_formudata(dwarf_attr_integrate(die, attribute, &found), &value);
    return value;
}

int pt_die_language(Dwarf_Die *die)
{
    Dwarf_Die unit;

    return dwarf_diecu(die, &unit, NULL, NULL) ? dwarf_srclang(&unit) : -1;
}

bool pt_language_is_fortran(int language)
{
    return language == DW_LANG_Fortran77 || language == DW_LANG_Fortran90 ||
           language == DW_LANG_Fortran95 || language == DW_LANG_Fortran03 ||
           language == DW_LANG_Fortran08;
}

bool pt_language_has_flat_names(int language)
{
    return language == DW_LANG_C || language == DW_LANG_C89 || language == DW_LANG_C99 ||
           language == DW_LANG_C11 || language == DW_LANG_Go;
}

static Dwarf_Die declaration_of(Dwarf_Die *die)
{
    return follow(pt_die_origin(*die), DW_AT_specification);
}

static uint64_t position_of(Dwarf_Die *die)
{
    return pt_die_number(die, DW_AT_decl_line) << 16 | pt_die_number(die, DW_AT_decl_column);
}

/* DWARF spells types as GCC's messages do, also among a template's arguments. */
static void append_own_name(struct spelling *spelling, const char *name)
{
    static const char *const respellings[][2] = {
        {"long long unsigned int", "unsigned long long"}, {"long long int", "long long"},
        {"long unsigned int", "unsigned long"},           {"long int", "long"},
        {"short unsigned int", "unsigned short"},         {"short int", "short"},
        {"{anonymous}", "(anonymous namespace)"},
    };
    g_autoptr(GString) text = g_string_new(name);

    for (size_t i = 0; i < G_N_ELEMENTS(respellings); i++)
        g_string_replace(text, respellings[i][0], respellings[i][1], 0);
    g_string_append(spelling->text, text->str);
}

bool pt_die_type(Dwarf_Die *die, Dwarf_Die *type)
{
    Dwarf_Attribute attribute;

    return dwarf_formref_die(dwarf_attr_integrate(die, DW_AT_type, &attribute), type);
}

static void append_qualified(struct spelling *spelling, Dwarf_Die *die);

/* The type that @owner has. A parameter's own const is no part of a signature. */
static void append_type(struct spelling *spelling, Dwarf_Die *owner, bool of_parameter)
{
    static const struct {
        int tag;
        const char *text;
        bool qualifies;
    } modifiers[] = {
        {DW_TAG_pointer_type, "*", false},
        {DW_TAG_reference_type, "&", false},
        {DW_TAG_rvalue_reference_type, "&&", false},
        {DW_TAG_const_type, " const", true},
        {DW_TAG_volatile_type, " volatile", true},
        {DW_TAG_restrict_type, "", true},
        {DW_TAG_typedef, "", true},
    };
    Dwarf_Die type;

    if (!pt_die_type(owner, &type) || ++spelling->parts > MAX_PARTS) {
        g_string_append(spelling->text, spelling->parts > MAX_PARTS ? "?" : "void");
        return;
    }
    for (size_t i = 0; i < G_N_ELEMENTS(modifiers); i++) {
        if (modifiers[i].tag == dwarf_tag(&type)) {
            bool dropped = of_parameter && modifiers[i].qualifies;

            append_type(spelling, &type, dropped);
            g_string_append(spelling->text, dropped ? "" : modifiers[i].text);
            return;
        }
    }
    if (dwarf_diename(&type) || pt_die_tag_is_scope(dwarf_tag(&type)))
        append_qualified(spelling, &type);
    else
        g_string_append_c(spelling->text, '?');
}

static bool points_to_const(Dwarf_Die *parameter)
{
    Dwarf_Die type;

    return pt_die_type(parameter, &type) && dwarf_peel_type(&type, &type) == 0 &&
           pt_die_type(&type, &type) && dwarf_tag(&type) == DW_TAG_const_type;
}

/* Gives what follows them in a signature. */
static const char *append_parameters(struct spelling *spelling, Dwarf_Die *function)
{
    const char *separator = "";
    const char *qualifier = "";
    Dwarf_Die die;

    g_string_append_c(spelling->text, '(');
    for (int end = dwarf_child(function, &die); !end; end = dwarf_siblingof(&die, &die)) {
        if (dwarf_tag(&die) != DW_TAG_formal_parameter || spelling->parts > MAX_PARTS)
            continue;
        if (dwarf_hasattr_integrate(&die, DW_AT_artificial)) {
            qualifier = points_to_const(&die) ? " const" : qualifier;
            continue;
        }
        g_string_append(spelling->text, separator);
        append_type(spelling, &die, true);
        separator = ", ";
    }
    g_string_append_c(spelling->text, ')');
    return qualifier;
}

static bool is_lambda(Dwarf_Die *function)
{
    return dwarf_tag(function) == DW_TAG_subprogram &&
           dwarf_hasattr_integrate(function, DW_AT_artificial) &&
           g_str_has_prefix(dwarf_diename(function) ?: "", "operator()");
}

static bool is_closure(Dwarf_Die *type, Dwarf_Die *lambda)
{
    if (dwarf_tag(type) != DW_TAG_structure_type || dwarf_diename(type))
        return false;
    for (int end = dwarf_child(type, lambda); !end; end = dwarf_siblingof(lambda, lambda)) {
        if (is_lambda(lambda))
            return true;
    }
    return false;
}

static unsigned count_closures_before(Dwarf_Die *scope, Dwarf_Die *closure, int depth)
{
    uint64_t position = position_of(closure);
    unsigned count = 0;
    Dwarf_Die die, lambda;

    for (int end = dwarf_child(scope, &die); !end; end = dwarf_siblingof(&die, &die)) {
        if (dwarf_tag(&die) == DW_TAG_lexical_block && depth < MAX_BLOCK_DEPTH)
            count += count_closures_before(&die, closure, depth + 1);
        else if (is_closure(&die, &lambda))
            count += position_of(&die) < position ||
                     (position_of(&die) == position && die.addr < closure->addr);
    }
    return count;
}

static void append_unnamed(struct spelling *spelling, Dwarf_Die *die, Dwarf_Die *scope)
{
    Dwarf_Die lambda;

    if (!is_closure(die, &lambda)) {
        g_string_append(spelling->text, dwarf_tag(die) == DW_TAG_namespace ? "(anonymous namespace)"
                                                                           : "{unnamed type}");
        return;
    }
    g_string_append(spelling->text, "{lambda");
    append_parameters(spelling, &lambda);
    g_string_append_printf(spelling->text, "#%u}", count_closures_before(scope, die, 0) + 1);
}

/* Such as main, and what is extern "C" or no_mangle. Its symbol has no scopes. */
static bool has_c_linkage(Dwarf_Die *die)
{
    Dwarf_Die declaration = declaration_of(die);
    Dwarf_Die scope;

    return dwarf_tag(die) == DW_TAG_subprogram && dwarf_hasattr_integrate(die, DW_AT_external) &&
           !pt_symbol_is_mangled(pt_die_linkage_name(die) ?: "") &&
           !pt_language_is_fortran(pt_die_language(&declaration)) &&
           (!pt_die_scope(&declaration, &scope) || dwarf_tag(&scope) == DW_TAG_namespace);
}

static void append_scope(struct spelling *spelling, Dwarf_Die *scope)
{
    bool is_function = dwarf_tag(scope) == DW_TAG_subprogram;
    const char *symbol = is_function ? pt_die_linkage_name(scope) : NULL;
    g_autofree char *demangled =
        symbol && g_str_has_prefix(symbol, "_Z") ? pt_demangle_scope(symbol) : NULL;
    Dwarf_Die origin = pt_die_origin(*scope);

    if (demangled)
        g_string_append(spelling->text, demangled);
    else
        append_qualified(spelling, scope);
    if (!demangled && is_function && !has_c_linkage(scope) &&
        !pt_language_is_fortran(pt_die_language(&origin)))
        g_string_append(spelling->text, append_parameters(spelling, &origin));
    g_string_append(spelling->text, "::");
}

static void append_qualified(struct spelling *spelling, Dwarf_Die *die)
{
    Dwarf_Die declaration = declaration_of(die);
    const char *own = dwarf_diename(die);
    Dwarf_Die scope = declaration;

    if (++spelling->parts < MAX_PARTS && !has_c_linkage(die) && pt_die_scope(&declaration, &scope))
        append_scope(spelling, &scope);
    else if (is_lambda(die))
        g_string_append(spelling->text, "{lambda}::"); /* -g1 describes no types */
    else
        dwarf_diecu(&declaration, &scope, NULL, NULL);
    if (own)
        append_own_name(spelling, own);
    else
        append_unnamed(spelling, &declaration, &scope);
}

char *pt_die_qualified_name(Dwarf_Die *die)
{
    const char *own = dwarf_diename(die);

    if (!own || pt_language_has_flat_names(pt_die_language(die)))
        return g_strdup(own);

    struct spelling spelling = {.text = g_string_new("")};
    append_qualified(&spelling, die);
    return g_string_free(spelling.text, false);
}

char *pt_die_parameters(Dwarf_Die *die)
{
    int language = pt_die_language(die);
    bool is_cxx = language == DW_LANG_C_plus_plus || language == DW_LANG_C_plus_plus_03 ||
                  language == DW_LANG_C_plus_plus_11 || language == DW_LANG_C_plus_plus_14;

    if (!is_cxx || has_c_linkage(die) ||
        (dwarf_haschildren(die) <= 0 && !dwarf_hasattr_integrate(die, DW_AT_type)))
        return NULL;

    struct spelling spelling = {.text = g_string_new("")};
    g_string_append(spelling.text, append_parameters(&spelling, die));
    return g_string_free(spelling.text, false);
}

static uint64_t count_lookalikes_before(Dwarf_Die *scope, Dwarf_Die *target)
{
    const char *name = dwarf_diename(target);
    int tag = dwarf_tag(target);
    uint64_t count = 0;
    Dwarf_Die die;

    for (int end = dwarf_child(scope, &die); !end && die.addr < target->addr;
         end = dwarf_siblingof(&die, &die))
        count += dwarf_tag(&die) == tag && !dwarf_hasattr(&die, DW_AT_abstract_origin) &&
                 g_strcmp0(dwarf_diename(&die), name) == 0 &&
                 position_of(&die) == position_of(target);
    return count;
}

uint64_t pt_die_rank(Dwarf_Die *die)
{
    Dwarf_Die declaration = declaration_of(die);
    Dwarf_Die scope, next;
    uint64_t rank = 0;

    if (pt_language_has_flat_names(pt_die_language(&declaration)) ||
        !dwarf_diecu(&declaration, &scope, NULL, NULL))
        return 0;
    for (bool deeper = true; deeper; scope = next) {
        next = scope;
        deeper = step_towards(&next, &declaration);
        if (dwarf_tag(&next) != DW_TAG_namespace)
            rank = (rank * 1000003 + position_of(&next)) * 1000003 +
                   count_lookalikes_before(&scope, &next);
    }
    return rank;
}
