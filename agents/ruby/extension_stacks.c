#include "agents/ruby/extension_stacks.h"

#include "agents/lib/markers.h"

#define MOST_LINES 4096 /* of one method */
#define UNNAMED "[unknown Ruby frame]"

struct method {
    char *label; /* NULL until it has come */
    char *file;
    GHashTable *frames; /* by line */
};

/* A thread's latest reports, each or NULL. */
struct latest {
    struct pt_ruby_report *at_once;
    struct pt_ruby_report *later;
};

struct pt_ruby_extension_stacks {
    const struct pt_vm *vm;
    GHashTable *methods; /* by handle */
    GHashTable *threads; /* of struct latest, by tid */
};

static void free_method(void *data)
{
    struct method *method = data;

    g_free(method->label);
    g_free(method->file);
    g_hash_table_unref(method->frames);
    g_free(method);
}

static void free_latest(void *data)
{
    struct latest *latest = data;

    g_free(latest->at_once);
    g_free(latest->later);
    g_free(latest);
}

struct pt_ruby_extension_stacks *pt_ruby_extension_stacks_create(const struct pt_vm *vm)
{
    struct pt_ruby_extension_stacks stacks = {vm,
                                              g_hash_table_new_full(NULL, NULL, NULL, free_method),
                                              g_hash_table_new_full(NULL, NULL, NULL, free_latest)};

    return g_memdup2(&stacks, sizeof stacks);
}

static void name_reserved_frames(struct pt_ruby_extension_stacks *stacks,
                                 const struct method *method)
{
    GHashTableIter each;
    void *line, *id;

    g_hash_table_iter_init(&each, method->frames);
    while (g_hash_table_iter_next(&each, &line, &id))
        pt_vm_intern(
            stacks->vm, GPOINTER_TO_UINT(id),
            (struct pt_frame_name){method->label ?: UNNAMED, method->file, GPOINTER_TO_UINT(line)});
}

void pt_ruby_extension_stacks_destroy(struct pt_ruby_extension_stacks *stacks)
{
    GHashTableIter each;
    struct method *method;

    g_hash_table_iter_init(&each, stacks->methods);
    while (g_hash_table_iter_next(&each, NULL, (void **)&method)) {
        if (!method->label)
            name_reserved_frames(stacks, method);
    }
    g_hash_table_unref(stacks->methods);
    g_hash_table_unref(stacks->threads);
    g_free(stacks);
}

/* NULL past the limit. */
static struct method *method_of(struct pt_ruby_extension_stacks *stacks, uint64_t handle)
{
    struct method *method = g_hash_table_lookup(stacks->methods, (void *)handle);

    if (!method && handle && g_hash_table_size(stacks->methods) < PT_RUBY_MAX_HANDLES) {
        method = g_new0(struct method, 1);
        method->frames = g_hash_table_new(NULL, NULL);
        g_hash_table_insert(stacks->methods, (void *)handle, method);
    }
    return method;
}

static void take_label(struct pt_ruby_extension_stacks *stacks, const struct pt_ruby_label *record)
{
    struct method *method = method_of(stacks, record->handle);

    if (!method || method->label || !record->label[0])
        return;
    method->label = g_strndup(record->label, sizeof record->label);
    method->file = g_strndup(record->file, sizeof record->file);
    name_reserved_frames(stacks, method);
}

static void take_report(struct pt_ruby_extension_stacks *stacks, uint32_t tid,
                        const struct pt_ruby_report *record, size_t size)
{
    struct latest *latest = g_hash_table_lookup(stacks->threads, GUINT_TO_POINTER(tid));

    if (!latest) {
        latest = g_new0(struct latest, 1);
        g_hash_table_insert(stacks->threads, GUINT_TO_POINTER(tid), latest);
    }

    struct pt_ruby_report **place =
        record->tag == PT_RUBY_TAG_LATER_REPORT ? &latest->later : &latest->at_once;
    g_free(*place);
    *place = g_memdup2(record, size);
}

void pt_ruby_extension_stacks_take(struct pt_ruby_extension_stacks *stacks, uint32_t tid,
                                   const void *bytes, size_t size)
{
    const struct pt_ruby_report *report = bytes;

    if (size < sizeof(*report))
        return;
    if (report->tag == PT_RUBY_TAG_LABEL && size >= sizeof(struct pt_ruby_label))
        take_label(stacks, bytes);
    if ((report->tag == PT_RUBY_TAG_REPORT || report->tag == PT_RUBY_TAG_LATER_REPORT ||
         report->tag == PT_RUBY_TAG_COLLECTOR_REPORT) &&
        report->count <= PT_RUBY_MAX_SITES &&
        size >= sizeof(*report) + report->count * sizeof(*report->sites))
        take_report(stacks, tid, report, size);
}

void pt_ruby_extension_stacks_forget_thread(struct pt_ruby_extension_stacks *stacks, uint32_t tid)
{
    g_hash_table_remove(stacks->threads, GUINT_TO_POINTER(tid));
}

static pt_agent_frame_id frame_of(struct pt_ruby_extension_stacks *stacks,
                                  const struct pt_ruby_site *site)
{
    struct pt_agent_host *host = stacks->vm->host;
    struct method *method = method_of(stacks, site->handle);

    if (!method)
        return pt_vm_marker(stacks->vm, UNNAMED);

    uint32_t line = (uint32_t)site->line;
    if (g_hash_table_size(method->frames) >= MOST_LINES &&
        !g_hash_table_contains(method->frames, GUINT_TO_POINTER(line)))
        line = 0;

    pt_agent_frame_id id =
        GPOINTER_TO_UINT(g_hash_table_lookup(method->frames, GUINT_TO_POINTER(line)));
    if (id)
        return id;
    id = method->label ? pt_vm_intern(stacks->vm, 0,
                                      (struct pt_frame_name){method->label, method->file, line})
                       : host->reserve_frame(host, stacks->vm->interpreter->id);
    g_hash_table_insert(method->frames, GUINT_TO_POINTER(line), GUINT_TO_POINTER(id));
    return id;
}

static bool is_c_method(struct pt_ruby_extension_stacks *stacks, const struct pt_ruby_site *site)
{
    const struct method *method = g_hash_table_lookup(stacks->methods, (void *)site->handle);

    return !site->line && !(method && method->label && *method->file);
}

/* Generated code brings its frame up to date only when it calls out, as to a C method. */
static const struct pt_ruby_report *choose(struct pt_ruby_extension_stacks *stacks,
                                           const struct latest *latest, uint64_t time)
{
    const struct pt_ruby_report *at_once =
        latest->at_once && latest->at_once->sample_time == time ? latest->at_once : NULL;
    const struct pt_ruby_report *later =
        latest->later && latest->later->sample_time == time ? latest->later : NULL;

    if (at_once &&
        (!stacks->vm->has_generated_code || at_once->tag == PT_RUBY_TAG_COLLECTOR_REPORT ||
         (at_once->count && is_c_method(stacks, at_once->sites))))
        return at_once;
    return later ?: at_once;
}

/* Some versions give the main thread a second <main>, which has no line. */
static bool ends_with_dummy(struct pt_ruby_extension_stacks *stacks,
                            const struct pt_ruby_site *sites, uint32_t count)
{
    return count > 1 && !sites[count - 1].line && !is_c_method(stacks, &sites[count - 1]);
}

static void name_sites(struct pt_ruby_extension_stacks *stacks, const struct pt_ruby_site *sites,
                       uint32_t count, struct pt_logical_stack *stack)
{
    stack->count = count - ends_with_dummy(stacks, sites, count);
    stack->entries_are_known = false;
    stack->whole = count < PT_RUBY_MAX_SITES;
    for (uint32_t i = 0; i < stack->count; i++) {
        const struct pt_ruby_site *site = &sites[i];

        stack->frames[i] = frame_of(stacks, site);
        stack->is_entry[i] =
            !is_c_method(stacks, site) && (i + 1 == stack->count || is_c_method(stacks, site + 1));
    }
}

void pt_ruby_extension_stack(struct pt_vm *vm, const struct pt_agent_walk *walk,
                             struct pt_logical_stack *stack)
{
    struct pt_ruby_extension_stacks *stacks = ((struct pt_ruby_vm *)vm)->extension_stacks;
    const struct latest *latest =
        stacks ? g_hash_table_lookup(stacks->threads, GUINT_TO_POINTER(walk->thread->tid)) : NULL;
    const struct pt_ruby_report *report = latest ? choose(stacks, latest, walk->time) : NULL;

    if (!report)
        return;
    name_sites(stacks, report->sites, report->count, stack);
    if (report->tag == PT_RUBY_TAG_COLLECTOR_REPORT) {
        memmove(stack->frames + 1, stack->frames, stack->count * sizeof(*stack->frames));
        memmove(stack->is_entry + 1, stack->is_entry, stack->count++);
        stack->frames[0] = vm->host->intern_frame(vm->host, PT_GARBAGE_COLLECTION_FRAME);
        stack->is_entry[0] = false;
    }
    stack->approximate = stacks->vm->has_generated_code || report->tag == PT_RUBY_TAG_LATER_REPORT;
}
