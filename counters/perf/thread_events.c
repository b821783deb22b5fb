#include "counters/perf/thread_events.h"

#include <errno.h>
#include <limits.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "counters/perf/filter/side_band.h"
#include "counters/perf/overflow/collector.h"
#include "src/base/clock.h"
#include "src/base/emit.h"
#include "src/base/machine.h"
#include "src/os/system.h"

#define LONGEST_MAPPING_RECORD (PATH_MAX + 256)
#define LONGEST_BARE_SAMPLE 2048 /* with registers and kernel frames */

static struct pt_ring *add_ring(struct pt_perf_events *events, int tid, int cpu)
{
    struct pt_ring *ring = pt_ring_create(tid, cpu, events->arrangement->ring_size);
    /* By edge, since the ring of a thread that has exited stays ready for good. */
    struct epoll_event interest = {.events = EPOLLIN | EPOLLET};

    if (!ring) {
        events->refused_attr = pt_dummy_event_attr();
        events->refused_name = "dummy";
        return NULL;
    }
    epoll_ctl(events->epoll_fd, EPOLL_CTL_ADD, ring->fd, &interest);
    g_ptr_array_add(events->rings, ring);
    return ring;
}

static void add_layouts(struct pt_perf_events *events, struct pt_active_counter *active)
{
    active->first_cpu_wide_layout = 0;
    for (guint i = 0; i < active->counter->encodings->len; i++) {
        const struct pt_encoding *encoding = pt_counter_encoding(active->counter, i);
        struct pt_layout layout =
            pt_active_counter_layout(active, pt_event_attr(events->request, active, encoding));

        /* This makes the decoder keep totals per thread, and so free them at its exit. */
        layout.attr.inherit = !events->request->whole_machine;
        active->first_layout = pt_decoder_add_layout(events->decoder, &layout) - i;
    }
}

/* The program can write only to a ring that belongs to a CPU. */
static bool connect_program(struct pt_perf_events *events)
{
    if (events->program->fd < 0 || !events->arrangement->per_cpu || !events->request->register_mask)
        return false;
    pt_overflow_program_set_copy_size(events->program, events->request->stack_size);
    for (guint i = 0; i < events->rings->len; i++) {
        struct pt_ring *ring = events->rings->pdata[i];

        ring->collector =
            pt_overflow_collector_create(events->program, g_array_index(events->cpus, uint32_t, i),
                                         ring->fd, pt_dummy_event_attr(), events->sink);
        if (!ring->collector)
            return false;
    }
    return true;
}

int pt_perf_events_start(struct pt_perf_events *events)
{
    events->open = g_ptr_array_new();
    events->rings = g_ptr_array_new_with_free_func((GDestroyNotify)pt_ring_destroy);
    events->serials = g_hash_table_new(NULL, NULL);
    events->decoder = pt_decoder_create(PT_ELF_MACHINE);
    events->lost_counted = events->lost_told = 0;
    events->threads_rest = false;
    for (guint i = 0; i < events->counters->len; i++)
        add_layouts(events, events->counters->pdata[i]);

    /* The rings hang on our own main thread, which outlives every target. */
    for (guint i = 0; events->arrangement->per_cpu && i < events->cpus->len; i++)
        if (!add_ring(events, getpid(), (int)g_array_index(events->cpus, uint32_t, i)))
            return errno;
    events->runs_program = connect_program(events);
    return 0;
}

/* One thread on one CPU, or on all. */
struct open_site {
    struct pt_thread_events *thread;
    int tid;
    int cpu;
    const struct pt_ring *ring;
    bool at_exec;
    bool has_side_band;
};

static int open_at(const struct pt_request *request, const struct perf_event_attr *attr,
                   const struct open_site *site, int leader_fd)
{
    if (request->in_cgroup)
        return pt_perf_event_open_cgroup(attr, request->cgroup_fd, site->cpu, leader_fd);
    return pt_perf_event_open(attr, site->tid, site->cpu, leader_fd);
}

/* The kernel lowers its highest rate by itself when interrupts are slow, also during a run. */
static int open_at_allowed_rate(const struct pt_request *request, struct perf_event_attr attr,
                                const struct open_site *site, int leader_fd)
{
    int fd = open_at(request, &attr, site, leader_fd);

    if (fd >= 0 || errno != EINVAL || !attr.freq)
        return fd;
    attr.sample_freq = MIN(attr.sample_freq, pt_system_highest_rate());
    return open_at(request, &attr, site, leader_fd);
}

/* Returns the descriptor, which is now the thread's, or -1 and errno. */
static int open_event(struct pt_perf_events *events, struct open_site *site,
                      struct pt_active_counter *active, const struct pt_encoding *encoding,
                      int leader_fd)
{
    struct perf_event_attr attr =
        active ? pt_event_attr(events->request, active, encoding) : pt_dummy_event_attr();
    struct pt_descriptor opened = {.active = active, .cpu = site->cpu, .leads = leader_fd < 0};
    bool writes = !active || !pt_active_counter_is_read(active);

    attr.disabled = opened.leads;
    attr.inherit = events->request->inherit;
    if (!active)
        attr.read_format = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING;
    attr.enable_on_exec = site->at_exec && opened.leads;
    if (writes && !site->has_side_band)
        pt_event_attr_add_side_band(events->request, &attr);
    site->has_side_band |= writes;
    events->refused_attr = attr;
    events->refused_name = active ? active->counter->name : "dummy";

    opened.fd = open_at_allowed_rate(events->request, attr, site, leader_fd);
    if (opened.fd < 0)
        return -1;
    ioctl(opened.fd, PERF_EVENT_IOC_ID, &opened.id);
    g_array_append_val(site->thread->descriptors, opened);
    g_hash_table_insert(events->serials, GSIZE_TO_POINTER(opened.id),
                        GUINT_TO_POINTER(site->thread->serial));
    if (active) {
        size_t index = encoding - (const struct pt_encoding *)active->counter->encodings->data;

        pt_decoder_add_id(events->decoder, opened.id, active->first_layout + index);
    }
    if (!writes)
        return opened.fd;
    if (ioctl(opened.fd, PERF_EVENT_IOC_SET_OUTPUT, site->ring->fd) < 0)
        return -1;
    /* A tracepoint refuses this kind of program, and its samples make do with the kernel's copy. */
    if (active && events->runs_program)
        ioctl(opened.fd, PERF_EVENT_IOC_SET_BPF, pt_overflow_program_for(events->program, &attr));
    return opened.fd;
}

/* Opens the group at @index among the counters, as the site's kind of core encodes it. */
static bool open_group(struct pt_perf_events *events, struct open_site *site, guint index)
{
    const struct pt_active_counter *leader = events->counters->pdata[index];
    int leader_fd = -1;

    for (; index < events->counters->len; index++) {
        struct pt_active_counter *active = events->counters->pdata[index];
        const struct pt_encoding *encoding = pt_encoding_on_cpu(active->counter, site->cpu);

        if (active->leader != leader || (!encoding && active == leader && !leader->is_read))
            break;
        if (!encoding)
            continue;
        int fd = open_event(events, site, active, encoding, leader_fd);
        if (fd < 0)
            return false;
        if (leader_fd < 0)
            leader_fd = fd;
    }
    return true;
}

static bool open_site(struct pt_perf_events *events, struct open_site *site)
{
    /* A disabled event writes no side band, so that needs an event which never rests. */
    if (events->arrangement->may_hand_over && open_event(events, site, NULL, NULL, -1) < 0)
        return false;
    for (guint i = 0; i < events->counters->len; i++) {
        const struct pt_active_counter *active = events->counters->pdata[i];

        if (active->leader == active && !open_group(events, site, i))
            return false;
    }

    bool measures_time =
        events->request->inherit && pt_active_counters_may_multiplex(events->counters);
    return (site->has_side_band && !measures_time) || open_event(events, site, NULL, NULL, -1) >= 0;
}

static bool open_sites(struct pt_perf_events *events, struct pt_thread_events *thread, int tid,
                       bool at_exec)
{
    struct open_site site = {.thread = thread, .tid = tid, .cpu = PT_ANY_CPU, .at_exec = at_exec};

    if (!events->arrangement->per_cpu) {
        site.ring = thread->ring = add_ring(events, tid, PT_ANY_CPU);
        return site.ring && open_site(events, &site);
    }
    for (guint i = 0; i < events->cpus->len; i++) {
        site.cpu = (int)g_array_index(events->cpus, uint32_t, i);
        site.ring = events->rings->pdata[i];
        site.has_side_band = false;
        if (!open_site(events, &site))
            return false;
    }
    return true;
}

static void command_leaders(const struct pt_thread_events *thread, unsigned long command,
                            bool only_dummies)
{
    for (guint i = 0; i < thread->descriptors->len; i++) {
        const struct pt_descriptor *descriptor = pt_descriptor_at(thread, i);

        if (descriptor->leads && !(only_dummies && descriptor->active))
            ioctl(descriptor->fd, command, 0);
    }
}

struct pt_thread_events *pt_perf_events_add_set(struct pt_perf_events *events)
{
    struct pt_thread_events *thread = g_new0(struct pt_thread_events, 1);

    thread->serial = ++events->last_serial;
    thread->descriptors = g_array_new(false, false, sizeof(struct pt_descriptor));
    g_ptr_array_add(events->open, thread);
    return thread;
}

struct pt_thread_events *pt_perf_events_open_thread(struct pt_perf_events *events, int tid,
                                                    bool at_exec)
{
    /* A follower is refused if its thread has just swapped events with a child that it made. */
    for (int tries_left = 3;; tries_left--) {
        struct pt_thread_events *thread = pt_perf_events_add_set(events);

        if (open_sites(events, thread, tid, at_exec)) {
            if (!at_exec)
                command_leaders(thread, PERF_EVENT_IOC_ENABLE, events->threads_rest);
            return thread;
        }

        int refusal = errno;
        pt_perf_events_close_thread(events, thread);
        errno = refusal;
        if (refusal != EINVAL || !tries_left)
            return NULL;
    }
}

static void check_last_loss(struct pt_perf_events *events, const struct pt_ring *ring)
{
    if (ring->may_owe_loss && !events->request->lost_counts)
        pt_emit_note(events->sink, PT_NOTE_WARNING, "sample less often, or use Linux 6.0 or later",
                     "`lost` is too low by an unknown number: a buffer was full when it was "
                     "closed, and this kernel does not tell what that cost");
}

void pt_perf_events_close_thread(struct pt_perf_events *events, struct pt_thread_events *thread)
{
    pt_perf_events_retire(events, thread);
    for (guint i = 0; i < thread->descriptors->len; i++) {
        const struct pt_descriptor *descriptor = pt_descriptor_at(thread, i);

        events->lost_counted += descriptor->lost;
        g_hash_table_remove(events->serials, GSIZE_TO_POINTER(descriptor->id));
        pt_decoder_forget_id(events->decoder, descriptor->id);
        close(descriptor->fd);
    }
    if (thread == events->cpu_wide) {
        g_clear_pointer(&events->filter, pt_sample_filter_destroy);
        events->cpu_wide = NULL;
    }
    if (thread->ring) {
        check_last_loss(events, thread->ring);
        g_ptr_array_remove_fast(events->rings, thread->ring);
    }
    g_ptr_array_remove_fast(events->open, thread);
    g_array_unref(thread->descriptors);
    g_free(thread);
}

struct draining {
    struct pt_perf_events *events;
    struct pt_overflow_collector *collector;
};

static void handle_side_band(struct pt_perf_events *events, const struct perf_event_header *record)
{
    struct pt_side_band_text text;
    struct pt_event event;

    pt_side_band_decode(record, &text, &event);
    events->listen(events->context, &event, 0);
}

static void handle_record(void *context, const struct perf_event_header *record, bool in_place)
{
    struct pt_perf_events *events = ((struct draining *)context)->events;
    struct pt_overflow_collector *collector = ((struct draining *)context)->collector;

    if (collector && pt_overflow_collector_take(collector, record))
        return;

    const uint64_t *words = (const uint64_t *)record;
    uint64_t id = words[record->type == PERF_RECORD_SAMPLE ? 1 : record->size / sizeof(*words) - 1];
    uint32_t serial = GPOINTER_TO_UINT(g_hash_table_lookup(events->serials, GSIZE_TO_POINTER(id)));

    if (serial == PT_SIDE_BAND_SERIAL && record->type == PERF_RECORD_SAMPLE) {
        handle_side_band(events, record);
        return;
    }

    struct pt_event event;
    enum pt_decoded decoded = pt_decoder_decode(events->decoder, record, &event);

    /* What the program wrote for a sample that is left out must not go to the next one. */
    if (decoded == PT_DECODED_NOTHING && collector && record->type == PERF_RECORD_SAMPLE)
        pt_overflow_collector_join(collector, &event);
    if (decoded == PT_DECODED_NOTHING)
        return;
    if (decoded != PT_DECODED_EVENT) {
        event = (struct pt_event){.kind = PT_EVENT_LOST, .lost = 1};
        events->may_lack_mapping |= record->type == PERF_RECORD_MMAP2;
    }
    if (record->type == PERF_RECORD_LOST)
        events->lost_told += event.lost;
    if (event.kind == PT_EVENT_SAMPLE)
        event.sample.stack_is_lent = in_place;
    if (collector)
        pt_overflow_collector_join(collector, &event);
    events->listen(events->context, &event, serial);
}

static void release_ring(struct pt_perf_events *events, struct pt_ring *ring)
{
    size_t room = pt_ring_release(ring);
    size_t stack_size = events->request->register_mask ? events->request->stack_size : 0;

    events->may_lack_mapping |= room < LONGEST_MAPPING_RECORD;
    ring->may_owe_loss |= room < stack_size + LONGEST_BARE_SAMPLE;
}

void pt_perf_events_drain(struct pt_perf_events *events)
{
    for (guint i = 0; i < events->rings->len; i++) {
        struct pt_ring *ring = events->rings->pdata[i];

        size_t size =
            pt_ring_read(ring, handle_record, &(struct draining){events, ring->collector});

        events->fullest = MAX(events->fullest, size);
        if (size)
            ring->may_owe_loss = false;
    }
    events->sink->settle(events->sink);
    for (guint i = 0; i < events->rings->len; i++)
        release_ring(events, events->rings->pdata[i]);
}

void pt_perf_events_pause(struct pt_perf_events *events)
{
    for (guint i = events->open->len; i-- > 0;) {
        command_leaders(events->open->pdata[i], PERF_EVENT_IOC_DISABLE, false);
        if (i % 64 == 0)
            pt_perf_events_drain(events);
    }
}

void pt_perf_events_stop(struct pt_perf_events *events)
{
    if (!events->open)
        return;
    pt_perf_events_pause(events);
    while (events->open->len)
        pt_perf_events_close_thread(events, events->open->pdata[0]);

    /* A ring tells of a loss only with its next record, which may never come. */
    if (events->lost_counted > events->lost_told) {
        struct pt_event loss = {.kind = PT_EVENT_LOST, .time = pt_now()};

        loss.lost = events->lost_counted - events->lost_told;
        events->listen(events->context, &loss, 0);
    }
    for (guint i = 0; i < events->rings->len; i++)
        check_last_loss(events, events->rings->pdata[i]);
    g_ptr_array_unref(g_steal_pointer(&events->open));
    g_ptr_array_unref(events->rings);
    g_hash_table_unref(events->serials);
    pt_decoder_destroy(events->decoder);
}
