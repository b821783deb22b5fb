#include "counters/counting/event_set.h"

#include <sys/ioctl.h>

#include "counters/perf/event_attr.h"

#define MOST_TRIES 5

static void close_descriptor(void *fd)
{
    close(*(int *)fd);
}

GArray *pt_descriptors_create(void)
{
    GArray *fds = g_array_new(false, false, sizeof(int));

    g_array_set_clear_func(fds, close_descriptor);
    return fds;
}

static int fd_at(const struct pt_event_set *set, guint slot)
{
    return g_array_index(set->fds, int, slot);
}

/* Returns 0 or the errno. The slot that failed is the first without a descriptor. */
static int open_slots(struct pt_event_set *set, int tid, unsigned flags)
{
    g_array_set_size(set->fds, 0);
    for (guint i = 0; i < set->layout->slots->len; i++) {
        const struct pt_event_slot *slot = pt_event_layout_slot(set->layout, i);
        struct perf_event_attr attr = slot->attr;
        bool leads = slot->leader == i;

        attr.inherit = !!(flags & PT_EVENTS_INHERIT);
        attr.inherit_stat = !!(flags & PT_EVENTS_REPORT_EXITS);
        attr.enable_on_exec = leads && flags & PT_EVENTS_FROM_EXEC;

        int leader_fd = leads ? -1 : fd_at(set, slot->leader);
        int fd = flags & PT_EVENTS_OF_CGROUP
                     ? pt_perf_event_open_cgroup(&attr, tid, slot->cpu, leader_fd)
                     : pt_perf_event_open(&attr, tid, slot->cpu, leader_fd);
        if (fd < 0)
            return errno;
        g_array_append_val(set->fds, fd);
    }
    return 0;
}

static int open_clock(struct pt_event_set *set, int tid, unsigned flags)
{
    struct perf_event_attr attr = pt_dummy_event_attr();

    attr.disabled = attr.enable_on_exec = !!(flags & PT_EVENTS_FROM_EXEC);
    attr.inherit = !!(flags & PT_EVENTS_INHERIT);
    if (flags & PT_EVENTS_FROM_EXEC)
        attr.config = PERF_COUNT_SW_PAGE_FAULTS;
    attr.read_format =
        PERF_FORMAT_ID | PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING;
    set->clock_fd = pt_perf_event_open(&attr, tid, PT_ANY_CPU, -1);
    return set->clock_fd < 0 ? errno : 0;
}

struct pt_event_set *pt_event_set_open(const struct pt_event_layout *layout, int tid,
                                       unsigned flags, const struct pt_event_slot **refused)
{
    struct pt_event_set *set =
        g_malloc0(sizeof *set + layout->counters->len * sizeof(struct pt_counter_readings));
    int refusal = EINVAL;

    set->layout = layout;
    set->fds = pt_descriptors_create();
    set->clock_fd = -1;
    /* At a switch the kernel may hand a thread's events to its new child, and a member then does
     * not find its leader. */
    for (int tries = 0; refusal == EINVAL && tries < MOST_TRIES; tries++)
        refusal = open_slots(set, tid, flags);
    if (refusal)
        *refused = pt_event_layout_slot(layout, set->fds->len);
    else if (flags & PT_EVENTS_TIMED)
        refusal = open_clock(set, tid, flags);
    if (refusal) {
        pt_event_set_destroy(set);
        errno = refusal;
        return NULL;
    }
    for (guint i = 0; !(flags & PT_EVENTS_FROM_EXEC) && i < set->fds->len; i++)
        if (pt_event_layout_slot(layout, i)->leader == i)
            ioctl(fd_at(set, i), PERF_EVENT_IOC_ENABLE, 0);
    return set;
}

void pt_event_set_destroy(struct pt_event_set *set)
{
    if (!set)
        return;
    if (set->clock_fd >= 0)
        close(set->clock_fd);
    g_array_unref(set->fds);
    g_free(set);
}

/* False for a pinned event that the kernel has ended. */
static bool read_into(int fd, struct pt_counter_totals *totals)
{
    struct {
        uint64_t count, enabled, running, id;
    } value;

    if (read(fd, &value, sizeof value) != sizeof value)
        return false;
    pt_counter_totals_join(totals,
                           (struct pt_counter_totals){value.enabled, value.running, value.count});
    return true;
}

void pt_event_set_read(struct pt_event_set *set)
{
    const struct pt_event_layout *layout = set->layout;

    set->clock.latest = (struct pt_counter_totals){0};

    bool is_timed = set->clock_fd >= 0 && read_into(set->clock_fd, &set->clock.latest);
    for (guint i = 0; i < set->fds->len; i++)
        set->readings[pt_event_layout_slot(layout, i)->counter].latest =
            (struct pt_counter_totals){0};
    for (guint i = 0; i < set->fds->len; i++) {
        const struct pt_event_slot *slot = pt_event_layout_slot(layout, i);
        struct pt_counter_readings *readings = &set->readings[slot->counter];

        readings->evicted |=
            !read_into(fd_at(set, i), &readings->latest) ||
            set->readings[pt_event_layout_slot(layout, slot->leader)->counter].evicted;
    }
    /* Some kernels leave out the last time enabled of a thread that ends on another CPU. */
    for (guint counter = 0; is_timed && counter < layout->counters->len; counter++)
        if (pt_event_layout_count_slots(layout, counter) > 1)
            set->readings[counter].latest.enabled = set->clock.latest.enabled;
}

void pt_event_set_finish(struct pt_event_set *set)
{
    pt_event_set_read(set);
    g_array_set_size(set->fds, 0);
}

void pt_event_set_begin(struct pt_event_set *set, enum pt_count_span span)
{
    set->clock.at[span] = set->clock.latest;
    for (guint counter = 0; counter < set->layout->counters->len; counter++) {
        struct pt_counter_readings *readings = &set->readings[counter];

        readings->at[span] = readings->at[PT_SINCE_MARK] = readings->latest;
    }
}

struct pt_counter_totals pt_event_set_totals(const struct pt_event_set *set, uint32_t counter,
                                             enum pt_count_span span)
{
    return pt_counter_totals_less(set->readings[counter].latest, set->readings[counter].at[span]);
}

uint64_t pt_event_set_cpu_time(const struct pt_event_set *set)
{
    return pt_counter_totals_less(set->clock.latest, set->clock.at[PT_SINCE_START]).enabled;
}

void pt_event_set_add_to(const struct pt_event_set *set, enum pt_count_span span,
                         struct pt_counts *counts)
{
    for (guint counter = 0; counter < set->layout->counters->len; counter++) {
        pt_event_layout_add_part(set->layout, counter, pt_event_set_totals(set, counter, span),
                                 counts);
        counts->of[counter].evicted |= set->readings[counter].evicted;
    }
}
