#include "counters/perf/scheduler/tracer.h"

#include "src/bpf/loader.h"

#ifdef PT_HAVE_BPF
#include <bpf/bpf.h>
#include <sys/mman.h>
#include <unistd.h>

#include "counters/perf/scheduler/records.h"
#include "scheduler.skel.h"
#include "src/base/clock.h"

#define PURPOSE "wake-ups"
/* In records. The longest ring holds some 30 ms of a CPU that does nothing but switch. */
#define LONGEST_RING (1 << 16)
#define SHORTEST_RING (1 << 13)
#define ALL_RINGS (1 << 21)

struct pt_scheduler_tracer {
    struct scheduler_bpf *program;
    struct ring_buffer *wake_ups;
    struct pt_scheduler_cursor *cursors;
    struct pt_scheduler_record *records;
    uint32_t cpus;
    uint32_t ring_length;
    uint64_t dropped;
};

static struct pt_error *load(struct pt_scheduler_tracer *tracer, bool whole_machine)
{
    struct pt_error *error = PT_BPF_OPEN(scheduler, tracer->program, PURPOSE);
    if (error)
        return error;

    struct scheduler_bpf *program = tracer->program;
    tracer->cpus = MAX(libbpf_num_possible_cpus(), 1);
    tracer->ring_length = LONGEST_RING;
    while (tracer->ring_length > SHORTEST_RING && tracer->ring_length * tracer->cpus > ALL_RINGS)
        tracer->ring_length /= 2;
    bpf_map__set_max_entries(program->maps.cursors, tracer->cpus);
    bpf_map__set_max_entries(program->maps.records, tracer->cpus * tracer->ring_length);
    bpf_map__set_max_entries(program->maps.wake_ups, getpagesize());
    bpf_program__set_autoload(program->progs.on_switch, !whole_machine);
    bpf_program__set_autoload(program->progs.on_fork, !whole_machine);
    bpf_program__set_autoload(program->progs.on_task_exit, !whole_machine);
    program->rodata->ring_length = tracer->ring_length;
    program->rodata->follows_all = whole_machine;
    return PT_BPF_LOAD(scheduler, program, PURPOSE);
}

static size_t size_of(const struct bpf_map *array)
{
    return (size_t)bpf_map__max_entries(array) * bpf_map__value_size(array);
}

static void *map_array(const struct bpf_map *array)
{
    void *memory =
        mmap(NULL, size_of(array), PROT_READ | PROT_WRITE, MAP_SHARED, bpf_map__fd(array), 0);

    return memory == MAP_FAILED ? NULL : memory;
}

static int ignore_record(void *unused, void *record, size_t size)
{
    return 0;
}

static struct pt_error *attach(struct pt_scheduler_tracer *tracer)
{
    struct scheduler_bpf *program = tracer->program;

    tracer->wake_ups = ring_buffer__new(pt_scheduler_tracer_fd(tracer), ignore_record, NULL, NULL);
    tracer->cursors = map_array(program->maps.cursors);
    tracer->records = map_array(program->maps.records);
    if (!tracer->wake_ups || !tracer->cursors || !tracer->records || scheduler_bpf__attach(program))
        return pt_bpf_explain(errno, PURPOSE);
    return NULL;
}

struct pt_error *pt_scheduler_tracer_create(bool whole_machine, struct pt_scheduler_tracer **ret)
{
    struct pt_scheduler_tracer *tracer = g_new0(struct pt_scheduler_tracer, 1);
    struct pt_error *error = load(tracer, whole_machine) ?: attach(tracer);

    if (error)
        pt_scheduler_tracer_destroy(tracer);
    else
        *ret = tracer;
    return error;
}

void pt_scheduler_tracer_destroy(struct pt_scheduler_tracer *tracer)
{
    if (!tracer)
        return;
    if (tracer->cursors)
        munmap(tracer->cursors, size_of(tracer->program->maps.cursors));
    if (tracer->records)
        munmap(tracer->records, size_of(tracer->program->maps.records));
    ring_buffer__free(tracer->wake_ups);
    scheduler_bpf__destroy(tracer->program);
    g_free(tracer);
}

void pt_scheduler_tracer_follow(struct pt_scheduler_tracer *tracer, uint32_t pid)
{
    bpf_map_update_elem(bpf_map__fd(tracer->program->maps.processes), &pid, &pid, BPF_ANY);
}

int pt_scheduler_tracer_fd(const struct pt_scheduler_tracer *tracer)
{
    return bpf_map__fd(tracer->program->maps.wake_ups);
}

static uint32_t tid_in(uint64_t thread)
{
    return thread & ((1 << PT_SCHEDULER_ID_BITS) - 1);
}

static uint32_t pid_in(uint64_t thread)
{
    return tid_in(thread >> PT_SCHEDULER_ID_BITS);
}

static void tell(const struct pt_scheduler_record *record, uint32_t cpu,
                 pt_scheduler_listener *listen, void *context)
{
    struct pt_event event = {PT_EVENT_SWITCH, cpu, pid_in(record->first), tid_in(record->first),
                             .time = record->time & ~PT_SCHEDULER_LAP};

    if (record->first & PT_SCHEDULER_WAKE) {
        event.kind = PT_EVENT_WAKE;
        event.wake.waker_pid = pid_in(record->second);
        event.wake.waker_tid = tid_in(record->second);
        listen(context, &event);
        return;
    }
    event.context_switch.out = true;
    event.context_switch.preempted = record->first & PT_SCHEDULER_PREEMPTED;
    if (event.tid)
        listen(context, &event);
    event.context_switch.out = event.context_switch.preempted = false;
    event.pid = pid_in(record->second);
    event.tid = tid_in(record->second);
    if (event.tid)
        listen(context, &event);
}

static void drain_cpu(struct pt_scheduler_tracer *tracer, uint32_t cpu,
                      pt_scheduler_listener *listen, void *context)
{
    struct pt_scheduler_cursor *cursor = &tracer->cursors[cpu];
    const struct pt_scheduler_record *ring = &tracer->records[(size_t)cpu * tracer->ring_length];
    uint64_t written = __atomic_load_n(&cursor->written, __ATOMIC_ACQUIRE), read = cursor->read;

    for (; read < written; read++) {
        const volatile struct pt_scheduler_record *shared = &ring[read & (tracer->ring_length - 1)];
        struct pt_scheduler_record record = {shared->time, shared->first, shared->second};
        uint64_t lap = read & tracer->ring_length ? 0 : PT_SCHEDULER_LAP;

        if (((record.time ^ lap) | (record.first ^ lap) | (record.second ^ lap)) & PT_SCHEDULER_LAP)
            break;
        tell(&record, cpu, listen, context);
    }
    __atomic_store_n(&cursor->read, read, __ATOMIC_RELEASE);
}

void pt_scheduler_tracer_drain(struct pt_scheduler_tracer *tracer, pt_scheduler_listener *listen,
                               void *context)
{
    uint64_t dropped = 0;

    ring_buffer__consume(tracer->wake_ups);
    for (uint32_t cpu = 0; cpu < tracer->cpus; cpu++) {
        drain_cpu(tracer, cpu, listen, context);
        dropped += __atomic_load_n(&tracer->cursors[cpu].dropped, __ATOMIC_RELAXED);
    }
    if (dropped > tracer->dropped)
        listen(context, &(struct pt_event){PT_EVENT_LOST, .time = pt_now(),
                                           .lost = dropped - tracer->dropped});
    tracer->dropped = dropped;
}
#else
struct pt_error *pt_scheduler_tracer_create(bool whole_machine, struct pt_scheduler_tracer **ret)
{
    return pt_bpf_probe();
}

void pt_scheduler_tracer_destroy(struct pt_scheduler_tracer *tracer)
{
}

void pt_scheduler_tracer_follow(struct pt_scheduler_tracer *tracer, uint32_t pid)
{
}

int pt_scheduler_tracer_fd(const struct pt_scheduler_tracer *tracer)
{
    return -1;
}

void pt_scheduler_tracer_drain(struct pt_scheduler_tracer *tracer, pt_scheduler_listener *listen,
                               void *context)
{
}
#endif
