#include "agents/ruby/callees.h"

#define LONGEST_TEXT 135 /* in a hit */
#define MOST_REMEMBERED 65536
#define MOST_ITEMS 65536

/* Ruby keeps these private, so no header has them. */
#define DEFINITION_TYPE_MASK 15

struct id_table {
    uint32_t capacity;
    uint32_t counts[2];
    uint64_t items;
};

struct id_item {
    uint32_t serial;
    uint32_t collided;
    uint64_t value;
};

struct pt_ruby_callees {
    const struct pt_ruby_vm *vm;
    GHashTable *texts;  /* of ids, by serial */
    GHashTable *frames; /* by all that a probe says */
    GString *key;
};

struct pt_ruby_callees *pt_ruby_callees_create(const struct pt_ruby_vm *vm)
{
    struct pt_ruby_callees callees = {vm, g_hash_table_new_full(NULL, NULL, NULL, g_free),
                                      g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
                                      g_string_new(NULL)};

    return g_memdup2(&callees, sizeof callees);
}

void pt_ruby_callees_destroy(struct pt_ruby_callees *callees)
{
    g_hash_table_unref(callees->texts);
    g_hash_table_unref(callees->frames);
    g_string_free(callees->key, true);
    g_free(callees);
}

static const char *text_of(struct pt_ruby_callees *callees, uint32_t serial)
{
    char *text = g_hash_table_lookup(callees->texts, GUINT_TO_POINTER(serial));

    if (!text && (text = pt_ruby_serial_text(&callees->vm->heap, serial))) {
        if (g_hash_table_size(callees->texts) >= MOST_REMEMBERED)
            g_hash_table_remove_all(callees->texts);
        g_hash_table_insert(callees->texts, GUINT_TO_POINTER(serial), text);
    }
    return text;
}

/* What the table at @address has for @name, or 0. */
static uint64_t look_up(struct pt_ruby_callees *callees, uint64_t address, const char *name)
{
    const struct pt_ruby_heap *heap = &callees->vm->heap;
    struct id_table table;

    if (!pt_memory_read(heap->memory, address, &table, sizeof table) || !table.capacity ||
        table.capacity > MOST_ITEMS)
        return 0;

    g_autofree struct id_item *items = g_new(struct id_item, table.capacity);
    if (!pt_memory_read(heap->memory, table.items, items, table.capacity * sizeof(*items)))
        return 0;
    for (uint32_t i = 0; i < table.capacity; i++) {
        if (items[i].serial && g_strcmp0(text_of(callees, items[i].serial), name) == 0)
            return items[i].value;
    }
    return 0;
}

static uint64_t find_class(struct pt_ruby_callees *callees, const char *path)
{
    const struct pt_ruby_heap *heap = &callees->vm->heap;
    g_auto(GStrv) names = g_strsplit(path, "::", 0);
    uint64_t class = callees->vm->object_class;

    for (char **name = names; class && *name; name++) {
        uint64_t constants = pt_ruby_class_member(heap, class, heap->layout->extension_constants);
        uint64_t constant = look_up(callees, constants, *name);

        class = constant ? pt_ruby_word(heap, constant + heap->layout->constant_value) : 0;
    }
    return class;
}

/* A class that has had a module prepended keeps its own methods in its origin. */
static uint64_t find_definition(struct pt_ruby_callees *callees, uint64_t class, const char *method)
{
    const struct pt_ruby_heap *heap = &callees->vm->heap;
    uint64_t origin = pt_ruby_class_member(heap, class, heap->layout->extension_origin);
    uint64_t methods = pt_ruby_class_member(heap, origin, heap->layout->extension_methods);
    uint64_t entry = look_up(callees, methods, method);

    return entry ? pt_ruby_word(heap, entry + heap->layout->entry_definition) : 0;
}

static bool may_be(const struct pt_ruby_heap *heap, uint64_t definition,
                   const struct pt_ruby_callee *callee)
{
    const struct pt_ruby_layout *layout = heap->layout;
    uint32_t type = pt_ruby_half_word(heap, definition) & DEFINITION_TYPE_MASK;

    if (!definition)
        return false;
    if (type != layout->defined_in_ruby)
        return type != layout->defined_in_c || !*callee->file;

    uint64_t iseq = pt_ruby_word(heap, definition + layout->definition_iseq);
    uint64_t body = pt_ruby_word(heap, iseq + layout->iseq_body);
    return *callee->file &&
           callee->line >= pt_ruby_half_word(heap, body + layout->body_from_line) &&
           callee->line <= pt_ruby_half_word(heap, body + layout->body_to_line);
}

/* "#" for a method of instances, "." for the class's own, or NULL if it may be either. */
static const char *separator_of(struct pt_ruby_callees *callees,
                                const struct pt_ruby_callee *callee)
{
    const struct pt_ruby_heap *heap = &callees->vm->heap;
    const struct pt_ruby_layout *layout = heap->layout;
    uint64_t class = find_class(callees, callee->class_path);
    if (!class)
        return NULL;

    uint64_t meta = pt_ruby_word(heap, class + layout->object_class);
    uint64_t of_instances = find_definition(callees, class, callee->method);
    uint64_t its_own = pt_ruby_word(heap, meta) & layout->class_is_singleton
                           ? find_definition(callees, meta, callee->method)
                           : 0;
    bool instances = may_be(heap, of_instances, callee);
    bool own = may_be(heap, its_own, callee);

    /* A module function, such as Kernel#puts, is one piece of code under both names. */
    if (instances && own &&
        pt_ruby_word(heap, of_instances + layout->definition_iseq) ==
            pt_ruby_word(heap, its_own + layout->definition_iseq))
        own = false;
    /* If the process ended meanwhile, one of the two may only seem to be missing. */
    if (instances == own || !pt_ruby_word(heap, callees->vm->base.address))
        return NULL;
    return own ? "." : "#";
}

static char *mark_if_cut(const char *text)
{
    return g_strconcat(text, strlen(text) < LONGEST_TEXT ? "" : "...", NULL);
}

static pt_agent_frame_id make_frame(struct pt_ruby_callees *callees,
                                    const struct pt_ruby_callee *callee)
{
    const char *separator =
        callees->vm->base.state == PT_VM_READABLE ? separator_of(callees, callee) : NULL;
    g_autofree char *class = mark_if_cut(callee->class_path);
    g_autofree char *method = mark_if_cut(callee->method);
    g_autofree char *file = mark_if_cut(callee->file);
    g_autofree char *label = separator
                                 ? g_strconcat(class, separator, method, NULL)
                                 : g_strdup_printf("%s#%s or %s.%s", class, method, class, method);

    return pt_vm_intern(&callees->vm->base, 0, (struct pt_frame_name){label, file, callee->line});
}

pt_agent_frame_id pt_ruby_callees_frame(struct pt_ruby_callees *callees,
                                        const struct pt_ruby_callee *callee)
{
    g_string_printf(callees->key, "%s\n%s\n%s\n%u", callee->class_path, callee->method,
                    callee->file, callee->line);

    pt_agent_frame_id id =
        GPOINTER_TO_UINT(g_hash_table_lookup(callees->frames, callees->key->str));
    if (id)
        return id;
    if (g_hash_table_size(callees->frames) >= MOST_REMEMBERED)
        g_hash_table_remove_all(callees->frames);
    id = make_frame(callees, callee);
    g_hash_table_insert(callees->frames, g_strdup(callees->key->str), GUINT_TO_POINTER(id));
    return id;
}
