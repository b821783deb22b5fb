#include "agents/pthread/futex/tracer.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <stdatomic.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/uio.h>
#include <unistd.h>

#include "agents/lib/block_maps.h"
#include "agents/pthread/preload/report.h"
#include "src/base/clock.h"
#include "src/bpf/loader.h"
#include "src/bpf/mapped_rings.h"
#include "waits.skel.h"

#define PURPOSE "waiting"
#define SITES_PER_CPU 512
#define RING_PER_CPU (512 << 10)
#define SMALLEST_RING (4 << 20)
#define LARGEST_RING (32 << 20)
#define TIMEOUT_MILLISECONDS 50
#define MOST_PER_READ 16384 /* libbpf would read on for as long as records come */
#define WRITING_TIME (5 * PT_MILLISECOND)
#define REPEAT_INTERVAL PT_SECOND

/* The preloaded library's messages reach the same agent, and a target can put anything in those. */
struct sealed_record {
    struct pt_futex_block block;
    uint32_t seal[4];
};

_Static_assert(sizeof(struct sealed_record) != sizeof(struct pt_lock_report),
               "level 3 knows its reports by their size");

struct pt_futex_tracer {
    uint32_t seal[4]; /* random */
    struct waits_bpf *program;
    struct ring_buffer *ring;
    struct pt_mapped_rings short_records;
    int search_fd; /* an eventfd: some followed threads may be blocked without a record of it */
    int epoll_fd;
    atomic_bool must_repeat;

    /* The listener's own. */
    struct pt_agent_outbox *outbox;
    uint64_t horizon;
    uint64_t dropped;
    uint64_t next_repeat;
    uint32_t taken;  /* in the latest read */
    uint64_t latest; /* the time of the last of those */
};

static void post(struct pt_futex_tracer *tracer, const void *record, size_t size, uint64_t time,
                 const void *stack)
{
    const struct pt_futex_capture *capture = record;
    const struct pt_futex_header *header = record;
    struct sealed_record sealed = {0};
    struct pt_agent_message message = {.time = MAX(time, tracer->horizon),
                                       .pid = header->pid,
                                       .tid = header->tid,
                                       .bytes = &sealed,
                                       .size = sizeof(sealed)};

    memcpy(sealed.seal, tracer->seal, sizeof(sealed.seal));
    memcpy(&sealed.block, record, MIN(size, sizeof(sealed.block)));
    if (size >= sizeof(*capture)) {
        message.register_mask = capture->register_mask;
        message.registers = (const uint64_t *)capture->registers;
        message.stack = stack;
        message.stack_size = capture->stack_size;
    }
    tracer->outbox->post(tracer->outbox, &message);
}

const struct pt_futex_block *pt_futex_tracer_record(const struct pt_futex_tracer *tracer,
                                                    const struct pt_agent_message *message)
{
    const struct sealed_record *sealed = message->bytes;

    return message->size == sizeof(*sealed) &&
                   !memcmp(sealed->seal, tracer->seal, sizeof(sealed->seal))
               ? &sealed->block
               : NULL;
}

static int take_record(void *self, void *record, size_t size)
{
    struct pt_futex_tracer *tracer = self;
    const struct pt_futex_header *header = record;
    const struct pt_futex_capture *capture = record;

    if (size < sizeof(*capture))
        return 0; /* it only woke us */
    post(tracer, record, size, header->time, capture + 1);
    tracer->latest = header->time;
    return ++tracer->taken < MOST_PER_READ ? 0 : -EAGAIN;
}

static void take_short_record(void *tracer, uint32_t cpu, const void *record)
{
    const struct pt_futex_block *block = record;

    post(tracer, block, sizeof(*block), block->header.time, NULL);
}

static size_t read_target(uint32_t tid, uint64_t address, void *bytes, size_t size)
{
    struct iovec ours = {bytes, size};
    struct iovec theirs = {(void *)address, size};
    ssize_t length = process_vm_readv((pid_t)tid, &ours, 1, &theirs, 1, 0);

    return MAX(length, 0);
}

/* The record bears the time at which the search began, and the message the time when all was read:
 * what was read is good if the thread did not run in between. */
static void search_blocked(struct pt_futex_tracer *tracer)
{
    uint64_t began = pt_now();
    int fd = bpf_iter_create(bpf_link__fd(tracer->program->links.find_blocked));
    FILE *list = fd < 0 ? NULL : fdopen(fd, "r");
    g_autofree void *stack = g_malloc(PT_FUTEX_MAX_STACK);
    struct pt_futex_capture found;

    if (!list)
        return;
    while (fread(&found, sizeof(found), 1, list) == 1) {
        struct pt_futex_header *header = &found.block.header;

        header->time = began;
        found.stack_size = read_target(header->tid, found.stack_start, stack, found.stack_size);
        if (found.block.call.address)
            read_target(header->tid, found.block.call.address + PT_MUTEX_OWNER_OFFSET,
                        &header->other_tid, sizeof(header->other_tid));
        post(tracer, &found, sizeof(found), pt_now(), stack);
    }
    fclose(list);
}

static void ask_for_search(struct pt_futex_tracer *tracer)
{
    eventfd_write(tracer->search_fd, 1);
}

uint64_t pt_futex_tracer_listen(struct pt_futex_tracer *tracer, struct pt_agent_outbox *outbox)
{
    struct epoll_event ready[2];

    /* No thread is known before the first events are through, so those are not kept waiting. */
    epoll_wait(tracer->epoll_fd, ready, G_N_ELEMENTS(ready),
               tracer->horizon && tracer->taken < MOST_PER_READ ? TIMEOUT_MILLISECONDS : 0);

    uint64_t now = pt_now();
    tracer->outbox = outbox;
    if (now >= tracer->next_repeat && atomic_exchange(&tracer->must_repeat, false)) {
        tracer->next_repeat = now + REPEAT_INTERVAL;
        tracer->program->bss->generation++;
        ask_for_search(tracer);
    }
    if (eventfd_read(tracer->search_fd, &(eventfd_t){0}) == 0)
        search_blocked(tracer);
    tracer->taken = 0;
    ring_buffer__consume(tracer->ring);
    pt_mapped_rings_drain(&tracer->short_records, take_short_record, tracer);

    uint64_t reached = tracer->taken < MOST_PER_READ ? now : MAX(tracer->latest, tracer->horizon);
    uint64_t dropped = tracer->program->bss->dropped + tracer->short_records.dropped;
    if (dropped != tracer->dropped)
        outbox->lost(outbox, reached, dropped - tracer->dropped);
    tracer->dropped = dropped;
    tracer->horizon = MAX(tracer->horizon ?: reached, reached - WRITING_TIME);
    return tracer->horizon;
}

bool pt_futex_tracer_follow(struct pt_futex_tracer *tracer, uint32_t tid)
{
    static const struct pt_futex_thread unseen;
    int status =
        bpf_map_update_elem(bpf_map__fd(tracer->program->maps.threads), &tid, &unseen, BPF_NOEXIST);

    if (status == 0)
        ask_for_search(tracer);
    return status == 0 || status == -EEXIST;
}

void pt_futex_tracer_forget(struct pt_futex_tracer *tracer, uint32_t tid)
{
    bpf_map_delete_elem(bpf_map__fd(tracer->program->maps.threads), &tid);
}

void pt_futex_tracer_read_wait_events(struct pt_futex_tracer *tracer, uint32_t tid,
                                      uint64_t pointer)
{
    int map = bpf_map__fd(tracer->program->maps.wait_events);

    if (pointer)
        bpf_map_update_elem(map, &tid, &pointer, BPF_ANY);
    else
        bpf_map_delete_elem(map, &tid);
    tracer->program->bss->has_wait_events |= pointer != 0;
}

void pt_futex_tracer_set_contended(struct pt_futex_tracer *tracer, bool contended, bool any_value)
{
    tracer->program->bss->contended = contended;
    tracer->program->bss->any_value = any_value;
}

void pt_futex_tracer_repeat(struct pt_futex_tracer *tracer)
{
    tracer->must_repeat = true;
}

static struct pt_error *load(struct pt_futex_tracer *tracer, bool launching, bool follow_children)
{
    struct pt_error *error = PT_BPF_OPEN(waits, tracer->program, PURPOSE);
    if (error)
        return error;

    struct waits_bpf *program = tracer->program;
    uint32_t cpus = MAX(libbpf_num_possible_cpus(), 1);
    uint32_t ring_size = SMALLEST_RING;
    while (ring_size < LARGEST_RING && ring_size / RING_PER_CPU < cpus)
        ring_size *= 2;
    bpf_map__set_max_entries(program->maps.scratches, cpus);
    bpf_map__set_max_entries(program->maps.site_returns, SITES_PER_CPU * cpus);
    bpf_map__set_max_entries(program->maps.records, ring_size);
    bpf_program__set_autoload(program->progs.on_exec, launching);
    bpf_program__set_autoload(program->progs.on_fork, follow_children);
    program->rodata->ring_size = ring_size;
    program->rodata->ring_length = pt_mapped_rings_plan(
        &tracer->short_records, program->maps.ring_cursors, program->maps.ring_slots);
    program->bss->launcher = getpid();
    program->bss->generation = 1;
    if (!pt_share_block_maps(program->obj))
        return pt_bpf_explain(errno, PURPOSE);
    return PT_BPF_LOAD(waits, program, PURPOSE);
}

static struct pt_error *attach(struct pt_futex_tracer *tracer)
{
    /* The ring is readable whenever it holds a record, so only its wake-ups may count. */
    struct epoll_event edges = {.events = EPOLLIN | EPOLLET};
    int records = bpf_map__fd(tracer->program->maps.records);

    tracer->ring = ring_buffer__new(records, take_record, tracer, NULL);
    tracer->search_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    tracer->epoll_fd = epoll_create1(EPOLL_CLOEXEC);
    if (!tracer->ring || tracer->search_fd < 0 || tracer->epoll_fd < 0 ||
        epoll_ctl(tracer->epoll_fd, EPOLL_CTL_ADD, tracer->search_fd, &edges) ||
        epoll_ctl(tracer->epoll_fd, EPOLL_CTL_ADD, records, &edges) ||
        !pt_mapped_rings_map(&tracer->short_records) || waits_bpf__attach(tracer->program))
        return pt_bpf_explain(errno, PURPOSE);
    return NULL;
}

struct pt_error *pt_futex_tracer_create(bool launching, bool follow_children,
                                        struct pt_futex_tracer **ret)
{
    struct pt_futex_tracer *tracer = g_new0(struct pt_futex_tracer, 1);

    tracer->search_fd = tracer->epoll_fd = -1;
    for (size_t i = 0; i < G_N_ELEMENTS(tracer->seal); i++)
        tracer->seal[i] = g_random_int();

    struct pt_error *error = load(tracer, launching, follow_children) ?: attach(tracer);
    if (error)
        pt_futex_tracer_destroy(tracer);
    else
        *ret = tracer;
    return error;
}

void pt_futex_tracer_destroy(struct pt_futex_tracer *tracer)
{
    ring_buffer__free(tracer->ring);
    pt_mapped_rings_unmap(&tracer->short_records);
    waits_bpf__destroy(tracer->program);
    if (tracer->search_fd >= 0)
        close(tracer->search_fd);
    if (tracer->epoll_fd >= 0)
        close(tracer->epoll_fd);
    g_free(tracer);
}
