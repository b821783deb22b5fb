#include "counters/perf/thread_selection.h"

#include <errno.h>

#include "counters/perf/open_errors.h"
#include "src/base/clock.h"
#include "src/base/emit.h"

/* Each pass covers the threads that were born during the one before. A target that never stops
 * making threads never gives an empty pass, but by then they all inherit. */
#define MAX_ATTACH_PASSES 5

#define LEAST_LOAD_TO_EVICT PT_MILLISECOND

static int busiest_first(const void *left, const void *right)
{
    uint64_t left_load = (*(struct pt_listed_thread *const *)left)->load;
    uint64_t right_load = (*(struct pt_listed_thread *const *)right)->load;

    return (left_load < right_load) - (left_load > right_load);
}

static bool wants_events(const struct pt_listed_thread *thread)
{
    return !thread->exited && !thread->events && !thread->covered && !thread->refused;
}

static bool has_events(const struct pt_listed_thread *thread)
{
    return thread->events;
}

static bool has_dead_events(const struct pt_listed_thread *thread)
{
    return thread->events && (thread->exited || !thread->covered);
}

static GPtrArray *select_threads(const struct pt_thread_list *list,
                                 bool (*matches)(const struct pt_listed_thread *))
{
    GPtrArray *threads = g_ptr_array_new();

    for (guint i = 0; i < list->processes->len; i++) {
        struct pt_listed_process *process = list->processes->pdata[i];

        for (struct pt_listed_thread *thread = pt_first_thread(process); thread;
             thread = pt_next_thread(thread)) {
            if (matches(thread))
                g_ptr_array_add(threads, thread);
        }
    }
    g_ptr_array_sort(threads, busiest_first);
    return threads;
}

static size_t room(const struct pt_thread_selection *selection)
{
    return selection->capacity - MIN(selection->events->open->len, selection->capacity);
}

static void tell_of_refusal(struct pt_thread_selection *selection,
                            const struct pt_listed_thread *thread, int refusal)
{
    if (selection->told_of_refusal)
        return;

    g_autoptr(pt_error) error =
        pt_explain_refusal(refusal, &selection->events->refused_attr,
                           selection->events->refused_name, (int)thread->tid);
    pt_emit_note(selection->thread_list->sink, PT_NOTE_WARNING, error->remedy,
                 "part of the target is not sampled: %s", error->cause);
    selection->told_of_refusal = true;
}

/* Returns 0 or the errno. */
static int open_thread(struct pt_thread_selection *selection, struct pt_listed_thread *thread)
{
    struct pt_thread_events *opened =
        pt_perf_events_open_thread(selection->events, (int)thread->tid, thread->awaits_exec);
    int refusal = opened ? 0 : errno;

    if (refusal == ENOMEM || refusal == EMFILE || refusal == ENFILE) {
        selection->capacity = selection->events->open->len;
        return refusal;
    }
    pt_thread_list_set_covered(selection->thread_list, thread, opened, !opened);
    if (!opened)
        return refusal;
    thread->newest_serial = opened->serial;
    thread->has_originals = selection->events->request->inherit;
    thread->stack_top = (struct pt_stack_top){0};
    /* Inherited events serve the thread's descendants after it has gone. */
    thread->events = selection->events->request->inherit ? NULL : opened;
    /* Records tell of all that is mapped from an exec on, and unlike /proc they tell when. */
    thread->process->maps_stale = !thread->awaits_exec;
    return 0;
}

/* What the thread did before it had events left no records. */
static void open_late_thread(struct pt_thread_selection *selection, struct pt_listed_thread *thread)
{
    struct pt_listed_process *process = thread->process;
    struct pt_task_stat stat;
    int refusal = open_thread(selection, thread);

    if (refusal == ESRCH)
        pt_thread_list_emit_exit(selection->thread_list, thread);
    else if (refusal && thread->refused)
        tell_of_refusal(selection, thread, refusal);
    if (refusal)
        return;
    if (pt_procfs_stat(process->pid, thread->tid, &stat)) {
        pt_thread_list_name(selection->thread_list, thread, stat.name);
        if (thread->tid == process->pid && stat.thread_count > 1)
            pt_thread_list_search_threads(selection->thread_list, process, false);
    }
    if (!process->maps_digest && thread->tid == process->pid)
        pt_thread_list_emit_mappings(selection->thread_list, process);
}

static void close_thread(struct pt_thread_selection *selection, struct pt_listed_thread *thread)
{
    pt_perf_events_close_thread(selection->events, g_steal_pointer(&thread->events));
    pt_thread_list_set_covered(selection->thread_list, thread, false, false);
}

static void tell_of_subset(struct pt_thread_selection *selection)
{
    if (selection->told_of_subset || room(selection) || !selection->thread_list->uncovered_count)
        return;
    pt_emit_note(selection->thread_list->sink, PT_NOTE_WARNING,
                 selection->events->arrangement->per_cpu ? PT_REMEDY_DESCRIPTORS
                                                         : PT_REMEDY_DESCRIPTORS
                     " --memlock=unlimited",
                 "the limits on descriptors and locked memory let only %zu of %u threads be "
                 "sampled at a time; the busiest are chosen",
                 selection->capacity, selection->thread_list->live_count);
    selection->told_of_subset = true;
}

static void evict_idle_threads(struct pt_thread_selection *selection, const GPtrArray *waiting)
{
    g_autoptr(GPtrArray) sampled = select_threads(selection->thread_list, has_events);

    for (guint i = room(selection); i < waiting->len && sampled->len; i++) {
        const struct pt_listed_thread *busy = waiting->pdata[i];
        struct pt_listed_thread *idle = g_ptr_array_steal_index(sampled, sampled->len - 1);

        if (busy->load < LEAST_LOAD_TO_EVICT || busy->load / 2 < idle->load)
            return;
        pt_perf_events_drain(selection->events);
        close_thread(selection, idle);
    }
}

void pt_thread_selection_update(struct pt_thread_selection *selection, bool rebalance)
{
    struct pt_thread_list *list = selection->thread_list;

    if (!list->needs_selection && !(rebalance && list->uncovered_count))
        return;
    list->needs_selection = false;

    g_autoptr(GPtrArray) dead = select_threads(list, has_dead_events);
    pt_perf_events_drain(selection->events);
    for (guint i = 0; i < dead->len; i++)
        if (has_dead_events(dead->pdata[i]))
            close_thread(selection, dead->pdata[i]);

    g_autoptr(GPtrArray) waiting = select_threads(list, wants_events);
    if (rebalance && waiting->len > room(selection))
        evict_idle_threads(selection, waiting);
    for (guint i = 0; i < waiting->len && room(selection); i++) {
        if (wants_events(waiting->pdata[i]))
            open_late_thread(selection, waiting->pdata[i]);
        pt_thread_list_step(list);
    }
    if (rebalance)
        tell_of_subset(selection);
}

/* The busy threads come last, so that their samples begin when the CPU meter does. */
static int attach_pass(struct pt_thread_selection *selection, int *refused_tid)
{
    g_autoptr(GPtrArray) waiting = select_threads(selection->thread_list, wants_events);
    int denial = 0;

    for (guint i = MIN(waiting->len, room(selection)); i-- > 0 && room(selection);) {
        struct pt_listed_thread *thread = waiting->pdata[i];
        int refusal = open_thread(selection, thread);

        pt_thread_list_step(selection->thread_list);
        if (!refusal || refusal == ESRCH || (!thread->refused && selection->capacity))
            continue;
        *refused_tid = (int)thread->tid;
        if (refusal == EACCES || refusal == EPERM)
            denial = refusal;
        else if (!selection->events->open->len)
            return refusal;
        tell_of_refusal(selection, thread, refusal);
    }
    return selection->events->open->len ? 0 : denial;
}

/*
 * A thread born during the attach may have inherited all of its parent's events, some, or none, and
 * nothing says which. So it gets events of its own, and the older ones' records are dropped.
 */
int pt_thread_selection_attach(struct pt_thread_selection *selection, int *refused_tid)
{
    struct pt_thread_list *list = selection->thread_list;
    bool machine = selection->events->request->whole_machine;

    selection->capacity = selection->events->arrangement->capacity;
    selection->last_original = UINT32_MAX;
    list->all_covered = list->newcomers_covered = machine;
    if (machine) {
        *refused_tid = PT_ANY_THREAD;
        if (!pt_perf_events_open_thread(selection->events, PT_ANY_THREAD, false))
            return errno;
        pt_thread_list_search_all(list);
        pt_thread_list_reset_coverage(
            list, true); /* last, so that every process gets its mappings read */
        return 0;
    }

    pt_thread_list_reset_coverage(list, false);
    for (int pass = 1; list->uncovered_count && room(selection); pass++) {
        int refusal = attach_pass(selection, refused_tid);

        if (refusal)
            return refusal;
        if (pass == 1)
            selection->last_original = selection->events->last_serial;
        if (pass == MAX_ATTACH_PASSES)
            break;
        pt_thread_list_search_all(list);
    }
    list->newcomers_covered = selection->events->request->inherit;
    tell_of_subset(selection);
    return 0;
}
