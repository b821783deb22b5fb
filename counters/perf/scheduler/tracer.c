#include "counters/perf/scheduler/tracer.h"

#include "src/bpf/loader.h"

#ifdef PT_HAVE_BPF
#include <bpf/bpf.h>
#include <unistd.h>

#include "counters/perf/scheduler/records.h"
#include "scheduler.skel.h"
#include "src/base/clock.h"
#include "src/bpf/mapped_rings.h"

#define PURPOSE "wake-ups"

struct pt_scheduler_tracer {
    struct scheduler_bpf *program;
    struct ring_buffer *wake_ups;
    struct pt_mapped_rings rings;
    pt_scheduler_listener *listen; /* these two during a drain */
    void *context;
};

static struct pt_error *load(struct pt_scheduler_tracer *tracer, bool whole_machine)
{
    struct pt_error *error = PT_BPF_OPEN(scheduler, tracer->program, PURPOSE);
    if (error)
        return error;

    struct scheduler_bpf *program = tracer->program;
    bpf_map__set_max_entries(program->maps.wake_ups, getpagesize());
    bpf_program__set_autoload(program->progs.on_switch, !whole_machine);
    bpf_program__set_autoload(program->progs.on_fork, !whole_machine);
    bpf_program__set_autoload(program->progs.on_task_exit, !whole_machine);
    program->rodata->ring_length =
        pt_mapped_rings_plan(&tracer->rings, program->maps.ring_cursors, program->maps.ring_slots);
    program->rodata->follows_all = whole_machine;
    return PT_BPF_LOAD(scheduler, program, PURPOSE);
}

static int ignore_record(void *unused, void *record, size_t size)
{
    return 0;
}

static struct pt_error *attach(struct pt_scheduler_tracer *tracer)
{
    struct scheduler_bpf *program = tracer->program;

    tracer->wake_ups = ring_buffer__new(pt_scheduler_tracer_fd(tracer), ignore_record, NULL, NULL);
    if (!tracer->wake_ups || !pt_mapped_rings_map(&tracer->rings) || scheduler_bpf__attach(program))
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
    pt_mapped_rings_unmap(&tracer->rings);
    ring_buffer__free(tracer->wake_ups);
    scheduler_bpf__destroy(tracer->program);
    g_free(tracer);
}

void pt_scheduler_tracer_follow(struct pt_scheduler_tracer *tracer, uint32_t pid)
{
    bpf_map_update_elem(bpf_map__fd(tracer->program->maps.processes), &pid, &pid, BPF_ANY);
}

void pt_scheduler_tracer_forget(struct pt_scheduler_tracer *tracer, uint32_t pid)
{
    bpf_map_delete_elem(bpf_map__fd(tracer->program->maps.processes), &pid);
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

static void tell(void *self, uint32_t cpu, const void *words)
{
    const struct pt_scheduler_tracer *tracer = self;
    const struct pt_scheduler_record *record = words;
    struct pt_event event = {PT_EVENT_SWITCH, cpu, pid_in(record->first), tid_in(record->first),
                             .time = record->time};

    if (record->first & PT_SCHEDULER_WAKE) {
        event.kind = PT_EVENT_WAKE;
        event.wake.waker_pid = pid_in(record->second);
        event.wake.waker_tid = tid_in(record->second);
        tracer->listen(tracer->context, &event);
        return;
    }
    event.context_switch.out = true;
    event.context_switch.preempted = record->first & PT_SCHEDULER_PREEMPTED;
    if (event.tid)
        tracer->listen(tracer->context, &event);
    event.context_switch.out = event.context_switch.preempted = false;
    event.pid = pid_in(record->second);
    event.tid = tid_in(record->second);
    if (event.tid)
        tracer->listen(tracer->context, &event);
}

void pt_scheduler_tracer_drain(struct pt_scheduler_tracer *tracer, pt_scheduler_listener *listen,
                               void *context)
{
    tracer->listen = listen;
    tracer->context = context;
    ring_buffer__consume(tracer->wake_ups);

    uint64_t dropped = pt_mapped_rings_drain(&tracer->rings, tell, tracer);
    if (dropped)
        listen(context, &(struct pt_event){PT_EVENT_LOST, .time = pt_now(), .lost = dropped});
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

void pt_scheduler_tracer_forget(struct pt_scheduler_tracer *tracer, uint32_t pid)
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
