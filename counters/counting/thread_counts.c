#include "counters/counting/thread_counts.h"

#include "counters/counting/exit_rings.h"
#include "counters/perf/event_attr.h"
#include "src/os/procfs.h"

#define KEY(id) GUINT_TO_POINTER(id)

/* A thread on which the events were opened, and from which others inherit them. */
struct followed_thread {
    struct pt_thread_id id;
    struct pt_event_set *set;
    unsigned flags;
    GArray *side_band; /* descriptors */
    GPtrArray *exit_rings;
};

struct counted_thread {
    struct pt_thread_id id;
    char name[PT_THREAD_NAME_SIZE];
    uint64_t named_at;
    uint64_t ended_at;             /* or 0 */
    bool predates[PT_COUNT_SPANS]; /* so what it leaves at its end is more than the span's */
    struct pt_event_set *own;      /* or NULL */
    bool borrows_own;              /* that is the followed set, which nobody inherits */
    uint32_t slots_left;           /* for which it has not left a count */
    struct pt_counter_totals final[];
};

/* A record from any ring. */
struct thread_change {
    uint32_t type;
    uint32_t parent_tid;
    bool is_exec;
    char name[PT_THREAD_NAME_SIZE];
    struct pt_exit_count about; /* its counter and totals are those of a PERF_RECORD_READ */
};

struct pt_thread_counts {
    const struct pt_event_layout *layout; /* of threads' own events */
    const struct pt_event_layout *exit_layout;
    struct pt_cpu_rings *rings;
    size_t exit_ring_size;
    bool opens_own;
    bool lost_records;
    GHashTable *followed; /* by tid */
    GPtrArray *threads;
    GHashTable *by_tid; /* the latest that had the number */
    guint next_to_open;
    GArray *changes;
};

static void destroy_followed(void *data)
{
    struct followed_thread *followed = data;

    g_array_unref(followed->side_band);
    g_ptr_array_unref(followed->exit_rings);
    g_free(followed);
}

static void destroy_thread(void *data)
{
    struct counted_thread *thread = data;

    if (!thread->borrows_own)
        pt_event_set_destroy(thread->own);
    g_free(thread);
}

struct pt_thread_counts *pt_thread_counts_create(const struct pt_count_layouts *layouts,
                                                 size_t exit_ring_size, bool reads_living)
{
    struct pt_cpu_rings *rings = pt_cpu_rings_create();
    if (!rings)
        return NULL;

    struct pt_thread_counts split = {
        .layout = layouts->thread,
        .exit_layout = layouts->thread_by_cpu,
        .rings = rings,
        .exit_ring_size = exit_ring_size,
        .opens_own =
            reads_living || !exit_ring_size || !pt_event_layout_needs_hardware(layouts->thread),
        .followed = g_hash_table_new_full(NULL, NULL, NULL, destroy_followed),
        .threads = g_ptr_array_new_with_free_func(destroy_thread),
        .by_tid = g_hash_table_new(NULL, NULL),
        .changes = g_array_new(false, false, sizeof(struct thread_change)),
    };
    return g_memdup2(&split, sizeof split);
}

void pt_thread_counts_destroy(struct pt_thread_counts *split)
{
    if (!split)
        return;
    g_array_unref(split->changes);
    g_hash_table_unref(split->by_tid);
    g_ptr_array_unref(split->threads);
    g_hash_table_unref(split->followed);
    pt_cpu_rings_destroy(split->rings);
    g_free(split);
}

int pt_thread_counts_follow(struct pt_thread_counts *split, struct pt_thread_id thread,
                            struct pt_event_set *set, unsigned flags)
{
    struct followed_thread followed = {
        thread, set, flags, pt_descriptors_create(),
        pt_exit_rings_create(set, thread.tid, split->exit_ring_size)};
    struct perf_event_attr attr = pt_dummy_event_attr();

    attr.disabled = attr.enable_on_exec = !!(flags & PT_EVENTS_FROM_EXEC);
    attr.inherit = !!(flags & PT_EVENTS_INHERIT);
    attr.task = attr.comm = attr.comm_exec = 1;
    g_hash_table_insert(split->followed, KEY(thread.tid), g_memdup2(&followed, sizeof followed));
    return pt_cpu_rings_open(split->rings, &attr, thread.tid, followed.side_band);
}

void pt_thread_counts_forget(struct pt_thread_counts *split, uint32_t tid)
{
    g_hash_table_remove(split->followed, KEY(tid));
}

static struct counted_thread *find_thread(const struct pt_thread_counts *split, uint32_t tid)
{
    return g_hash_table_lookup(split->by_tid, KEY(tid));
}

static struct counted_thread *add_thread(struct pt_thread_counts *split, uint32_t pid, uint32_t tid)
{
    struct counted_thread *thread =
        g_malloc0(sizeof *thread + split->layout->counters->len * sizeof *thread->final);

    thread->id = (struct pt_thread_id){pid, tid};
    thread->slots_left = split->exit_layout->slots->len;
    g_ptr_array_add(split->threads, thread);
    g_hash_table_insert(split->by_tid, KEY(tid), thread);
    return thread;
}

/* A thread that execs ends all the others, and then takes the number of its process. */
static struct counted_thread *take_over(struct pt_thread_counts *split,
                                        struct counted_thread *leader)
{
    for (guint i = split->threads->len; i-- > 0;) {
        struct counted_thread *thread = split->threads->pdata[i];

        if (thread->id.pid == leader->id.pid && !thread->ended_at) {
            g_hash_table_remove(split->by_tid, KEY(thread->id.tid));
            g_hash_table_insert(split->by_tid, KEY(leader->id.tid), thread);
            return thread;
        }
    }
    return leader;
}

static void rename_thread(struct counted_thread *thread, const char *name, uint64_t time)
{
    if (time < thread->named_at)
        return;
    g_strlcpy(thread->name, name, sizeof thread->name);
    thread->named_at = time;
}

static void apply_change(struct pt_thread_counts *split, const struct thread_change *change)
{
    const struct pt_exit_count *about = &change->about;
    struct counted_thread *thread = find_thread(split, about->tid);
    bool had_ended = thread && thread->ended_at && thread->ended_at < about->time;

    if (change->type == PERF_RECORD_FORK) {
        const struct followed_thread *followed =
            g_hash_table_lookup(split->followed, KEY(change->parent_tid));

        if (followed && !(followed->flags & PT_EVENTS_INHERIT))
            return;
    }
    if (!thread || (had_ended && change->type == PERF_RECORD_FORK))
        thread = add_thread(split, about->pid, about->tid);
    else if (had_ended && change->is_exec)
        thread = take_over(split, thread);

    const struct counted_thread *parent = find_thread(split, change->parent_tid);
    if (change->type == PERF_RECORD_FORK && parent && parent != thread) {
        rename_thread(thread, parent->name, about->time);
    } else if (change->type == PERF_RECORD_COMM) {
        rename_thread(thread, change->name, about->time);
    } else if (change->type == PERF_RECORD_EXIT) {
        thread->ended_at = about->time;
        if (thread->own && !thread->borrows_own)
            pt_event_set_finish(thread->own);
    } else if (change->type == PERF_RECORD_READ && thread->slots_left) {
        pt_counter_totals_join(&thread->final[about->counter], about->totals);
        thread->slots_left--;
    }
}

static void take_exit_count(void *changes, const struct pt_exit_count *count)
{
    g_array_append_vals(changes, &(struct thread_change){PERF_RECORD_READ, .about = *count}, 1);
}

static void take_side_band(void *changes, const struct perf_event_header *record, bool in_place)
{
    const uint32_t *ids = (const uint32_t *)(record + 1);
    struct thread_change change = {
        record->type, .about = {.pid = ids[0], .time = pt_record_trailer_of(record)->time}};

    if (record->type == PERF_RECORD_COMM) {
        change.about.tid = ids[1];
        change.is_exec = record->misc & PERF_RECORD_MISC_COMM_EXEC;
        g_strlcpy(change.name, (const char *)(ids + 2), sizeof change.name);
    } else if (record->type == PERF_RECORD_FORK || record->type == PERF_RECORD_EXIT) {
        change.about.tid = ids[2];
        change.parent_tid = ids[3];
    } else {
        return;
    }
    g_array_append_vals(changes, &change, 1);
}

static int by_time(const void *one, const void *other)
{
    uint64_t first = ((const struct thread_change *)one)->about.time;
    uint64_t second = ((const struct thread_change *)other)->about.time;

    return (first > second) - (first < second);
}

/* The counts are taken first, so that none comes before its thread's birth. */
static void apply_records(struct pt_thread_counts *split)
{
    g_autoptr(GList) followed = g_hash_table_get_values(split->followed);
    bool is_whole = true;

    for (const GList *link = followed; link; link = link->next)
        is_whole &= pt_exit_rings_drain(((const struct followed_thread *)link->data)->exit_rings,
                                        split->exit_layout, take_exit_count, split->changes);
    is_whole &= pt_cpu_rings_drain(split->rings, take_side_band, split->changes);
    split->lost_records |= !is_whole;
    g_array_sort(split->changes, by_time);
    for (guint i = 0; i < split->changes->len; i++)
        apply_change(split, &g_array_index(split->changes, struct thread_change, i));
    g_array_set_size(split->changes, 0);
}

static void open_own_events(struct pt_thread_counts *split, unsigned flags)
{
    const struct pt_event_slot *refused;

    while (split->opens_own && split->next_to_open < split->threads->len) {
        struct counted_thread *thread = split->threads->pdata[split->next_to_open++];

        if (!thread->ended_at && !thread->own)
            thread->own = pt_event_set_open(split->layout, (int)thread->id.tid, flags, &refused);
    }
}

void pt_thread_counts_prepare(struct pt_thread_counts *split)
{
    g_autoptr(GList) all = g_hash_table_get_values(split->followed);
    unsigned flags = 0;

    for (const GList *link = all; link; link = link->next) {
        const struct followed_thread *followed = link->data;
        struct counted_thread *thread = add_thread(split, followed->id.pid, followed->id.tid);
        struct pt_task_stat stat;

        if (pt_procfs_stat(followed->id.pid, followed->id.tid, &stat))
            rename_thread(thread, stat.name, 0);
        thread->borrows_own = !(followed->flags & PT_EVENTS_INHERIT);
        thread->own = thread->borrows_own ? followed->set : NULL;
        flags |= followed->flags & PT_EVENTS_FROM_EXEC;
    }
    apply_records(split);
    open_own_events(split, flags);
}

const struct pt_cpu_rings *pt_thread_counts_rings(const struct pt_thread_counts *split)
{
    return split->rings;
}

void pt_thread_counts_drain(struct pt_thread_counts *split)
{
    apply_records(split);
    open_own_events(split, 0);
}

void pt_thread_counts_read(struct pt_thread_counts *split)
{
    pt_thread_counts_drain(split);
    for (guint i = 0; i < split->threads->len; i++) {
        struct counted_thread *thread = split->threads->pdata[i];

        if (thread->own && !thread->borrows_own)
            pt_event_set_read(thread->own);
    }
}

void pt_thread_counts_begin(struct pt_thread_counts *split, enum pt_count_span span)
{
    for (guint i = 0; i < split->threads->len; i++) {
        struct counted_thread *thread = split->threads->pdata[i];

        thread->predates[span] = thread->predates[PT_SINCE_MARK] = true;
        if (thread->own)
            pt_event_set_begin(thread->own, span);
    }
}

static struct pt_counts *create_row(const struct pt_thread_counts *split,
                                    const struct counted_thread *thread,
                                    const struct pt_counter_totals *totals)
{
    struct pt_counts *row = pt_counts_create(split->layout->counters->len);

    if (thread) {
        row->pid = thread->id.pid;
        row->tid = thread->id.tid;
        g_strlcpy(row->name, thread->name, sizeof row->name);
    }
    for (guint counter = 0; counter < split->layout->counters->len; counter++)
        pt_event_layout_add_part(split->layout, counter, totals[counter], row);
    return row;
}

static bool has_run(const struct pt_counter_totals *totals, guint width)
{
    for (guint counter = 0; counter < width; counter++)
        if (totals[counter].enabled)
            return true;
    return false;
}

static bool has_counted(const struct pt_counter_totals *totals, guint width)
{
    for (guint counter = 0; counter < width; counter++)
        if (totals[counter].count)
            return true;
    return false;
}

static struct pt_counter_totals *sum_followed(const struct pt_thread_counts *split,
                                              enum pt_count_span span)
{
    g_autoptr(GList) all = g_hash_table_get_values(split->followed);
    struct pt_counter_totals *sums = g_new0(struct pt_counter_totals, split->layout->counters->len);

    for (const GList *link = all; link; link = link->next) {
        const struct pt_event_set *set = ((const struct followed_thread *)link->data)->set;

        for (guint counter = 0; counter < split->layout->counters->len; counter++)
            sums[counter] =
                pt_counter_totals_sum(sums[counter], pt_event_set_totals(set, counter, span));
    }
    return sums;
}

GPtrArray *pt_thread_counts_list(const struct pt_thread_counts *split, enum pt_count_span span)
{
    guint width = split->layout->counters->len;
    g_autofree struct pt_counter_totals *rest = sum_followed(split, span);
    g_autofree struct pt_counter_totals *totals = g_new(struct pt_counter_totals, width);
    GPtrArray *rows = g_ptr_array_new_with_free_func(g_free);
    const struct counted_thread *unread = NULL;
    unsigned incomplete = split->lost_records;

    for (guint i = 0; i < split->threads->len; i++) {
        const struct counted_thread *thread = split->threads->pdata[i];
        bool is_final = !thread->slots_left && !thread->predates[span];

        if (!is_final && !thread->own) {
            if (!thread->ended_at || !thread->predates[span] || !split->opens_own) {
                unread = thread;
                incomplete++;
            }
            continue;
        }

        bool is_late = !is_final && !thread->predates[span];
        incomplete += is_late;
        for (guint counter = 0; counter < width; counter++) {
            totals[counter] =
                is_final ? thread->final[counter] : pt_event_set_totals(thread->own, counter, span);
            rest[counter] = pt_counter_totals_less(rest[counter], totals[counter]);
        }
        if (span != PT_SINCE_START && !is_late && !has_run(totals, width))
            continue;

        struct pt_counts *row = create_row(split, thread, totals);
        row->is_partial = is_late;
        g_ptr_array_add(rows, row);
    }
    for (guint i = 0; i < rows->len; i++)
        ((struct pt_counts *)rows->pdata[i])->is_partial &= has_counted(rest, width);
    /* If only one thread is unread, as the first often is, then the rest is its own. */
    if (incomplete == 1 && unread && has_run(rest, width))
        g_ptr_array_add(rows, create_row(split, unread, rest));
    else if (incomplete && has_counted(rest, width))
        g_ptr_array_add(rows, create_row(split, NULL, rest));
    return rows;
}
