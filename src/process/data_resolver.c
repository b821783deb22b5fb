#include "src/process/data_resolver.h"

#include <inttypes.h>

#include "src/process/debug_globals.h"
#include "src/process/debug_locals.h"
#include "src/process/module_symbols.h"

#define MOST_INSTRUCTIONS 8192 /* of one module, whose locals are remembered */
#define FARTHEST_ELEMENT (UINT64_C(1) << 40)

struct data_reading {
    unsigned downloads;         /* the module's count when it was tried */
    struct pt_debug_info *info; /* NULL if it has none, as are the others then */
    struct pt_globals *globals;
    GHashTable *locals; /* by the instruction's address */
};

struct pt_data_resolver {
    const atomic_bool *stopping;
    GHashTable *readings; /* by module */
    struct pt_types *types;
    char *name; /* these two of the latest answer */
    char *element;
};

/* One question, and what has been found out for it. */
struct inquiry {
    struct pt_types *types;
    const struct pt_data_question *question;
    const struct pt_global *globals[PT_MOST_DATA_STEPS]; /* each may be NULL, as may the next */
    const GArray *locals;
};

/* An object that holds an address. */
typedef struct object_match {
    struct pt_type_path path; /* whose text is NULL until there is one */
    uint64_t position;
    uint64_t merit;
} object_match;

static void clear_match(struct object_match *match)
{
    if (match->path.text)
        g_string_free(match->path.text, true);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(object_match, clear_match)

static void destroy_reading(void *data)
{
    struct data_reading *reading = data;

    g_clear_pointer(&reading->locals, g_hash_table_unref);
    g_clear_pointer(&reading->globals, pt_globals_destroy);
    pt_debug_info_destroy(reading->info);
    g_free(reading);
}

struct pt_data_resolver *pt_data_resolver_create(const atomic_bool *stopping)
{
    struct pt_data_resolver *resolver = g_new(struct pt_data_resolver, 1);

    *resolver = (struct pt_data_resolver){stopping,
                                          g_hash_table_new_full(NULL, NULL, NULL, destroy_reading),
                                          .types = pt_types_create()};
    return resolver;
}

void pt_data_resolver_destroy(struct pt_data_resolver *resolver)
{
    pt_types_destroy(resolver->types);
    g_hash_table_unref(resolver->readings);
    g_free(resolver->name);
    g_free(resolver->element);
    g_free(resolver);
}

/* NULL if it would have to be opened, and there is no time for that. */
static struct data_reading *reading_of(struct pt_data_resolver *resolver, struct pt_module *module,
                                       bool may_wait)
{
    struct pt_module_state *state = pt_module_state(module);
    struct data_reading *reading = g_hash_table_lookup(resolver->readings, module);

    if (reading && (reading->info || reading->downloads == state->downloads))
        return reading;
    if (!may_wait)
        return NULL;
    reading = g_new0(struct data_reading, 1);
    reading->downloads = state->downloads;
    reading->info = pt_debug_info_create_for_data(state);
    if (reading->info) {
        reading->globals = pt_globals_create(reading->info, resolver->stopping);
        reading->locals = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_array_unref);
    }
    g_hash_table_insert(resolver->readings, module, reading);
    return reading;
}

static bool find_global(struct pt_data_resolver *resolver, struct inquiry *inquiry, uint32_t at,
                        bool may_wait)
{
    const struct pt_data_question *question = inquiry->question;
    const struct pt_data_step *step = &question->steps[at];
    struct data_reading *reading = reading_of(resolver, step->module, may_wait);

    if (!reading || !reading->info)
        return reading;
    inquiry->globals[at] = pt_globals_recall(reading->globals, step->variable);
    if (!inquiry->globals[at] && may_wait) {
        inquiry->globals[at] =
            pt_globals_search(reading->globals, step->variable,
                              step->module == question->code ? question->elf_addr : 0);
        pt_module_release_pages(pt_module_state(step->module));
    }
    return inquiry->globals[at];
}

static bool find_locals(struct pt_data_resolver *resolver, struct inquiry *inquiry, bool may_wait)
{
    uint64_t elf_addr = inquiry->question->elf_addr;
    struct data_reading *reading = reading_of(resolver, inquiry->question->code, may_wait);

    if (!reading || !reading->info)
        return reading;

    GArray *locals = g_hash_table_lookup(reading->locals, GSIZE_TO_POINTER(elf_addr));
    if (!locals && may_wait) {
        if (g_hash_table_size(reading->locals) >= MOST_INSTRUCTIONS)
            g_hash_table_remove_all(reading->locals);
        locals = pt_locals_at(reading->info, resolver->types, elf_addr);
        g_hash_table_insert(reading->locals, GSIZE_TO_POINTER(elf_addr), locals);
    }
    inquiry->locals = locals;
    return locals;
}

/* Takes @name. */
static struct object_match enter(const struct inquiry *inquiry, char *name, Dwarf_Die type,
                                 uint64_t position, uint64_t merit)
{
    struct object_match match = {{.text = g_string_new(name)}, position, merit};

    g_free(name);
    pt_types_descend(inquiry->types, type, position, &match.path);
    return match;
}

/* Takes @match. */
static void offer(struct object_match *best, struct object_match match)
{
    bool wins = match.merit > best->merit;

    clear_match(wins ? best : &match);
    if (wins)
        *best = match;
}

/* "slots[].count" for "slots[/64].count[/8]". */
static char *without_strides(const char *text)
{
    GString *name = g_string_new(NULL);

    for (const char *mark; (mark = strstr(text, "[/")); text = strchrnul(mark, ']'))
        g_string_append_len(name, text, mark + 1 - text);
    g_string_append(name, text);
    while (g_str_has_suffix(name->str, "[]"))
        g_string_truncate(name, name->len - 2);
    return g_string_free(name, false);
}

/* For what has no fields to tell. @stride is 0 unless the pointer is used as an array. */
static char *name_target(const char *pointer, const char *type_name, uint64_t stride)
{
    g_autofree char *plain = without_strides(pointer);

    if (stride)
        return g_strdup_printf("%s[/%" PRIu64 "]", plain, stride);
    if (type_name && (g_str_equal(plain, "this") || g_str_equal(plain, "self")))
        return g_strdup(type_name);
    return g_strconcat("*", plain, NULL);
}

/* A pointer to a struct says most, and of several the one to the outermost struct. Past its end,
 * only an index shows that there are more of them: a constant may as well be a cast. */
static void try_pointer(const struct inquiry *inquiry, uint32_t at, const char *name,
                        Dwarf_Die target, uint64_t value, struct object_match *best)
{
    const struct pt_data_step *step = &inquiry->question->steps[at];
    uint64_t distance = step->address - value, size = pt_type_size(target);
    bool inside =
        distance < MAX(size, value == step->pointer ? pt_types_extent(inquiry->types, target) : 0);

    if (!size || (!inside && (value != step->pointer || distance >= FARTHEST_ELEMENT)))
        return;

    uint64_t position = inside ? distance : distance % size;
    const char *type_name = pt_types_struct_name(inquiry->types, target);
    if (type_name && (inside || step->indexed)) {
        struct object_match match = enter(inquiry, g_strdup(type_name), target, position, 2 + size);
        uint64_t access_size = at ? sizeof(uint64_t) : inquiry->question->size;

        if (!match.path.members ||
            (!inside && (match.path.rest || pt_type_size(match.path.leaf) != access_size)))
            match.merit = 0;
        offer(best, match);
    }
    if (best->merit || (type_name && !inside && !step->indexed))
        return;

    bool is_array = step->indexed && value == step->pointer;
    struct object_match match =
        enter(inquiry, name_target(name, type_name, is_array ? size : 0), target, position, 1);
    match.position = is_array ? distance : position;
    match.merit = !match.path.members;
    offer(best, match);
}

static bool evaluate(const struct pt_data_question *question, const struct pt_piece *piece,
                     uint64_t *value)
{
    bool of_cfa = piece->base == PT_BASE_CFA;

    *value = piece->number + (of_cfa ? question->cfa : question->registers[piece->base]);
    return of_cfa ? question->cfa : question->known >> piece->base & 1;
}

static void try_locals(const struct inquiry *inquiry, uint32_t at, struct object_match *best)
{
    uint64_t address = inquiry->question->steps[at].address, value;

    for (guint i = 0; inquiry->locals && i < inquiry->locals->len; i++) {
        const struct pt_local *local = &g_array_index(inquiry->locals, struct pt_local, i);

        if (!evaluate(inquiry->question, &local->piece, &value))
            continue;
        if (local->piece.kind == PT_PIECE_VALUE)
            try_pointer(inquiry, at, local->name, local->type, value, best);
        else if (address - value < local->piece.size)
            offer(best, enter(inquiry, g_strdup(local->name), local->type,
                              local->piece.offset + address - value, UINT64_MAX));
    }
}

static void find_object(const struct inquiry *inquiry, uint32_t at, struct object_match *best)
{
    const struct pt_data_step *step = &inquiry->question->steps[at];
    const struct pt_global *global = inquiry->globals[at];
    g_auto(object_match) source = {0};
    Dwarf_Die target;

    if (step->variable) {
        if (global && global->found)
            offer(best, enter(inquiry, pt_demangle_variable(step->variable->name), global->type,
                              global->offset + step->position, UINT64_MAX));
        return;
    }
    if (at + 1 < inquiry->question->step_count)
        find_object(inquiry, at + 1, &source);
    try_locals(inquiry, at, best);
    if (source.merit && !source.path.rest && pt_type_target(source.path.leaf, &target))
        try_pointer(inquiry, at, source.path.text->str, target, step->pointer, best);
}

static bool is_intact(const struct pt_data_question *question)
{
    bool intact = !question->code || pt_module_intact(pt_module_state(question->code));

    for (uint32_t at = 0; at < question->step_count; at++) {
        if (question->steps[at].variable)
            intact &= pt_module_intact(pt_module_state(question->steps[at].module));
    }
    return intact;
}

bool pt_data_resolver_answer(struct pt_data_resolver *resolver,
                             const struct pt_data_question *question, bool may_wait,
                             struct pt_data_answer *answer)
{
    struct inquiry inquiry = {resolver->types, .question = question};
    g_auto(object_match) best = {0};

    *answer = (struct pt_data_answer){"", .element = ""};
    if (!is_intact(question))
        return true;
    for (uint32_t at = 0; at < question->step_count; at++) {
        if (question->steps[at].variable && !find_global(resolver, &inquiry, at, may_wait))
            return false;
    }
    if (!question->steps->variable && question->code && !find_locals(resolver, &inquiry, may_wait))
        return false;
    find_object(&inquiry, 0, &best);

    bool in_array = best.merit && strstr(best.path.text->str, "[/");
    if (!best.merit || (question->lost_index && !in_array) || !is_intact(question))
        return true;
    g_free(resolver->name);
    g_free(resolver->element);
    resolver->name = without_strides(best.path.text->str);
    resolver->element = g_strdup(in_array ? best.path.text->str : "");
    *answer = (struct pt_data_answer){resolver->name, resolver->element,
                                      in_array ? best.path.offset : 0, best.position};
    return true;
}
