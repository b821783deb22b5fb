#include "counters/counting/counting.h"

#include <math.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/resource.h>

#include "counters/counting/attach.h"
#include "counters/counting/exit_rings.h"
#include "counters/counting/thread_counts.h"
#include "counters/perf/event_attr.h"
#include "counters/perf/open_errors.h"
#include "counters/threads/cpu_time.h"
#include "src/base/clock.h"
#include "src/os/cpus.h"
#include "src/os/priority.h"
#include "src/os/system.h"

#define FIRST_POLL (10 * PT_MILLISECOND)
#define LONGEST_POLL (250 * PT_MILLISECOND)
#define BETWEEN_DRAINS (PT_MILLISECOND / 2)
/* Intel's top-down shares have 8 bits, and lose precision until a read resets them. */
#define BETWEEN_GROUP_READS PT_SECOND

/* A thread on which the events are open. */
struct counted_root {
    uint32_t tid;
    struct pt_event_set *set;
    int tracker; /* counts nothing, and hangs up when the thread and all that inherit it have ended
                  */
};

struct pt_counting {
    struct pt_counting_options options;
    const struct pt_count_layouts *layouts;
    struct pt_process_tree *tree;
    struct pt_thread_counts *split; /* or NULL */
    struct pt_ring *tracker_ring;   /* stays empty, but only an event with a ring can be polled */
    int tracker_cpu;
    const struct pt_event_layout *inherited; /* that of the roots */
    unsigned flags;
    const struct pt_event_slot *refused; /* in the latest open; or NULL */
    GPtrArray *roots;
    guint ended_roots; /* the first so many are known to have */
    GPtrArray *cpu_sets;

    uint64_t began[PT_COUNT_SPANS];
    uint64_t read_at;
    struct pt_cpu_split ticks_at_start;
    uint64_t next_poll;
    uint64_t next_group_read;
    uint64_t drained_at;
};

static void destroy_root(void *data)
{
    struct counted_root *root = data;

    pt_event_set_destroy(root->set);
    if (root->tracker >= 0)
        close(root->tracker);
    g_free(root);
}

static void close_root(void *context, uint32_t tid)
{
    struct pt_counting *counting = context;

    if (counting->split)
        pt_thread_counts_forget(counting->split, tid);
    for (guint i = counting->roots->len; i-- > 0;)
        if (((const struct counted_root *)counting->roots->pdata[i])->tid == tid)
            g_ptr_array_remove_index_fast(counting->roots, i);
}

static int open_root_events(struct pt_counting *counting, struct counted_root *root)
{
    struct perf_event_attr attr = pt_dummy_event_attr();

    attr.inherit = !!(counting->flags & PT_EVENTS_INHERIT);
    root->tracker = pt_perf_event_open(&attr, (int)root->tid, counting->tracker_cpu, -1);
    if (root->tracker < 0 ||
        ioctl(root->tracker, PERF_EVENT_IOC_SET_OUTPUT, counting->tracker_ring->fd))
        return errno;
    root->set =
        pt_event_set_open(counting->inherited, (int)root->tid, counting->flags, &counting->refused);
    return root->set ? 0 : errno;
}

static int open_root(void *context, struct pt_thread_id thread)
{
    struct pt_counting *counting = context;
    struct counted_root *root = g_new0(struct counted_root, 1);

    root->tid = thread.tid;
    counting->refused = NULL;
    g_ptr_array_add(counting->roots, root);

    int refusal = open_root_events(counting, root);
    if (!refusal && counting->split)
        refusal = pt_thread_counts_follow(counting->split, thread, root->set, counting->flags);
    if (refusal)
        close_root(counting, thread.tid);
    return refusal;
}

static struct pt_error *explain(const struct pt_counting *counting, int refusal, int tid)
{
    const struct pt_event_slot *slot = counting->refused;
    struct perf_event_attr attr = slot ? slot->attr : pt_dummy_event_attr();
    const struct pt_counter *counter =
        slot ? counting->layouts->counters->pdata[slot->counter] : NULL;

    return pt_explain_refusal(refusal, &attr, counter ? counter->name : "dummy", tid);
}

/* Returns 0 or an errno. */
static int open_threads(struct pt_counting *counting, struct pt_sink *sink)
{
    const struct pt_counting_options *options = &counting->options;
    g_autoptr(GArray) cpus = pt_cpus_online();

    counting->tracker_cpu = (int)g_array_index(cpus, uint32_t, 0);
    counting->tracker_ring = pt_ring_create(0, counting->tracker_cpu, getpagesize());
    if (!counting->tracker_ring)
        return errno;
    if (options->target != PT_TARGET_LAUNCH)
        pt_process_tree_update(counting->tree);

    g_autoptr(GArray) threads = pt_process_tree_threads(counting->tree);
    if (options->per_thread) {
        size_t exit_ring_size =
            counting->flags & PT_EVENTS_INHERIT
                ? pt_exit_rings_size(counting->layouts->thread_by_cpu, threads->len)
                : 0;

        if (exit_ring_size) {
            counting->inherited = counting->layouts->thread_by_cpu;
            counting->flags |= PT_EVENTS_REPORT_EXITS;
        }
        counting->split =
            pt_thread_counts_create(counting->layouts, exit_ring_size, options->reads_living);
        if (!counting->split)
            return errno;
    }

    int refusal = 0;
    if (options->target == PT_TARGET_PROCESSES)
        refusal = pt_attach(counting->tree,
                            &(struct pt_attach_client){open_root, close_root, counting}, sink);
    else
        for (guint i = 0; (!refusal || refusal == ESRCH) && i < threads->len; i++)
            refusal = open_root(counting, g_array_index(threads, struct pt_thread_id, i));
    if (refusal && refusal != ESRCH)
        return refusal;
    return counting->roots->len ? 0 : ESRCH;
}

static bool is_outside_cores(const struct pt_event_layout *layout)
{
    const struct pt_counter *first =
        layout->slots->len ? layout->counters->pdata[pt_event_layout_slot(layout, 0)->counter]
                           : NULL;

    return first && first->outside_cores;
}

/* @cgroup_fd may be -1. */
static int open_cpus(struct pt_counting *counting, int cgroup_fd)
{
    for (guint i = 0; i < counting->layouts->cpus->len; i++) {
        const struct pt_event_layout *layout = counting->layouts->cpus->pdata[i];
        bool of_cgroup = cgroup_fd >= 0 && !is_outside_cores(layout);
        struct pt_event_set *set =
            pt_event_set_open(layout, of_cgroup ? cgroup_fd : PT_ANY_THREAD,
                              of_cgroup ? PT_EVENTS_OF_CGROUP : 0, &counting->refused);

        if (!set)
            return errno;
        g_ptr_array_add(counting->cpu_sets, set);
    }
    return 0;
}

static size_t count_sets(const struct pt_counting *counting)
{
    return counting->roots->len + counting->cpu_sets->len;
}

static struct pt_event_set *set_at(const struct pt_counting *counting, size_t index)
{
    if (index < counting->roots->len)
        return ((const struct counted_root *)counting->roots->pdata[index])->set;
    return counting->cpu_sets->pdata[index - counting->roots->len];
}

static void begin(struct pt_counting *counting, enum pt_count_span span)
{
    for (size_t i = 0; i < count_sets(counting); i++)
        pt_event_set_begin(set_at(counting, i), span);
    if (counting->split)
        pt_thread_counts_begin(counting->split, span);
    counting->began[span] = counting->began[PT_SINCE_MARK] = counting->read_at;
}

static bool has_hardware_group(const struct pt_event_layout *layout)
{
    for (guint i = 0; i < layout->slots->len; i++) {
        const struct pt_event_slot *slot = pt_event_layout_slot(layout, i);

        if (slot->leader != i && pt_attr_is_hardware(&slot->attr))
            return true;
    }
    return false;
}

/* The events run from their opening, since a thread that is born while they are being enabled can
 * miss that. So the count starts with a reading. */
static void start(struct pt_counting *counting)
{
    bool is_launch = counting->options.target == PT_TARGET_LAUNCH;

    if (counting->split) {
        pt_priority_shorten_slice(); /* a new thread is read only from when we have woken */
        pt_thread_counts_prepare(counting->split);
    }
    if (!is_launch)
        pt_process_tree_update(counting->tree);
    counting->ticks_at_start = pt_process_tree_ticks(counting->tree);
    pt_counting_read(counting);
    begin(counting, PT_SINCE_START);

    counting->next_poll =
        counting->options.awaits_end ? counting->read_at + FIRST_POLL : PT_TIME_END;
    counting->next_group_read = PT_TIME_END;
    for (size_t i = 0; i < count_sets(counting); i++)
        if (has_hardware_group(set_at(counting, i)->layout))
            counting->next_group_read = counting->read_at + BETWEEN_GROUP_READS;
}

static struct pt_error *open_for_target(struct pt_counting *counting, struct pt_sink *sink)
{
    const struct pt_counting_options *options = &counting->options;
    int refusal = options->id_count ? open_threads(counting, sink) : 0;
    if (refusal)
        return explain(counting, refusal, (int)options->ids[0]);

    int cgroup_fd = -1;
    struct pt_error *error = options->cgroup ? pt_open_cgroup(options->cgroup, &cgroup_fd) : NULL;
    if (error)
        return error;
    refusal = open_cpus(counting, cgroup_fd);
    if (cgroup_fd >= 0)
        close(cgroup_fd);
    return refusal ? explain(counting, refusal, PT_ANY_THREAD) : NULL;
}

struct pt_error *pt_counting_create(const struct pt_counting_options *options,
                                    const struct pt_count_layouts *layouts, struct pt_sink *sink,
                                    struct pt_counting **ret)
{
    g_autoptr(pt_counting) counting = g_new0(struct pt_counting, 1);
    bool inherits = options->target != PT_TARGET_THREADS;

    counting->options = *options;
    counting->layouts = layouts;
    counting->tree =
        pt_process_tree_create(options->target, options->ids, options->id_count, options->cgroup);
    counting->roots = g_ptr_array_new_with_free_func(destroy_root);
    counting->cpu_sets = g_ptr_array_new_with_free_func((GDestroyNotify)pt_event_set_destroy);
    counting->inherited = layouts->thread;
    counting->flags = PT_EVENTS_TIMED | (inherits ? PT_EVENTS_INHERIT : 0) |
                      (options->target == PT_TARGET_LAUNCH ? PT_EVENTS_FROM_EXEC : 0);
    pt_system_raise_limit(RLIMIT_NOFILE);

    for (size_t i = 0; options->target != PT_TARGET_LAUNCH && i < options->id_count; i++) {
        struct pt_error *error = pt_explain_target(options->ids[i]);

        if (error)
            return error;
    }

    struct pt_error *error = open_for_target(counting, sink);
    if (error)
        return error;
    start(counting);
    *ret = g_steal_pointer(&counting);
    return NULL;
}

void pt_counting_destroy(struct pt_counting *counting)
{
    if (!counting)
        return;
    pt_thread_counts_destroy(counting->split);
    g_ptr_array_unref(counting->cpu_sets);
    g_ptr_array_unref(counting->roots);
    pt_ring_destroy(counting->tracker_ring);
    pt_process_tree_destroy(counting->tree);
    g_free(counting);
}

/* The tracker of the first root that has not ended, or -1. */
static int find_living(struct pt_counting *counting)
{
    for (; counting->ended_roots < counting->roots->len; counting->ended_roots++) {
        const struct counted_root *root = counting->roots->pdata[counting->ended_roots];

        if (poll(&(struct pollfd){.fd = root->tracker}, 1, 0) <= 0)
            return root->tracker;
    }
    return -1;
}

bool pt_counting_has_ended(struct pt_counting *counting)
{
    return counting->roots->len && find_living(counting) < 0;
}

static void do_chores(struct pt_counting *counting)
{
    uint64_t now = pt_now();

    /* Ticks cannot be read once a process has gone, and it may be a short one. */
    if (now >= counting->next_poll) {
        pt_process_tree_update(counting->tree);
        counting->next_poll =
            pt_now() + MIN((now - counting->began[PT_SINCE_START]) / 2, LONGEST_POLL);
    }
    if (now >= counting->next_group_read) {
        pt_counting_read(counting);
        counting->next_group_read = now + BETWEEN_GROUP_READS;
    }
    if (counting->split) {
        g_usleep(pt_excess(counting->drained_at + BETWEEN_DRAINS, now) / PT_MICROSECOND);
        pt_thread_counts_drain(counting->split);
        counting->drained_at = pt_now();
    }
}

void pt_counting_wait(struct pt_counting *counting, int fd, uint64_t deadline)
{
    const GPtrArray *rings =
        counting->split ? pt_thread_counts_rings(counting->split)->rings : NULL;
    g_autoptr(GArray) fds = g_array_new(false, false, sizeof(struct pollfd));
    guint ended_before = counting->ended_roots;
    int living = counting->options.awaits_end ? find_living(counting) : -1;

    if (counting->ended_roots != ended_before && living < 0)
        return;
    g_array_append_vals(fds, (struct pollfd[]){{fd, .events = POLLIN}, {.fd = living}}, 2);
    for (guint i = 0; rings && i < rings->len; i++) {
        const struct pt_ring *ring = rings->pdata[i];

        g_array_append_vals(fds, &(struct pollfd){ring->fd, .events = POLLIN}, 1);
    }

    uint64_t wake = MIN(deadline, MIN(counting->next_poll, counting->next_group_read));
    uint64_t left = pt_excess(wake, pt_now());
    struct timespec timeout = {(time_t)(left / PT_SECOND), (long)(left % PT_SECOND)};
    struct pollfd *polled = (struct pollfd *)fds->data;

    ppoll(polled, fds->len, &timeout, NULL);
    if (!polled[0].revents)
        do_chores(counting);
}

void pt_counting_read(struct pt_counting *counting)
{
    if (counting->split)
        pt_thread_counts_read(counting->split);
    counting->read_at = pt_now();
    for (size_t i = 0; i < count_sets(counting); i++)
        pt_event_set_read(set_at(counting, i));
}

void pt_counting_mark(struct pt_counting *counting)
{
    begin(counting, PT_SINCE_MARK);
}

uint64_t pt_counting_began(const struct pt_counting *counting)
{
    return counting->began[PT_SINCE_START];
}

uint64_t pt_counting_elapsed(const struct pt_counting *counting, enum pt_count_span span)
{
    return counting->read_at - counting->began[span];
}

struct pt_counts *pt_counting_whole(const struct pt_counting *counting, enum pt_count_span span)
{
    struct pt_counts *whole = pt_counts_create(counting->layouts->counters->len);

    for (size_t i = 0; i < count_sets(counting); i++)
        pt_event_set_add_to(set_at(counting, i), span, whole);
    return whole;
}

GPtrArray *pt_counting_threads(const struct pt_counting *counting, enum pt_count_span span)
{
    return counting->split ? pt_thread_counts_list(counting->split, span) : NULL;
}

/* No program starts without a page fault. */
bool pt_counting_saw_command(const struct pt_counting *counting)
{
    return set_at(counting, 0)->clock.latest.count > 0;
}

uint64_t pt_counting_cpu_time(const struct pt_counting *counting)
{
    uint64_t sum = 0;

    for (guint i = 0; i < counting->roots->len; i++)
        sum += pt_event_set_cpu_time(set_at(counting, i));
    return sum;
}

struct pt_cpu_split pt_counting_split_cpu_time(struct pt_counting *counting)
{
    double cpu_time = (double)pt_counting_cpu_time(counting);

    pt_process_tree_update(counting->tree);

    struct pt_cpu_split ticks = pt_process_tree_ticks(counting->tree);
    if (isnan(ticks.user))
        return ticks;

    double user = fmax(0, ticks.user - counting->ticks_at_start.user);
    double system = fmax(0, ticks.system - counting->ticks_at_start.system);

    if (!counting->options.id_count)
        return (struct pt_cpu_split){user, system};
    if (user + system == 0)
        return cpu_time == 0 ? (struct pt_cpu_split){0, 0} : (struct pt_cpu_split){NAN, NAN};
    return (struct pt_cpu_split){round(cpu_time * user / (user + system)),
                                 round(cpu_time * system / (user + system))};
}
