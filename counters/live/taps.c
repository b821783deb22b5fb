#include "counters/live/taps.h"

#include <errno.h>
#include <limits.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "counters/deep/collector.h"
#include "counters/live/channels.h"
#include "counters/live/emit.h"
#include "src/base/clock.h"
#include "src/base/machine.h"
#include "src/os/system.h"

#define LONGEST_MAPPING_RECORD (PATH_MAX + 256)
#define LONGEST_BARE_SAMPLE 2048 /* with registers and kernel frames */

static struct pt_ring *add_ring(struct pt_taps *taps, int tid, int cpu)
{
    struct pt_ring *ring = pt_ring_create(tid, cpu, taps->arrangement->ring_size);
    /* By edge, since the ring of a thread that has exited stays ready for good. */
    struct epoll_event interest = {.events = EPOLLIN | EPOLLET};

    if (!ring) {
        taps->refused_attr = pt_request_dummy();
        taps->refused_name = "dummy";
        return NULL;
    }
    epoll_ctl(taps->epoll_fd, EPOLL_CTL_ADD, ring->fd, &interest);
    g_ptr_array_add(taps->rings, ring);
    return ring;
}

static void add_layouts(struct pt_taps *taps, struct pt_channel *channel)
{
    GArray *encodings = channel->counter->encodings;

    for (guint i = 0; i < encodings->len; i++) {
        const struct pt_encoding *encoding = &g_array_index(encodings, struct pt_encoding, i);
        struct pt_layout layout = {
            .attr = pt_request_attr(taps->request, channel, encoding),
            .counter = channel->number,
            .tracks_time = channel->counter->tracks_time,
            /* A clock counts on through the kernel time that its samples cannot see. */
            .weigh_by_period = pt_channel_is_clock(channel),
            .late_period = channel->counter->late_period ||
                           !(pt_channel_is_hardware(channel) || pt_channel_is_clock(channel)),
            .is_ibs = channel->counter->family == PT_CPU_ZEN ||
                      channel->counter->family == PT_CPU_EARLY_AMD,
        };

        /* This makes the decoder keep totals per thread, and so free them at its exit. */
        layout.attr.inherit = !taps->request->whole_machine;
        channel->first_layout = pt_decoder_add_layout(taps->decoder, &layout) - i;
    }
}

/* The program can write only to a ring that belongs to a CPU. */
static bool connect_program(struct pt_taps *taps)
{
    if (taps->program->fd < 0 || !taps->arrangement->per_cpu || !taps->request->register_mask)
        return false;
    pt_deep_program_set_copy_size(taps->program, taps->request->stack_size);
    for (guint i = 0; i < taps->rings->len; i++) {
        struct pt_ring *ring = taps->rings->pdata[i];

        ring->collector =
            pt_deep_collector_create(taps->program, g_array_index(taps->cpus, uint32_t, i),
                                     ring->fd, pt_request_dummy(), taps->sink);
        if (!ring->collector)
            return false;
    }
    return true;
}

int pt_taps_start(struct pt_taps *taps)
{
    taps->open = g_ptr_array_new();
    taps->rings = g_ptr_array_new_with_free_func((GDestroyNotify)pt_ring_destroy);
    taps->serials = g_hash_table_new(NULL, NULL);
    taps->decoder = pt_decoder_create(PT_ELF_MACHINE);
    taps->lost_counted = taps->lost_told = 0;
    for (guint i = 0; i < taps->channels->len; i++)
        add_layouts(taps, taps->channels->pdata[i]);

    /* The rings hang on our own main thread, which outlives every target. */
    for (guint i = 0; taps->arrangement->per_cpu && i < taps->cpus->len; i++)
        if (!add_ring(taps, getpid(), (int)g_array_index(taps->cpus, uint32_t, i)))
            return errno;
    taps->runs_program = connect_program(taps);
    return 0;
}

static struct pt_descriptor *descriptor_at(const struct pt_tap *tap, guint index)
{
    return &g_array_index(tap->descriptors, struct pt_descriptor, index);
}

static bool leads(const struct pt_descriptor *descriptor)
{
    return !descriptor->channel || descriptor->channel->leader == descriptor->channel;
}

/* One thread on one CPU, or on all. */
struct site {
    struct pt_tap *tap;
    int tid;
    int cpu;
    const struct pt_ring *ring;
    bool at_exec;
    bool has_side_band;
};

/* The kernel lowers its highest rate by itself when interrupts are slow, also during a run. */
static int open_at_allowed_rate(struct perf_event_attr attr, const struct site *site, int leader_fd)
{
    int fd = pt_request_open(&attr, site->tid, site->cpu, leader_fd);

    if (fd >= 0 || errno != EINVAL || !attr.freq)
        return fd;
    attr.sample_freq = MIN(attr.sample_freq, pt_system_highest_rate());
    return pt_request_open(&attr, site->tid, site->cpu, leader_fd);
}

/* Returns the descriptor, which is now the tap's, or -1 and errno. */
static int open_event(struct pt_taps *taps, struct site *site, struct pt_channel *channel,
                      const struct pt_encoding *encoding, int leader_fd)
{
    struct perf_event_attr attr =
        channel ? pt_request_attr(taps->request, channel, encoding) : pt_request_dummy();
    struct pt_descriptor opened = {.channel = channel, .cpu = site->cpu};

    attr.inherit = taps->request->inherit;
    if (!channel)
        attr.read_format = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING;
    attr.enable_on_exec = site->at_exec && leader_fd < 0;
    if (!site->has_side_band)
        pt_request_add_side_band(taps->request, &attr);
    site->has_side_band = true;
    taps->refused_attr = attr;
    taps->refused_name = channel ? channel->counter->name : "dummy";

    opened.fd = open_at_allowed_rate(attr, site, leader_fd);
    if (opened.fd < 0)
        return -1;
    ioctl(opened.fd, PERF_EVENT_IOC_ID, &opened.id);
    g_array_append_val(site->tap->descriptors, opened);
    g_hash_table_insert(taps->serials, GSIZE_TO_POINTER(opened.id),
                        GUINT_TO_POINTER(site->tap->serial));
    if (channel) {
        size_t index = encoding - (const struct pt_encoding *)channel->counter->encodings->data;

        pt_decoder_add_id(taps->decoder, opened.id, channel->first_layout + index);
    }
    if (channel && pt_channel_is_read(channel))
        return opened.fd;
    if (ioctl(opened.fd, PERF_EVENT_IOC_SET_OUTPUT, site->ring->fd) < 0)
        return -1;
    /* A tracepoint refuses this kind of program, and its samples make do with the kernel's copy. */
    if (channel && taps->runs_program)
        ioctl(opened.fd, PERF_EVENT_IOC_SET_BPF, pt_deep_program_for(taps->program, &attr));
    return opened.fd;
}

/* Opens the group at @index among the channels, as the site's kind of core encodes it. */
static bool open_group(struct pt_taps *taps, struct site *site, guint index)
{
    const struct pt_channel *leader = taps->channels->pdata[index];
    int leader_fd = -1;

    for (; index < taps->channels->len; index++) {
        struct pt_channel *channel = taps->channels->pdata[index];
        const struct pt_encoding *encoding = pt_request_encoding_on(channel->counter, site->cpu);

        if (channel->leader != leader || (!encoding && channel == leader))
            break;
        if (!encoding)
            continue;
        int fd = open_event(taps, site, channel, encoding, leader_fd);
        if (fd < 0)
            return false;
        if (channel == leader)
            leader_fd = fd;
    }
    return true;
}

static bool open_site(struct pt_taps *taps, struct site *site)
{
    for (guint i = 0; i < taps->channels->len; i++) {
        const struct pt_channel *channel = taps->channels->pdata[i];

        if (channel->leader == channel && !open_group(taps, site, i))
            return false;
    }

    bool measures_time = taps->request->inherit && pt_channels_may_multiplex(taps->channels);
    return (site->has_side_band && !measures_time) || open_event(taps, site, NULL, NULL, -1) >= 0;
}

static bool open_sites(struct pt_taps *taps, struct pt_tap *tap, int tid, bool at_exec)
{
    struct site site = {.tap = tap, .tid = tid, .cpu = PT_ANY_CPU, .at_exec = at_exec};

    if (!taps->arrangement->per_cpu) {
        site.ring = tap->ring = add_ring(taps, tid, PT_ANY_CPU);
        return site.ring && open_site(taps, &site);
    }
    for (guint i = 0; i < taps->cpus->len; i++) {
        site.cpu = (int)g_array_index(taps->cpus, uint32_t, i);
        site.ring = taps->rings->pdata[i];
        site.has_side_band = false;
        if (!open_site(taps, &site))
            return false;
    }
    return true;
}

static void command_leaders(const struct pt_tap *tap, unsigned long command)
{
    for (guint i = 0; i < tap->descriptors->len; i++)
        if (leads(descriptor_at(tap, i)))
            ioctl(descriptor_at(tap, i)->fd, command, 0);
}

struct pt_tap *pt_taps_open(struct pt_taps *taps, int tid, bool at_exec)
{
    /* A follower is refused if its thread has just swapped events with a child that it made. */
    for (int tries_left = 3;; tries_left--) {
        struct pt_tap *tap = g_new0(struct pt_tap, 1);

        tap->serial = ++taps->last_serial;
        tap->descriptors = g_array_new(false, false, sizeof(struct pt_descriptor));
        g_ptr_array_add(taps->open, tap);
        if (open_sites(taps, tap, tid, at_exec)) {
            if (!at_exec)
                command_leaders(tap, PERF_EVENT_IOC_ENABLE);
            return tap;
        }

        int refusal = errno;
        pt_taps_close(taps, tap);
        errno = refusal;
        if (refusal != EINVAL || !tries_left)
            return NULL;
    }
}

/* A read can fail while a child holds half a group. The previous figures then stand. */
static void read_descriptor(const struct pt_taps *taps, struct pt_descriptor *descriptor)
{
    union {
        struct {
            uint64_t count, enabled, running, id, lost;
        } alone;
        struct {
            uint64_t member_count, enabled, running, count, id, lost;
            uint64_t followers[3 * PT_MAX_GROUP];
        } group;
    } reading;
    bool of_group = pt_channel_reads_group(descriptor->channel);
    ssize_t length = read(descriptor->fd, &reading, sizeof reading);

    if (!length)
        descriptor->channel->evicted = true;
    if (length <= 0)
        return;
    descriptor->tally = (struct pt_tally){reading.alone.enabled, reading.alone.running,
                                          of_group ? reading.group.count : reading.alone.count};
    if (taps->request->lost_counts)
        descriptor->lost = of_group ? reading.group.lost : reading.alone.lost;
}

static bool is_counted_elsewhere(const struct pt_tap *tap, const struct pt_descriptor *descriptor)
{
    return tap->redundant && (descriptor->doubled || !descriptor->has_written);
}

/* When a thread ends, the kernel forgets how long its inherited events had waited. A dummy never
 * waits on its own CPU, so the dummies' running times add up to the true time enabled. */
static uint64_t time_of_dummies(const struct pt_tap *tap)
{
    uint64_t time = 0;

    for (guint i = 0; i < tap->descriptors->len; i++) {
        struct pt_descriptor *descriptor = descriptor_at(tap, i);
        struct {
            uint64_t count, enabled, running;
        } reading;

        if (descriptor->channel || is_counted_elsewhere(tap, descriptor))
            continue;
        if (read(descriptor->fd, &reading, sizeof reading) == sizeof reading)
            descriptor->tally.running = reading.running;
        time += descriptor->tally.running;
    }
    return time;
}

static void add_tally(struct pt_taps *taps, const struct pt_tap *tap,
                      const struct pt_channel *channel, struct pt_tally *sum)
{
    uint64_t enabled = taps->request->inherit ? time_of_dummies(tap) : 0, running = 0;

    for (guint i = 0; i < tap->descriptors->len; i++) {
        struct pt_descriptor *descriptor = descriptor_at(tap, i);

        if (descriptor->channel != channel)
            continue;
        read_descriptor(taps, descriptor);
        if (is_counted_elsewhere(tap, descriptor))
            continue;
        running += descriptor->tally.running;
        sum->count += descriptor->tally.count;
        /* A thread's event on one CPU is "enabled" also while the thread runs on the others. */
        enabled = taps->request->whole_machine ? enabled + descriptor->tally.enabled
                                               : MAX(enabled, descriptor->tally.enabled);
    }
    sum->running += running;
    /* Short-lived children add less to each CPU's time enabled than they ran in all. */
    sum->enabled += MAX(enabled, running);
}

struct pt_tally pt_taps_tally(struct pt_taps *taps, const struct pt_channel *channel)
{
    struct pt_tally sum = channel->retired;

    for (guint i = 0; i < taps->open->len; i++)
        add_tally(taps, taps->open->pdata[i], channel, &sum);
    return sum;
}

void pt_taps_note_writer(struct pt_taps *taps, uint32_t serial, uint32_t cpu, bool doubled)
{
    for (guint i = taps->open->len; i-- > 0;) {
        struct pt_tap *tap = taps->open->pdata[i];

        if (tap->serial != serial)
            continue;
        tap->redundant |= doubled;
        for (guint k = 0; k < tap->descriptors->len; k++) {
            struct pt_descriptor *descriptor = descriptor_at(tap, k);

            if (descriptor->cpu == (int)cpu)
                *(doubled ? &descriptor->doubled : &descriptor->has_written) = true;
        }
        return;
    }
}

static void check_last_loss(struct pt_taps *taps, const struct pt_ring *ring)
{
    if (ring->may_owe_loss && !taps->request->lost_counts)
        pt_emit_note(taps->sink, PT_NOTE_WARNING, "sample less often, or use Linux 6.0 or later",
                     "`lost` is too low by an unknown number: a buffer was full when it was "
                     "closed, and this kernel does not tell what that cost");
}

void pt_taps_close(struct pt_taps *taps, struct pt_tap *tap)
{
    for (guint i = 0; i < taps->channels->len; i++) {
        struct pt_channel *channel = taps->channels->pdata[i];

        add_tally(taps, tap, channel, &channel->retired);
    }
    for (guint i = 0; i < tap->descriptors->len; i++) {
        const struct pt_descriptor *descriptor = descriptor_at(tap, i);

        taps->lost_counted += descriptor->lost;
        g_hash_table_remove(taps->serials, GSIZE_TO_POINTER(descriptor->id));
        pt_decoder_forget_id(taps->decoder, descriptor->id);
        close(descriptor->fd);
    }
    if (tap->ring) {
        check_last_loss(taps, tap->ring);
        g_ptr_array_remove_fast(taps->rings, tap->ring);
    }
    g_ptr_array_remove_fast(taps->open, tap);
    g_array_unref(tap->descriptors);
    g_free(tap);
}

struct draining {
    struct pt_taps *taps;
    struct pt_deep_collector *collector;
};

static void handle_record(void *context, const struct perf_event_header *record, bool in_place)
{
    struct pt_taps *taps = ((struct draining *)context)->taps;
    struct pt_deep_collector *collector = ((struct draining *)context)->collector;

    if (collector && pt_deep_collector_take(collector, record))
        return;

    const uint64_t *words = (const uint64_t *)record;
    uint64_t id = words[record->type == PERF_RECORD_SAMPLE ? 1 : record->size / sizeof(*words) - 1];
    struct pt_event event;
    enum pt_decoded decoded = pt_decoder_decode(taps->decoder, record, &event);

    if (decoded == PT_DECODED_NOTHING)
        return;
    if (decoded != PT_DECODED_EVENT) {
        event = (struct pt_event){.kind = PT_EVENT_LOST, .lost = 1};
        taps->may_lack_mapping |= record->type == PERF_RECORD_MMAP2;
    }
    if (record->type == PERF_RECORD_LOST)
        taps->lost_told += event.lost;
    if (event.kind == PT_EVENT_SAMPLE)
        event.sample.stack_is_lent = in_place;
    if (collector)
        pt_deep_collector_join(collector, &event);
    taps->listen(taps->context, &event,
                 GPOINTER_TO_UINT(g_hash_table_lookup(taps->serials, GSIZE_TO_POINTER(id))));
}

static void release_ring(struct pt_taps *taps, struct pt_ring *ring)
{
    size_t room = pt_ring_release(ring);
    size_t stack_size = taps->request->register_mask ? taps->request->stack_size : 0;

    taps->may_lack_mapping |= room < LONGEST_MAPPING_RECORD;
    ring->may_owe_loss |= room < stack_size + LONGEST_BARE_SAMPLE;
}

void pt_taps_drain(struct pt_taps *taps)
{
    for (guint i = 0; i < taps->rings->len; i++) {
        struct pt_ring *ring = taps->rings->pdata[i];

        size_t size = pt_ring_read(ring, handle_record, &(struct draining){taps, ring->collector});

        taps->fullest = MAX(taps->fullest, size);
        if (size)
            ring->may_owe_loss = false;
    }
    taps->sink->settle(taps->sink);
    for (guint i = 0; i < taps->rings->len; i++)
        release_ring(taps, taps->rings->pdata[i]);
}

void pt_taps_pause(struct pt_taps *taps)
{
    for (guint i = taps->open->len; i-- > 0;) {
        command_leaders(taps->open->pdata[i], PERF_EVENT_IOC_DISABLE);
        if (i % 64 == 0)
            pt_taps_drain(taps);
    }
}

void pt_taps_stop(struct pt_taps *taps)
{
    if (!taps->open)
        return;
    pt_taps_pause(taps);
    while (taps->open->len)
        pt_taps_close(taps, taps->open->pdata[0]);

    /* A ring tells of a loss only with its next record, which may never come. */
    if (taps->lost_counted > taps->lost_told) {
        struct pt_event loss = {.kind = PT_EVENT_LOST, .time = pt_now()};

        loss.lost = taps->lost_counted - taps->lost_told;
        taps->listen(taps->context, &loss, 0);
    }
    for (guint i = 0; i < taps->rings->len; i++)
        check_last_loss(taps, taps->rings->pdata[i]);
    g_ptr_array_unref(g_steal_pointer(&taps->open));
    g_ptr_array_unref(taps->rings);
    g_hash_table_unref(taps->serials);
    pt_decoder_destroy(taps->decoder);
}
