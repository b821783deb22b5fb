#include "src/process/function_identity.h"

#include <string.h>

#include "src/process/openmp_regions.h"
#include "src/process/ranges.h"

#define MAX_NESTED_REGIONS 8
#define MAX_USES_FOLLOWED 4096 /* for one region, with those that it lies in */
#define MAX_COPIES_TRIED 8     /* each of which has a unit read */
#define MAX_ALIASES_TRIED 64

struct pt_identifier {
    GHashTable *identities[2]; /* struct pt_source_frame, by symbol; without and with DWARF */
    GHashTable *name_indexes;  /* see index_names(), by symbol table */
    GStringChunk *strings;
};

struct pt_identifier *pt_identifier_create(void)
{
    struct pt_identifier *identifier = g_new0(struct pt_identifier, 1);

    for (size_t i = 0; i < G_N_ELEMENTS(identifier->identities); i++)
        identifier->identities[i] = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    identifier->name_indexes =
        g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_array_unref);
    identifier->strings = g_string_chunk_new(1 << 14);
    return identifier;
}

void pt_identifier_destroy(struct pt_identifier *identifier)
{
    g_string_chunk_free(identifier->strings);
    g_hash_table_unref(identifier->name_indexes);
    for (size_t i = 0; i < G_N_ELEMENTS(identifier->identities); i++)
        g_hash_table_unref(identifier->identities[i]);
    g_free(identifier);
}

/* Takes @text, and returns a copy that lasts. So equal texts have one address. */
static const char *keep(const struct pt_evidence *evidence, char *text)
{
    const char *kept = g_string_chunk_insert_const(evidence->identifier->strings, text);

    g_free(text);
    return kept;
}

static char *name_of(const struct pt_symbol *symbol)
{
    return symbol->verbatim ? g_strdup(symbol->name) : pt_demangle_name(symbol->name);
}

static struct pt_source_frame from_entry(const struct pt_evidence *evidence,
                                         const struct pt_debug_function *function)
{
    const char *symbol = function->linkage_name ?: "[inlined]";
    bool is_public = !function->name && !pt_symbol_is_mangled(symbol);

    return (struct pt_source_frame){
        .name =
            keep(evidence, function->name ? g_strdup(function->name) : pt_demangle_name(symbol)),
        .signature = keep(evidence, function->signature ? g_strdup(function->signature)
                                                        : pt_demangle_signature(symbol)),
        .file = "",
        .twin = pt_symbol_rust_instance(symbol)
                    ?: is_public ? 0
                                 : function->key};
}

/* A library gives one function further names that are weak, versioned or reserved. */
static bool may_be_alias(const struct pt_symbol *symbol, const char *name)
{
    if (symbol->untyped || symbol->indirect || symbol->stub || strchr(symbol->name, '@'))
        return true;
    if (pt_symbol_is_mangled(symbol->name))
        return g_str_has_prefix(name, "operator new") || g_str_has_prefix(name, "operator delete");
    return symbol->weak || name[0] == '_';
}

/* Takes the symbols at one address. */
static bool are_different_functions(const struct pt_symbol *a, const char *a_name,
                                    const struct pt_symbol *b, const char *b_name)
{
    if (a->size != b->size || may_be_alias(a, a_name) || may_be_alias(b, b_name))
        return false;
    if (pt_symbol_is_mangled(a->name) || pt_symbol_is_mangled(b->name))
        return !g_str_equal(a_name, b_name);
    return a->local == b->local && !g_str_equal(a_name, b_name);
}

/* Compilers and linkers fold functions that have the same code into one. This is then the name of
 * the other, or "others"; and else NULL. The caller frees it. */
static char *folded_with(const struct pt_evidence *evidence, const struct pt_symbol *symbol)
{
    const struct pt_symbol *alias = pt_symbol_next_alias(evidence->functions, symbol);
    g_autofree char *own = alias && !evidence->has_labels ? name_of(symbol) : NULL;
    g_autofree char *other = NULL;
    bool are_many = false;

    for (int i = 0; own && alias && i < MAX_ALIASES_TRIED;
         i++, alias = pt_symbol_next_alias(evidence->functions, alias)) {
        g_autofree char *name = name_of(alias);

        /* libc defines __mmap, and makes mmap and mmap64 further names of it. */
        if (g_str_has_prefix(name, "__") && g_str_equal(name + 2, own))
            return NULL;
        if (!are_different_functions(symbol, own, alias, name))
            continue;
        if (other && !g_str_equal(other, name))
            are_many = true;
        if (!other)
            other = g_steal_pointer(&name);
    }
    return are_many ? g_strdup("others") : g_steal_pointer(&other);
}

/* GCC numbers the symbol of a nested function, and names each version of one after its target. */
static bool has_decorated_symbol(const struct pt_debug_function *function, const char *name)
{
    return function->name && g_str_has_prefix(name, function->name) &&
           name[strlen(function->name)] == '.' && function->key;
}

static struct pt_source_frame from_symbol(const struct pt_evidence *evidence,
                                          const struct pt_symbol *symbol)
{
    const struct pt_symbol *principal = pt_symbol_principal(evidence->functions, symbol);
    g_autofree char *others = folded_with(evidence, symbol) ?: folded_with(evidence, principal);
    g_autofree char *name = name_of(principal);

    if (others)
        return (struct pt_source_frame){
            .name = keep(evidence, g_strdup_printf("%s (or %s)", name, others)),
            .signature = "",
            .file = "",
            .twin = principal->start};

    const struct pt_debug_function *function =
        evidence->info ? pt_debug_info_function(evidence->info, principal->start) : NULL;
    if (function && (function->outranks_symbol || has_decorated_symbol(function, name)))
        return from_entry(evidence, function);

    uint64_t instance = pt_symbol_rust_instance(principal->name);
    return (struct pt_source_frame){
        .name = keep(evidence, g_strconcat(name, principal->stub ? "@plt" : "", NULL)),
        .signature = keep(evidence, pt_demangle_signature(principal->name)),
        .file = "",
        .twin = instance
                    ?: pt_symbol_has_twin(evidence->functions, principal) ? principal->start
                                                                          : 0};
}

/* The function that the nameless @region was written in. False unless all its uses agree. */
static bool find_author(const struct pt_evidence *evidence, const struct pt_symbol *region,
                        int depth, int *budget, struct pt_source_frame *author)
{
    const GArray *uses = evidence->functions->region_uses;
    const struct pt_debug_function *entry =
        evidence->info ? pt_debug_info_function(evidence->info, region->start) : NULL;

    for (guint i = 0; uses && i < uses->len; i++) {
        const struct pt_region_use *use = &g_array_index(uses, struct pt_region_use, i);
        const struct pt_symbol *user = use->region == region->start
                                           ? pt_symbol_covering(evidence->functions, use->site)
                                           : NULL;

        if (!user || user == region)
            continue;
        if (depth > MAX_NESTED_REGIONS || --*budget < 0)
            return false;

        struct pt_debug_function *function =
            entry ? pt_debug_info_author(evidence->info, entry, use->site) : NULL;
        bool is_inlined = function && !function->is_region;
        if (!is_inlined && pt_symbol_is_nameless_region(user->name)) {
            if (!find_author(evidence, user, depth + 1, budget, author))
                return false;
            continue;
        }

        struct pt_source_frame found =
            is_inlined ? pt_identify_function(evidence, function) : from_symbol(evidence, user);
        if (author->name && (author->name != found.name || author->twin != found.twin ||
                             !g_str_equal(author->signature, found.signature)))
            return false;
        *author = found;
    }
    return author->name;
}

struct pt_source_frame pt_identify_symbol(const struct pt_evidence *evidence,
                                          const struct pt_symbol *symbol)
{
    GHashTable *identities = evidence->identifier->identities[evidence->info != NULL];
    const struct pt_source_frame *known = g_hash_table_lookup(identities, symbol);
    struct pt_source_frame frame = {0};

    if (known)
        return *known;
    if (!pt_symbol_is_nameless_region(symbol->name) ||
        !find_author(evidence, symbol, 0, &(int){MAX_USES_FOLLOWED}, &frame))
        frame = from_symbol(evidence, symbol);
    g_hash_table_insert(identities, (void *)symbol, g_memdup2(&frame, sizeof(frame)));
    return frame;
}

struct named_symbol {
    struct pt_address_range hash; /* of its name, as a range of one */
    const struct pt_symbol *symbol;
};

/* The symbols that an entry with a key may belong to. */
static GArray *index_names(const struct pt_evidence *evidence)
{
    const struct pt_symbol_table *functions = evidence->functions;
    GArray *index = g_hash_table_lookup(evidence->identifier->name_indexes, functions);

    if (index)
        return index;
    index = g_array_new(false, false, sizeof(struct named_symbol));
    for (guint i = 0; i < functions->symbols->len; i++) {
        const struct pt_symbol *symbol = &g_array_index(functions->symbols, struct pt_symbol, i);

        if (symbol->stub || !pt_symbol_may_be_private(symbol->name))
            continue;

        g_autofree char *name = name_of(symbol);
        uint64_t hash = g_str_hash(name);
        g_array_append_vals(index, &(struct named_symbol){{hash, hash + 1}, symbol}, 1);
    }
    pt_sort_by_key(index);
    g_hash_table_insert(evidence->identifier->name_indexes, (void *)functions, index);
    return index;
}

/* A header's function can be inlined throughout one unit, and have a copy in another. */
static const struct pt_symbol *find_copy_elsewhere(const struct pt_evidence *evidence,
                                                   const struct pt_debug_function *function,
                                                   const char *name)
{
    GArray *index = index_names(evidence);
    uint64_t hash = g_str_hash(name);
    const struct named_symbol *last = pt_ranges_last_before(index, hash);
    size_t count = last ? last + 1 - (struct named_symbol *)index->data : 0;

    for (size_t i = 0; i < MIN(count, MAX_COPIES_TRIED) && (last - i)->hash.start == hash; i++) {
        const struct pt_symbol *symbol = (last - i)->symbol;
        const struct pt_debug_function *its = pt_debug_info_function(evidence->info, symbol->start);

        if (its && its->key == function->key && !g_strcmp0(its->name, function->name) &&
            !g_strcmp0(its->linkage_name, function->linkage_name))
            return symbol;
    }
    return NULL;
}

/* Takes what it can from the symbol of an out-of-line copy, so that both make one row. */
struct pt_source_frame pt_identify_function(const struct pt_evidence *evidence,
                                            struct pt_debug_function *function)
{
    if (function->identity.name)
        return function->identity;
    function->identity = from_entry(evidence, function);

    const struct pt_symbol *copy =
        function->copy ? pt_symbol_covering(evidence->functions, function->copy) : NULL;
    if (!copy && function->key && function->identity.twin == function->key)
        copy = find_copy_elsewhere(evidence, function, function->identity.name);

    g_autofree char *others = copy ? folded_with(evidence, copy) : NULL;
    if (copy && !others && !pt_symbol_is_nameless_region(copy->name))
        function->identity = pt_identify_symbol(evidence, copy);
    return function->identity;
}
