/* A ring takes one writer at a time, and threads end on all CPUs at once. The kernel holds an
 * event's lock while it writes these records, so each event has a ring to itself. */
#include "counters/counting/exit_rings.h"

#include <sched.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "counters/counting/cpu_rings.h"
#include "counters/events/perf_event_open.h"
#include "counters/perf/event_attr.h"
#include "counters/perf/ring_budget.h"
#include "src/os/kernel_version.h"

#define LARGEST_RING ((size_t)256 * 1024)
#define MOST_MEMORY ((size_t)32 * 1024 * 1024)
#define DESCRIPTORS_PER_RING 4 /* its own, its event's, and as many for all else */
#define FIRST_TO_HOLD_LOCK PT_LINUX(5, 13, 0)

/* For years from 5.13 on, Linux wrote no such record, and the version does not tell which kernels
 * have the fix. The child that tries it sends no SIGCHLD. */
static bool kernel_reports_exits(void)
{
    struct perf_event_attr attr = pt_dummy_event_attr();
    int cpu = sched_getcpu();
    struct pt_ring *ring = pt_ring_create(0, cpu, getpagesize());

    attr.disabled = 0;
    attr.inherit = attr.inherit_stat = 1;

    int fd = ring ? pt_perf_event_open(&attr, 0, cpu, -1) : -1;
    bool is_ready = fd >= 0 && !ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, ring->fd);
    pid_t child = is_ready ? (pid_t)syscall(SYS_clone, 0, 0, 0, 0, 0) : -1;
    if (!child)
        syscall(SYS_exit, 0);

    bool reports = child > 0 && TEMP_FAILURE_RETRY(waitpid(child, NULL, __WALL)) == child &&
                   ring->control->data_head;
    if (fd >= 0)
        close(fd);
    pt_ring_destroy(ring);
    return reports;
}

size_t pt_exit_rings_size(const struct pt_event_layout *layout, size_t threads)
{
    struct pt_allowance allowance = pt_budget_allowance();
    size_t rings = MAX(threads * layout->slots->len, 1), page = getpagesize();
    size_t share = MIN(allowance.memory / 2, MOST_MEMORY) / rings;
    size_t size = LARGEST_RING;

    if (rings * DESCRIPTORS_PER_RING > allowance.descriptors)
        return 0;
    while (size >= page && size + page > share)
        size /= 2;
    if (size < page || pt_kernel_version() < FIRST_TO_HOLD_LOCK)
        return 0;
    return kernel_reports_exits() ? size : 0;
}

/* An event that never runs owns the ring. As it is not inherited, it keeps the kernel from handing
 * the thread's events to a child, which would then leave no count. Before Linux 6.2 that takes a
 * hardware event if the group has one. */
static struct perf_event_attr owner_for(const struct pt_event_layout *layout, guint index)
{
    uint32_t leader = pt_event_layout_slot(layout, index)->leader;

    for (guint i = leader; i < layout->slots->len; i++) {
        struct pt_event_slot member = *pt_event_layout_slot(layout, i);

        member.attr.disabled = 1;
        if (member.leader == leader && pt_attr_is_hardware(&member.attr))
            return member.attr;
    }
    return pt_dummy_event_attr();
}

GPtrArray *pt_exit_rings_create(const struct pt_event_set *set, uint32_t tid, size_t size)
{
    GPtrArray *rings = g_ptr_array_new_with_free_func((GDestroyNotify)pt_ring_destroy);

    for (guint i = 0; size && i < set->fds->len; i++) {
        struct perf_event_attr owner = owner_for(set->layout, i);
        struct pt_ring *ring =
            pt_ring_create_for(&owner, (int)tid, pt_event_layout_slot(set->layout, i)->cpu, size);

        g_ptr_array_add(rings, ring);
        if (!ring || ioctl(g_array_index(set->fds, int, i), PERF_EVENT_IOC_SET_OUTPUT, ring->fd)) {
            g_ptr_array_set_size(rings, 0);
            break;
        }
    }
    return rings;
}

struct exit_reader {
    uint32_t counter;
    pt_exit_count_handler *handle;
    void *context;
};

static void take_record(void *context, const struct perf_event_header *record, bool in_place)
{
    const struct exit_reader *reader = context;
    const struct {
        uint32_t pid, tid;
        uint64_t count, enabled, running;
    } *body = (const void *)(record + 1);

    if (record->type == PERF_RECORD_READ)
        reader->handle(reader->context, &(struct pt_exit_count){
                                            .pid = body->pid,
                                            .tid = body->tid,
                                            .time = pt_record_trailer_of(record)->time,
                                            .counter = reader->counter,
                                            .totals = {body->enabled, body->running, body->count},
                                        });
}

bool pt_exit_rings_drain(const GPtrArray *rings, const struct pt_event_layout *layout,
                         pt_exit_count_handler *handle, void *context)
{
    bool is_whole = true;

    for (guint i = 0; i < rings->len; i++) {
        struct exit_reader reader = {pt_event_layout_slot(layout, i)->counter, handle, context};

        is_whole &= pt_ring_drain(rings->pdata[i], take_record, &reader);
    }
    return is_whole;
}
