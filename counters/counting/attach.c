/*
 * Most targets start no thread during the attach, and a second look at /proc shows that. For the
 * others it is done again, with a marker opened before each thread's events and one after them.
 * Markers are inherited like the events, and report context switches. So a new thread tells what it
 * has as soon as it first runs.
 */
#include "counters/counting/attach.h"

#include <sys/ioctl.h>

#include "counters/counting/cpu_rings.h"
#include "counters/counting/event_set.h"
#include "counters/perf/event_attr.h"
#include "counters/perf/open_errors.h"
#include "src/base/clock.h"
#include "src/base/emit.h"
#include "src/os/procfs.h"

#define PATIENCE (5 * PT_SECOND)
#define PATIENCE_WITH_FORKS (PT_SECOND / 2)
#define LONGEST_FORK (5 * PT_MILLISECOND) /* of CPU time */
#define PAUSE_MICROSECONDS 200
#define QUIET_ROUNDS 2 /* a listing of /proc can skip a thread while another one ends */

#define KEY(id) GUINT_TO_POINTER(id)

enum marker_place {
    BEFORE_EVENTS,
    AFTER_EVENTS,
    MARKER_PLACES
};

/* A thread that has been dealt with, other than by inheritance. */
struct opened_thread {
    struct pt_thread_id id;
    GArray *marker_fds;
    uint64_t busy_since; /* its CPU time when it was first seen running; or 0 */
    bool may_be_forking; /* since before it had the events, so that the child will lack them */
};

struct attach_marker {
    uint64_t event_id;
    enum marker_place place;
    uint32_t owner;
};

/* The latest markers through which a thread has reported. They may have been closed since. */
struct seen_markers {
    uint64_t event_ids[MARKER_PLACES];
};

struct attach_state {
    struct pt_process_tree *tree;
    const struct pt_attach_client *client;
    struct pt_sink *sink;
    struct pt_cpu_rings *rings; /* NULL while no markers are used */
    GHashTable *opened;         /* by tid */
    GHashTable *markers;        /* by event id */
    GHashTable *seen;           /* by tid */
    bool lost_records;
    int failure;
    uint64_t last_open;
    uint64_t deadline;
};

static void destroy_opened(void *data)
{
    struct opened_thread *thread = data;

    g_array_unref(thread->marker_fds);
    g_free(thread);
}

static void take_record(void *context, const struct perf_event_header *record, bool in_place)
{
    struct attach_state *state = context;
    const struct pt_record_trailer *trailer = pt_record_trailer_of(record);
    const struct attach_marker *marker =
        record->type == PERF_RECORD_SWITCH ? g_hash_table_lookup(state->markers, &trailer->event_id)
                                           : NULL;
    if (!marker)
        return;

    struct seen_markers *seen = g_hash_table_lookup(state->seen, KEY(trailer->tid));
    if (!seen) {
        seen = g_new0(struct seen_markers, 1);
        g_hash_table_insert(state->seen, KEY(trailer->tid), seen);
    }
    seen->event_ids[marker->place] = marker->event_id;
}

static void drain(struct attach_state *state)
{
    if (state->rings && !pt_cpu_rings_drain(state->rings, take_record, state))
        state->lost_records = true;
}

static const struct attach_marker *marker_of(const struct attach_state *state, uint32_t tid,
                                             enum marker_place place)
{
    const struct seen_markers *seen = g_hash_table_lookup(state->seen, KEY(tid));

    return seen ? g_hash_table_lookup(state->markers, &seen->event_ids[place]) : NULL;
}

static int open_marker(struct attach_state *state, struct opened_thread *thread,
                       enum marker_place place)
{
    struct perf_event_attr attr = pt_dummy_event_attr();
    guint first = thread->marker_fds->len;

    if (!state->rings)
        return 0;
    attr.disabled = 0;
    attr.inherit = 1;
    attr.context_switch = 1;

    int refusal = pt_cpu_rings_open(state->rings, &attr, thread->id.tid, thread->marker_fds);
    for (guint i = first; !refusal && i < thread->marker_fds->len; i++) {
        struct attach_marker *marker = g_new(struct attach_marker, 1);

        *marker = (struct attach_marker){.place = place, .owner = thread->id.tid};
        ioctl(g_array_index(thread->marker_fds, int, i), PERF_EVENT_IOC_ID, &marker->event_id);
        g_hash_table_add(state->markers, marker);
    }
    return refusal;
}

static gboolean is_owned_by(void *marker, void *value, void *tid)
{
    return ((const struct attach_marker *)marker)->owner == GPOINTER_TO_UINT(tid);
}

static void close_thread(struct attach_state *state, struct opened_thread *thread)
{
    state->client->close(state->client->context, thread->id.tid);
    if (thread->marker_fds->len)
        g_hash_table_foreach_remove(state->markers, is_owned_by, KEY(thread->id.tid));
    g_array_set_size(thread->marker_fds, 0);
}

static struct opened_thread *remember(struct attach_state *state, struct pt_thread_id id)
{
    struct opened_thread thread = {.id = id, .marker_fds = pt_descriptors_create()};
    struct opened_thread *kept = g_memdup2(&thread, sizeof thread);

    g_hash_table_insert(state->opened, KEY(id.tid), kept);
    return kept;
}

static void warn_of_refusal(const struct attach_state *state, struct pt_thread_id id)
{
    struct pt_task_stat stat;

    if (pt_procfs_stat(id.pid, id.tid, &stat) && !stat.exiting)
        pt_emit_note(state->sink, PT_NOTE_WARNING, "run as root",
                     "process %u is not counted: it is another user's, or is not dumpable", id.pid);
}

static void open_thread(struct attach_state *state, struct pt_thread_id id)
{
    const struct pt_attach_client *client = state->client;
    struct opened_thread *thread = remember(state, id);
    int refusal = open_marker(state, thread, BEFORE_EVENTS);

    refusal = refusal ?: client->open(client->context, id);
    refusal = refusal ?: open_marker(state, thread, AFTER_EVENTS);
    thread->may_be_forking = !refusal;
    if (refusal)
        close_thread(state, thread);
    if (refusal == EACCES || refusal == EPERM)
        warn_of_refusal(state, id);
    else if (refusal && refusal != ESRCH)
        state->failure = refusal;
    state->last_open = pt_now();
    drain(state);
}

/* With nothing open, all threads that exist are known to lack the events. */
static void start_afresh(struct attach_state *state)
{
    g_autoptr(GList) opened = g_hash_table_get_keys(state->opened);

    for (const GList *tid = opened; tid; tid = tid->next)
        state->client->close(state->client->context, GPOINTER_TO_UINT(tid->data));
    g_hash_table_remove_all(state->opened);
    g_hash_table_remove_all(state->markers);
    drain(state);
    state->lost_records = false;
    state->failure = 0;
    pt_process_tree_update(state->tree);

    g_autoptr(GArray) threads = pt_process_tree_threads(state->tree);
    for (guint i = 0; !state->failure && i < threads->len; i++)
        open_thread(state, g_array_index(threads, struct pt_thread_id, i));
}

enum thread_progress {
    THREAD_HAS_GONE,
    THREAD_IS_ASLEEP,
    THREAD_IS_BUSY,
};

static enum thread_progress look_at(struct pt_thread_id id, uint64_t *cpu_time)
{
    struct pt_task_stat stat;

    if (!pt_procfs_stat(id.pid, id.tid, &stat) || stat.exiting)
        return THREAD_HAS_GONE;
    if (stat.state != 'R' && stat.state != 'D')
        return THREAD_IS_ASLEEP;
    return pt_procfs_thread_time(id.pid, id.tid, cpu_time) ? THREAD_IS_BUSY : THREAD_HAS_GONE;
}

/* False if it has gone. */
static bool await_first_run(struct attach_state *state, struct pt_thread_id id)
{
    enum thread_progress progress;
    uint64_t cpu_time = 0;

    while ((progress = look_at(id, &cpu_time)) == THREAD_IS_BUSY && !cpu_time &&
           pt_now() < state->deadline) {
        g_usleep(PAUSE_MICROSECONDS);
        drain(state);
    }
    drain(state);
    return progress != THREAD_HAS_GONE;
}

enum round_outcome {
    ROUND_WAS_QUIET,
    ROUND_FOUND_THREADS,
    ROUND_CANNOT_TELL,
};

static enum round_outcome check_thread(struct attach_state *state, struct pt_thread_id id)
{
    if (g_hash_table_contains(state->opened, KEY(id.tid)) || marker_of(state, id.tid, AFTER_EVENTS))
        return ROUND_WAS_QUIET;

    bool lives = await_first_run(state, id);
    if (marker_of(state, id.tid, AFTER_EVENTS))
        return ROUND_WAS_QUIET;
    if (!lives) {
        remember(state, id); /* it may have left a child, which the next round finds */
        return ROUND_FOUND_THREADS;
    }
    if (!state->rings || state->lost_records || pt_now() >= state->deadline)
        return ROUND_CANNOT_TELL;

    /* The only way to take a few events from a thread is to close them where they came from. */
    const struct attach_marker *partial = marker_of(state, id.tid, BEFORE_EVENTS);
    if (partial) {
        struct opened_thread *owner = g_hash_table_lookup(state->opened, KEY(partial->owner));

        id = owner->id;
        close_thread(state, owner);
    }
    open_thread(state, id);
    return ROUND_FOUND_THREADS;
}

static enum round_outcome check_threads(struct attach_state *state)
{
    enum round_outcome outcome = ROUND_WAS_QUIET;

    pt_process_tree_update(state->tree);

    g_autoptr(GArray) threads = pt_process_tree_threads(state->tree);
    for (guint i = 0; outcome != ROUND_CANNOT_TELL && !state->failure && i < threads->len; i++) {
        enum round_outcome found =
            check_thread(state, g_array_index(threads, struct pt_thread_id, i));

        outcome = MAX(outcome, found);
    }
    return outcome;
}

/* A child takes its events at the start of the fork, and shows in /proc only at the end. */
static bool forks_may_be_under_way(struct attach_state *state)
{
    g_autoptr(GList) opened = g_hash_table_get_values(state->opened);
    bool any = false;

    for (const GList *link = opened; link; link = link->next) {
        struct opened_thread *thread = link->data;
        uint64_t cpu_time = 0;

        if (!thread->may_be_forking)
            continue;
        thread->may_be_forking = look_at(thread->id, &cpu_time) == THREAD_IS_BUSY;
        thread->busy_since = thread->busy_since ?: cpu_time;
        thread->may_be_forking &= cpu_time < thread->busy_since + LONGEST_FORK;
        any |= thread->may_be_forking;
        drain(state);
    }
    return any && pt_now() < state->last_open + PATIENCE_WITH_FORKS;
}

/* False if some threads are left in doubt. */
static bool settle(struct attach_state *state)
{
    for (unsigned quiet = 0; quiet < QUIET_ROUNDS;) {
        bool is_early = forks_may_be_under_way(state);
        enum round_outcome outcome = check_threads(state);

        if (state->failure || (outcome != ROUND_WAS_QUIET && pt_now() >= state->deadline))
            return false;
        if (outcome == ROUND_CANNOT_TELL) {
            state->rings = state->rings ?: pt_cpu_rings_create();
            if (!state->rings)
                return false;
            start_afresh(state);
        }
        quiet = outcome == ROUND_WAS_QUIET && !is_early ? quiet + 1 : 0;
        if (outcome == ROUND_WAS_QUIET && is_early)
            g_usleep(PAUSE_MICROSECONDS);
    }
    return !state->failure;
}

int pt_attach(struct pt_process_tree *tree, const struct pt_attach_client *client,
              struct pt_sink *sink)
{
    struct attach_state state = {
        .tree = tree,
        .client = client,
        .sink = sink,
        .opened = g_hash_table_new_full(NULL, NULL, NULL, destroy_opened),
        .markers = g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, NULL),
        .seen = g_hash_table_new_full(NULL, NULL, NULL, g_free),
    };

    start_afresh(&state);
    state.deadline = pt_now() + PATIENCE;

    bool is_exact = settle(&state);
    const char *remedy = !state.rings    ? PT_REMEDY_MEMORY
                         : state.failure ? PT_REMEDY_DESCRIPTORS
                                         : "try again, or launch the program with stat";
    if (state.failure && state.rings) { /* the events may still fit without markers */
        g_clear_pointer(&state.rings, pt_cpu_rings_destroy);
        start_afresh(&state);
    }
    if (!is_exact && !state.failure)
        pt_emit_note(sink, PT_NOTE_WARNING, remedy,
                     "threads that were started during the attach may be missing from the counts");
    g_hash_table_unref(state.seen);
    g_hash_table_unref(state.markers);
    g_hash_table_unref(state.opened);
    pt_cpu_rings_destroy(state.rings);
    return state.failure;
}
