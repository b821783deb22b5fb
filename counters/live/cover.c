#include "counters/live/cover.h"

#include <errno.h>

#include "counters/live/emit.h"
#include "counters/live/explain.h"
#include "src/base/clock.h"

/* Each pass taps the threads that were born during the one before. A target that never stops
 * making threads never gives an empty pass, but by then they all inherit. */
#define MAX_ATTACH_PASSES 5

#define LEAST_LOAD_TO_EVICT PT_MILLISECOND

static int busiest_first(const void *left, const void *right)
{
    uint64_t left_load = (*(struct pt_census_thread *const *)left)->load;
    uint64_t right_load = (*(struct pt_census_thread *const *)right)->load;

    return (left_load < right_load) - (left_load > right_load);
}

static bool wants_tap(const struct pt_census_thread *thread)
{
    return !thread->exited && !thread->tap && !thread->covered && !thread->refused;
}

static bool has_tap(const struct pt_census_thread *thread)
{
    return thread->tap;
}

static bool has_dead_tap(const struct pt_census_thread *thread)
{
    return thread->tap && (thread->exited || !thread->covered);
}

static GPtrArray *select_threads(const struct pt_census *census,
                                 bool (*matches)(const struct pt_census_thread *))
{
    GPtrArray *threads = g_ptr_array_new();

    for (guint i = 0; i < census->processes->len; i++) {
        struct pt_census_process *process = census->processes->pdata[i];

        for (struct pt_census_thread *thread = pt_census_first(process); thread;
             thread = pt_census_next(thread)) {
            if (matches(thread))
                g_ptr_array_add(threads, thread);
        }
    }
    g_ptr_array_sort(threads, busiest_first);
    return threads;
}

static size_t room(const struct pt_cover *cover)
{
    return cover->capacity - MIN(cover->taps->open->len, cover->capacity);
}

static void tell_of_refusal(struct pt_cover *cover, const struct pt_census_thread *thread,
                            int refusal)
{
    if (cover->told_of_refusal)
        return;

    g_autoptr(pt_error) error = pt_explain_refusal(refusal, &cover->taps->refused_attr,
                                                   cover->taps->refused_name, (int)thread->tid);
    pt_emit_note(cover->census->sink, PT_NOTE_WARNING, error->remedy,
                 "part of the target is not sampled: %s", error->cause);
    cover->told_of_refusal = true;
}

/* Returns 0 or the errno. */
static int tap_thread(struct pt_cover *cover, struct pt_census_thread *thread)
{
    struct pt_tap *tap = pt_taps_open(cover->taps, (int)thread->tid, thread->awaits_exec);
    int refusal = tap ? 0 : errno;

    if (refusal == ENOMEM || refusal == EMFILE || refusal == ENFILE) {
        cover->capacity = cover->taps->open->len;
        return refusal;
    }
    pt_census_set_cover(cover->census, thread, tap, !tap);
    if (!tap)
        return refusal;
    thread->newest_tap = tap->serial;
    thread->has_originals = cover->taps->request->inherit;
    thread->stack_top = (struct pt_stack_top){0};
    /* An inherited tap serves the thread's descendants after it has gone. */
    thread->tap = cover->taps->request->inherit ? NULL : tap;
    /* Records tell of all that is mapped from an exec on, and unlike /proc they tell when. */
    thread->process->maps_stale = !thread->awaits_exec;
    return 0;
}

/* What the thread did before it had a tap left no records. */
static void tap_latecomer(struct pt_cover *cover, struct pt_census_thread *thread)
{
    struct pt_census_process *process = thread->process;
    struct pt_task_stat stat;
    int refusal = tap_thread(cover, thread);

    if (refusal == ESRCH)
        pt_census_emit_exit(cover->census, thread);
    else if (refusal && thread->refused)
        tell_of_refusal(cover, thread, refusal);
    if (refusal)
        return;
    if (pt_procfs_stat(process->pid, thread->tid, &stat)) {
        pt_census_name(cover->census, thread, stat.name);
        if (thread->tid == process->pid && stat.thread_count > 1)
            pt_census_list_threads(cover->census, process, false);
    }
    if (!process->maps_digest && thread->tid == process->pid)
        pt_census_emit_mappings(cover->census, process);
}

static void untap(struct pt_cover *cover, struct pt_census_thread *thread)
{
    pt_taps_close(cover->taps, g_steal_pointer(&thread->tap));
    pt_census_set_cover(cover->census, thread, false, false);
}

static void tell_of_subset(struct pt_cover *cover)
{
    if (cover->told_of_subset || room(cover) || !cover->census->uncovered_count)
        return;
    pt_emit_note(cover->census->sink, PT_NOTE_WARNING,
                 cover->taps->arrangement->per_cpu ? PT_REMEDY_DESCRIPTORS
                                                   : PT_REMEDY_DESCRIPTORS " --memlock=unlimited",
                 "the limits on descriptors and locked memory let only %zu of %u threads be "
                 "sampled at a time; the busiest are chosen",
                 cover->capacity, cover->census->live_count);
    cover->told_of_subset = true;
}

static void evict_idle_threads(struct pt_cover *cover, const GPtrArray *waiting)
{
    g_autoptr(GPtrArray) tapped = select_threads(cover->census, has_tap);

    for (guint i = room(cover); i < waiting->len && tapped->len; i++) {
        const struct pt_census_thread *busy = waiting->pdata[i];
        struct pt_census_thread *idle = g_ptr_array_steal_index(tapped, tapped->len - 1);

        if (busy->load < LEAST_LOAD_TO_EVICT || busy->load / 2 < idle->load)
            return;
        pt_taps_drain(cover->taps);
        untap(cover, idle);
    }
}

void pt_cover_update(struct pt_cover *cover, bool rebalance)
{
    struct pt_census *census = cover->census;

    if (!census->needs_cover && !(rebalance && census->uncovered_count))
        return;
    census->needs_cover = false;

    g_autoptr(GPtrArray) dead = select_threads(census, has_dead_tap);
    pt_taps_drain(cover->taps);
    for (guint i = 0; i < dead->len; i++)
        if (has_dead_tap(dead->pdata[i]))
            untap(cover, dead->pdata[i]);

    g_autoptr(GPtrArray) waiting = select_threads(census, wants_tap);
    if (rebalance && waiting->len > room(cover))
        evict_idle_threads(cover, waiting);
    for (guint i = 0; i < waiting->len && room(cover); i++) {
        if (wants_tap(waiting->pdata[i]))
            tap_latecomer(cover, waiting->pdata[i]);
        pt_census_step(census);
    }
    if (rebalance)
        tell_of_subset(cover);
}

/* The busy threads come last, so that their samples begin when the CPU meter does. */
static int attach_pass(struct pt_cover *cover, int *refused_tid)
{
    g_autoptr(GPtrArray) waiting = select_threads(cover->census, wants_tap);
    int denial = 0;

    for (guint i = MIN(waiting->len, room(cover)); i-- > 0 && room(cover);) {
        struct pt_census_thread *thread = waiting->pdata[i];
        int refusal = tap_thread(cover, thread);

        pt_census_step(cover->census);
        if (!refusal || refusal == ESRCH || (!thread->refused && cover->capacity))
            continue;
        *refused_tid = (int)thread->tid;
        if (refusal == EACCES || refusal == EPERM)
            denial = refusal;
        else if (!cover->taps->open->len)
            return refusal;
        tell_of_refusal(cover, thread, refusal);
    }
    return cover->taps->open->len ? 0 : denial;
}

static void reset_threads(struct pt_census *census, bool covered)
{
    for (guint i = 0; i < census->processes->len; i++) {
        struct pt_census_process *process = census->processes->pdata[i];

        process->maps_digest = 0;
        process->maps_stale |= covered;
        for (struct pt_census_thread *thread = pt_census_first(process); thread;
             thread = pt_census_next(thread)) {
            thread->tap = NULL;
            pt_census_set_cover(census, thread, covered, false);
        }
    }
}

static void look_for_newcomers(struct pt_census *census)
{
    for (guint i = 0; census->target != PT_TARGET_THREADS && i < census->processes->len; i++)
        pt_census_list_threads(census, census->processes->pdata[i], census->newcomers_covered);
    pt_census_search_processes(census);
}

/*
 * A thread born during the attach may have inherited all of its parent's events, some, or none, and
 * nothing says which. So it gets a tap of its own, and the census drops the older tap's records.
 */
int pt_cover_attach(struct pt_cover *cover, int *refused_tid)
{
    struct pt_census *census = cover->census;
    bool machine = census->target == PT_TARGET_MACHINE;

    cover->capacity = cover->taps->arrangement->capacity;
    cover->last_original = UINT32_MAX;
    census->newcomers_covered = machine;
    if (machine) {
        *refused_tid = PT_ANY_THREAD;
        if (!pt_taps_open(cover->taps, PT_ANY_THREAD, false))
            return errno;
        look_for_newcomers(census);
        reset_threads(census, true); /* last, so that every process gets its mappings read */
        return 0;
    }

    reset_threads(census, false);
    for (int pass = 1; census->uncovered_count && room(cover); pass++) {
        int refusal = attach_pass(cover, refused_tid);

        if (refusal)
            return refusal;
        if (pass == 1)
            cover->last_original = cover->taps->last_serial;
        if (pass == MAX_ATTACH_PASSES)
            break;
        look_for_newcomers(census);
    }
    census->newcomers_covered = cover->taps->request->inherit;
    tell_of_subset(cover);
    return 0;
}
