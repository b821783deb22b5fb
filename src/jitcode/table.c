#include "src/jitcode/table.h"

#include <sys/uio.h>

#include "src/jitcode/sampled_sites.h"

#define MAX_ENTRIES 4000000 /* ranges and waiting changes */
#define MAX_ORPHANS 65536
#define MAX_FETCHED_SIZE (1 << 20)

struct change {
    enum {
        LOAD,
        INLINE,
        RETIRE,
        MOVE,
        PATCH
    } kind;
    uint64_t time;
    uint64_t key; /* to retire, or to inline into */
    uint64_t start;
    uint64_t size;
    uint64_t destination;
    struct pt_method *method; /* these three are the change's own, where they are set */
    struct pt_inlined inlined;
    uint8_t *bytes;
};

struct pt_code_table {
    struct pt_code_ranges ranges;
    struct pt_sampled_sites sites;
    GSequence *waiting;  /* of struct change, by time */
    GHashTable *orphans; /* a key to a GSList of the INLINE changes that came before it */
    uint32_t orphan_count;
    uint32_t waiting_count;
    uint32_t live_pid;
    uint64_t now;
    bool covers_files;
};

static void destroy_change(void *data)
{
    struct change *change = data;

    g_clear_pointer(&change->method, pt_method_release);
    g_clear_pointer(&change->inlined.text, g_rc_box_release);
    g_free(change->bytes);
    g_free(change);
}

static void destroy_changes(void *list)
{
    g_slist_free_full(list, destroy_change);
}

struct pt_code_table *pt_code_table_create(struct pt_profile *profile,
                                           struct pt_locations *locations, uint32_t live_pid)
{
    struct pt_code_table *table = g_new0(struct pt_code_table, 1);

    pt_code_ranges_init(&table->ranges);
    pt_sampled_sites_init(&table->sites, profile, locations, &table->ranges, live_pid != 0);
    table->waiting = g_sequence_new(NULL);
    table->orphans = g_hash_table_new_full(NULL, NULL, NULL, destroy_changes);
    table->live_pid = live_pid;
    return table;
}

struct pt_code_table *pt_code_table_of(const struct pt_target *target,
                                       struct pt_task_process *process)
{
    if (!process->code)
        process->code = pt_code_table_create(target->profile, target->locations,
                                             target->live ? process->pid : 0);
    return process->code;
}

static void drop_change(void *change, void *unused)
{
    destroy_change(change);
}

void pt_code_table_destroy(struct pt_code_table *table)
{
    if (!table)
        return;
    g_hash_table_unref(table->orphans);
    g_sequence_foreach(table->waiting, drop_change, NULL);
    g_sequence_free(table->waiting);
    pt_sampled_sites_deinit(&table->sites);
    pt_code_ranges_deinit(&table->ranges);
    g_free(table);
}

uint32_t pt_code_table_live_pid(const struct pt_code_table *table)
{
    return table->live_pid;
}

static struct pt_method *live_method_at(const struct pt_code_table *table, uint64_t address)
{
    struct pt_method *method = pt_code_ranges_find(&table->ranges, address);

    return method && !method->dead ? method : NULL;
}

static void place(struct pt_code_table *table, struct pt_method *method)
{
    pt_code_ranges_place(&table->ranges, method);
    pt_sampled_sites_revise(&table->sites, method->code.start, method->code.size, method->time);
}

static void unload(struct pt_code_table *table, struct pt_method *method, uint64_t time)
{
    pt_code_ranges_kill(&table->ranges, method);
    pt_sampled_sites_revise(&table->sites, method->code.start, method->code.size, time);
}

/* From the time of @method on, its range has no name. */
static void blank_out(struct pt_code_table *table, struct pt_method *method)
{
    pt_code_ranges_place(&table->ranges, method);
    unload(table, method, method->time);
}

static bool confirms(const struct pt_method *later, const struct pt_method *method)
{
    return method->flags & PT_AGENT_CODE_UNSURE && later->key == method->key && later->text &&
           strcmp(later->text->name, method->text->name) == 0;
}

static void load(struct pt_code_table *table, struct pt_method *method)
{
    bool unsure = method->flags & PT_AGENT_CODE_UNSURE;
    struct pt_method *other = live_method_at(table, method->code.start);
    bool same_range = other && other->code.start == method->code.start &&
                      other->code.size == method->code.size &&
                      pt_code_ranges_is_whole(&table->ranges, other);

    if (method->flags & PT_AGENT_CODE_WEAK && !pt_code_ranges_is_vacant(&table->ranges, method))
        return;
    if (unsure && other != method && !pt_code_ranges_is_vacant(&table->ranges, method)) {
        if (!same_range || strcmp(other->text->name, method->text->name) != 0)
            blank_out(table, method);
        return;
    }

    if (!unsure && same_range && confirms(method, other)) {
        other->flags = method->flags;
        other->time = method->time;
        return;
    }

    /* The same range at the same time is a correction, and takes over the other's samples. */
    if (same_range && other->time == method->time)
        method->serial = other->serial;
    place(table, method);
    pt_code_ranges_index(&table->ranges, method);
}

static bool attach_inlined(struct pt_code_table *table, struct change *change)
{
    struct pt_method *method = live_method_at(table, change->start);

    if (!method || !pt_method_adopt(method, change->key, change->inlined))
        return false;
    change->inlined.text = NULL;
    pt_sampled_sites_revise(&table->sites, change->start, change->size, UINT64_MAX);
    return true;
}

static GSList *take_orphans(struct pt_code_table *table, uint64_t key)
{
    GSList *orphans = NULL;

    g_hash_table_steal_extended(table->orphans, (void *)key, NULL, (void **)&orphans);
    return orphans;
}

static void adopt_orphans(struct pt_code_table *table, uint64_t key)
{
    for (GSList *orphans = take_orphans(table, key); orphans; table->orphan_count--) {
        struct change *change = orphans->data;

        orphans = g_slist_delete_link(orphans, orphans);
        if (attach_inlined(table, change))
            orphans = g_slist_concat(take_orphans(table, change->inlined.key), orphans);
        destroy_change(change);
    }
}

/* Both make a new version, so that earlier samples keep the old one. */
static void move_or_patch(struct pt_code_table *table, const struct change *change)
{
    struct pt_method *former = live_method_at(table, change->start);
    if (!former || (change->kind == MOVE && (former->code.start != change->start ||
                                             change->destination > UINT64_MAX - former->code.size)))
        return;

    uint64_t offset = change->start - former->code.start;
    struct pt_method *method = pt_method_copy(
        former, change->kind == MOVE ? change->destination : former->code.start, change->time);
    if (change->kind == PATCH && method->code.bytes)
        memcpy((uint8_t *)method->code.bytes + offset, change->bytes,
               MIN(change->size, method->code.size - offset));
    unload(table, former, change->time);
    method->flags &= ~PT_AGENT_CODE_WEAK;
    load(table, method);
    pt_method_release(method);
}

/* Takes @change. */
static void apply(struct pt_code_table *table, struct change *change)
{
    switch (change->kind) {
    case LOAD:
        load(table, change->method);
        adopt_orphans(table, change->method->key);
        break;
    case INLINE:
        if (attach_inlined(table, change)) {
            adopt_orphans(table, change->inlined.key);
        } else if (table->orphan_count < MAX_ORPHANS) {
            g_hash_table_insert(table->orphans, (void *)change->key,
                                g_slist_prepend(take_orphans(table, change->key), change));
            table->orphan_count++;
            return;
        }
        break;
    case RETIRE:
        for (struct pt_method *method;
             (method = pt_code_ranges_latest(&table->ranges, change->key));)
            unload(table, method, change->time);
        break;
    default:
        move_or_patch(table, change);
    }
    destroy_change(change);
}

static int compare_times(const void *left, const void *right, void *unused)
{
    const struct change *a = left;
    const struct change *b = right;

    return (a->time > b->time) - (a->time < b->time);
}

/* Leaving out a change would let its addresses keep older names, so all names end instead. */
static void make_room(struct pt_code_table *table)
{
    static const struct pt_note note = {
        PT_NOTE_WARNING,
        "a process has declared over " G_STRINGIFY(MAX_ENTRIES) " pieces of generated code: "
                                                                "the earlier ones lose their names",
        NULL};

    if (g_tree_nnodes(table->ranges.pieces) + table->waiting_count < MAX_ENTRIES)
        return;
    pt_profile_tell(table->sites.profile, &note);
    g_sequence_foreach(table->waiting, drop_change, NULL);
    g_sequence_remove_range(g_sequence_get_begin_iter(table->waiting),
                            g_sequence_get_end_iter(table->waiting));
    table->waiting_count = 0;

    struct pt_method *everything = pt_method_create(
        &(struct pt_agent_code){.size = UINT64_MAX, .time = table->now + 1, .frame.name = ""});
    blank_out(table, everything);
    pt_method_release(everything);
}

static void submit(struct pt_code_table *table, struct change proposed)
{
    struct change *change = g_memdup2(&proposed, sizeof(proposed));

    make_room(table);
    /* Weak code has a source of its own, which may be far ahead of the one that counts. */
    if (change->kind != LOAD || !(change->method->flags & PT_AGENT_CODE_WEAK))
        table->sites.latest_news = MAX(table->sites.latest_news, change->time);
    if (change->time <= table->now) {
        apply(table, change);
    } else {
        /* Code may run before it is announced, and its samples then get its name with a mark. */
        if (change->kind == LOAD && pt_code_ranges_is_vacant(&table->ranges, change->method))
            place(table, change->method);
        g_sequence_insert_sorted(table->waiting, change, compare_times, NULL);
        table->waiting_count++;
    }
}

void pt_code_table_advance(struct pt_code_table *table, uint64_t time)
{
    table->now = MAX(table->now, time);
    for (; table->waiting_count; table->waiting_count--) {
        GSequenceIter *first = g_sequence_get_begin_iter(table->waiting);
        struct change *change = g_sequence_get(first);

        if (change->time > table->now)
            break;
        g_sequence_remove(first);
        apply(table, change);
    }
}

bool pt_code_table_is_settled(const struct pt_code_table *table, uint64_t time)
{
    const struct change *first =
        table->waiting_count ? g_sequence_get(g_sequence_get_begin_iter(table->waiting)) : NULL;

    return !first || first->time > time;
}

bool pt_code_table_is_empty(const struct pt_code_table *table)
{
    return !g_tree_nnodes(table->ranges.pieces);
}

void pt_code_table_declare(struct pt_code_table *table, const struct pt_agent_code *code)
{
    struct change change = {code->parent_key ? INLINE : LOAD, code->time, code->parent_key,
                            code->start, .size = code->size};

    if (!code->frame.name || !code->size || code->start > UINT64_MAX - code->size)
        return;
    if (change.kind == INLINE)
        change.inlined = (struct pt_inlined){pt_method_text_create(code), code->key, code->start,
                                             .size = code->size};
    else
        change.method = pt_method_create(code);
    table->covers_files |= code->flags & PT_AGENT_CODE_OVER_FILES;
    submit(table, change);
}

void pt_code_table_retire(struct pt_code_table *table, uint64_t key, uint64_t time)
{
    submit(table, (struct change){RETIRE, time, .key = key});
}

void pt_code_table_move(struct pt_code_table *table, uint64_t from, uint64_t to, uint64_t time)
{
    submit(table, (struct change){MOVE, time, .start = from, .destination = to});
}

void pt_code_table_patch(struct pt_code_table *table, uint64_t start, const void *bytes,
                         uint64_t size, uint64_t time)
{
    if (bytes && size)
        submit(table, (struct change){PATCH, time, .start = start, .size = size,
                                      .bytes = g_memdup2(bytes, size)});
}

void pt_code_table_expect_late(struct pt_code_table *table)
{
    table->sites.sliced = true;
}

static bool is_replaced_soon(const struct pt_code_table *table, const struct pt_method *method)
{
    for (GSequenceIter *next = g_sequence_get_begin_iter(table->waiting);
         !g_sequence_iter_is_end(next); next = g_sequence_iter_next(next)) {
        const struct change *change = g_sequence_get(next);

        if (change->method && change->method != method && !confirms(change->method, method) &&
            change->start < method->code.start + method->code.size &&
            method->code.start < change->start + change->size)
            return true;
    }
    return false;
}

/* The target runs ahead of us, so its memory is of use only while the method is still there. */
static void fetch_bytes(const struct pt_code_table *table, struct pt_method *method)
{
    size_t size = method->code.size;

    method->sought = true;
    if (method->code.bytes || !table->live_pid || size > MAX_FETCHED_SIZE ||
        is_replaced_soon(table, method))
        return;

    g_autofree uint8_t *bytes = g_malloc(size);
    if (process_vm_readv((pid_t)table->live_pid, &(struct iovec){bytes, size}, 1,
                         &(struct iovec){(void *)method->code.start, size}, 1, 0) == (ssize_t)size)
        method->code.bytes = g_steal_pointer(&bytes);
    method->fetched = method->code.bytes != NULL;
}

static struct pt_generated *find_in(struct pt_code_table *table, const struct pt_mapping *mapping,
                                    uint64_t address)
{
    bool generated = mapping && pt_mapping_is_generated(mapping);
    struct pt_method *method =
        generated || (mapping && table->covers_files) ? live_method_at(table, address) : NULL;

    if (!method || !(generated || method->flags & PT_AGENT_CODE_OVER_FILES))
        return NULL;
    if (!method->sought)
        fetch_bytes(table, method);
    return &method->code;
}

struct pt_generated *pt_code_table_find(struct pt_code_table *table, const struct pt_space *space,
                                        uint64_t address)
{
    return find_in(table, pt_space_find(space, address), address);
}

static bool covers(struct pt_code_table *table, const struct pt_mapping *mapping, uint64_t address)
{
    return mapping && (find_in(table, mapping, address) ||
                       (mapping->executable && mapping->module->kind == PT_MODULE_ANONYMOUS));
}

bool pt_code_table_covers(struct pt_code_table *table, const struct pt_space *space,
                          uint64_t address)
{
    return covers(table, pt_space_find(space, address), address);
}

uint32_t pt_code_table_locate(struct pt_code_table *table, const struct pt_space *space,
                              uint64_t address)
{
    const struct pt_mapping *mapping = pt_space_find(space, address);

    return covers(table, mapping, address)
               ? pt_sampled_sites_locate(&table->sites, mapping, address, table->now)
               : 0;
}
