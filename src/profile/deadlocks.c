#include "src/profile/deadlocks.h"

#include "src/profile/locks.h"

/* The latest row of each waiter. */
struct latest_rows {
    const struct pt_profile *profile;
    GHashTable *rows; /* a set of struct waiter_row */
};

struct waiter_row {
    uint32_t thread;
    uint32_t context; /* tells apart the waiters that are on no thread; otherwise 0 */
    struct pt_sample row;
    bool placed;   /* in a deadlock of the result */
    uint32_t walk; /* the latest search for a circle that came by */
};

static guint hash_waiter(const void *key)
{
    const struct waiter_row *waiter = key;

    return waiter->thread * 8191 + waiter->context;
}

static gboolean is_same_waiter(const void *left, const void *right)
{
    const struct waiter_row *a = left, *b = right;

    return a->thread == b->thread && a->context == b->context;
}

static struct waiter_row key_of(const struct pt_profile *profile, uint32_t thread, uint32_t context)
{
    return (struct waiter_row){.thread = thread,
                               .context = pt_profile_thread(profile, thread)->tid ? 0 : context};
}

static void keep_latest(void *user, const struct pt_sample *rows, size_t count)
{
    const struct latest_rows *latest = user;

    for (const struct pt_sample *row = rows; row < rows + count; row++) {
        struct waiter_row key = key_of(latest->profile, row->thread, row->context);
        struct waiter_row *waiter = g_hash_table_lookup(latest->rows, &key);

        if (!waiter) {
            waiter = g_memdup2(&key, sizeof(key));
            g_hash_table_add(latest->rows, waiter);
        }
        if (row->time >= waiter->row.time)
            waiter->row = *row;
    }
}

static uint64_t start_of(const struct pt_sample *row)
{
    return row->time - MIN(row->length, row->time);
}

static gboolean is_left_out(void *key, void *unused, void *user)
{
    const struct pt_sample *row = &((const struct waiter_row *)key)->row;
    const struct pt_filter *filter = user;

    return row->value || start_of(row) >= filter->to ||
           row->time + 2 * PT_DEADLOCK_INTERVAL < filter->from;
}

/* NULL if it is unknown, or in no deadlock. */
static struct waiter_row *holder_of(const struct latest_rows *latest,
                                    const struct waiter_row *waiter)
{
    if (!waiter->row.other_thread)
        return NULL;

    struct waiter_row key =
        key_of(latest->profile, waiter->row.other_thread - 1, waiter->row.other_context);
    return g_hash_table_lookup(latest->rows, &key);
}

/* The waiters of a circle that @start leads into, and that no earlier search has met. */
static void find_circle(const struct latest_rows *latest, struct waiter_row *start, uint32_t walk,
                        GPtrArray *members)
{
    struct waiter_row *waiter = start;

    for (; waiter && !waiter->walk; waiter = holder_of(latest, waiter))
        waiter->walk = walk;
    for (; waiter && waiter->walk == walk && !waiter->placed; waiter = holder_of(latest, waiter)) {
        waiter->placed = true;
        g_ptr_array_add(members, waiter);
    }
}

static void add_deadlock(GPtrArray *deadlocks, const struct pt_profile *profile,
                         const struct pt_filter *filter, GPtrArray *members, bool is_circle)
{
    struct pt_deadlock *deadlock =
        g_malloc(sizeof(*deadlock) + members->len * sizeof(*deadlock->waits));
    bool taken = false, is_whole = is_circle;

    *deadlock = (struct pt_deadlock){.is_circle = is_circle, .count = members->len};
    for (uint32_t i = 0; i < members->len; i++) {
        const struct pt_sample *row = &((const struct waiter_row *)members->pdata[i])->row;

        deadlock->waits[i] = (struct pt_deadlocked_wait){row->thread, row->context, row->datum,
                                                         row->other_thread - 1, row->other_context};
        deadlock->since = MAX(deadlock->since, start_of(row));
        taken |= pt_filter_takes_thread(filter, profile, row->thread);
        is_whole |= !row->other_thread;
    }
    /* Waits whose holders are all known, and yet make no circle, are the rest of a broken one. */
    if (taken && is_whole)
        g_ptr_array_add(deadlocks, deadlock);
    else
        g_free(deadlock);
    g_ptr_array_set_size(members, 0);
}

static int compare_waiters(const void *left, const void *right, void *profile)
{
    const struct waiter_row *a = left, *b = right;
    const struct pt_thread *first = pt_profile_thread(profile, a->thread);
    const struct pt_thread *second = pt_profile_thread(profile, b->thread);

    if (first->process != second->process)
        return first->process < second->process ? -1 : 1;
    if (first->tid != second->tid)
        return first->tid < second->tid ? -1 : 1;
    return (a->context > b->context) - (a->context < b->context);
}

static uint32_t process_of(const struct pt_profile *profile, const struct waiter_row *waiter)
{
    return pt_profile_thread(profile, waiter->thread)->process;
}

GPtrArray *pt_deadlocks_find(const struct pt_profile *profile, const struct pt_filter *filter)
{
    g_autoptr(GHashTable) rows = g_hash_table_new_full(hash_waiter, is_same_waiter, g_free, NULL);
    g_autoptr(GPtrArray) members = g_ptr_array_new();
    GPtrArray *deadlocks = g_ptr_array_new_with_free_func(g_free);
    struct latest_rows latest = {profile, rows};
    uint32_t walks = 0;

    pt_profile_scan_since(profile, PT_LOG_DEADLOCKS, 0, keep_latest, &latest);
    g_hash_table_foreach_remove(rows, is_left_out, (void *)filter);

    g_autoptr(GList) waiters =
        g_list_sort_with_data(g_hash_table_get_keys(rows), compare_waiters, (void *)profile);
    for (const GList *link = waiters; link; link = link->next) {
        find_circle(&latest, link->data, ++walks, members);
        add_deadlock(deadlocks, profile, filter, members, true);
    }
    for (const GList *link = waiters; link; link = link->next) {
        if (!((const struct waiter_row *)link->data)->placed)
            g_ptr_array_add(members, link->data);
        if (!link->next || process_of(profile, link->next->data) != process_of(profile, link->data))
            add_deadlock(deadlocks, profile, filter, members, false);
    }
    return deadlocks;
}

char *pt_deadlock_describe(const struct pt_deadlock *deadlock)
{
    bool one = deadlock->count == 1;

    if (!deadlock->is_circle)
        return g_strdup_printf("no thread can go on, and %u %s", deadlock->count,
                               one ? "waits for a lock" : "wait for locks");
    return one ? g_strdup("a thread waits for a lock that it holds")
               : g_strdup_printf("%u threads wait for each other", deadlock->count);
}

static void append_thread(GString *text, const struct pt_profile *profile, uint32_t id)
{
    g_autofree char *name = pt_thread_name(profile, id);
    uint32_t tid = pt_profile_thread(profile, id)->tid;

    g_string_append(text, name);
    if (tid)
        g_string_append_printf(text, " %u", tid);
}

char *pt_deadlock_describe_wait(const struct pt_profile *profile,
                                const struct pt_deadlocked_wait *wait)
{
    GString *text = g_string_new(NULL);

    append_thread(text, profile, wait->thread);
    if (wait->lock == PT_DATUM_NONE)
        g_string_append(text, " waits for the end of ");
    else
        g_string_append_printf(text, " waits for %s, held by ",
                               pt_profile_datum(profile, wait->lock)->name);
    if (wait->holder == PT_NONE)
        g_string_append(text, "an unknown thread");
    else
        append_thread(text, profile, wait->holder);
    return g_string_free(text, false);
}

const char **pt_deadlock_stack(const struct pt_profile *profile, uint32_t context, bool own_code)
{
    g_autoptr(GArray) functions = g_array_new(false, false, sizeof(uint32_t)); /* innermost first */

    for (; context != PT_CONTEXT_ROOT; context = pt_profile_context(profile, context)->parent) {
        const struct pt_frame *frames;

        for (uint32_t i = pt_profile_frames(profile, pt_profile_context(profile, context)->location,
                                            &frames);
             i--;)
            g_array_append_val(functions, frames[i].function);
    }

    const uint32_t *ids = (const uint32_t *)functions->data;
    const char **names = g_new0(const char *, functions->len + 2);
    uint32_t inner = 0, outer = functions->len;
    while (own_code && inner < outer && pt_locks_is_machinery(profile, ids[inner]))
        inner++;
    while (own_code && inner < outer && pt_locks_is_machinery(profile, ids[outer - 1]))
        outer--;
    inner = inner == outer ? 0 : inner;
    names[0] = PT_NO_STACK;
    for (uint32_t i = 0; i < outer - inner; i++)
        names[i] = pt_profile_function(profile, ids[outer - 1 - i])->name;
    return names;
}
