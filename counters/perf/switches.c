#include "counters/perf/switches.h"

#include <sys/epoll.h>
#include <unistd.h>

#include "src/base/emit.h"

bool pt_switches_init(struct pt_switches *switches, struct pt_thread_list *thread_list,
                      int epoll_fd)
{
    bool machine = thread_list->target == PT_TARGET_MACHINE;
    g_autoptr(pt_error) error = pt_scheduler_tracer_create(machine, &switches->tracer);

    if (error) {
        /* Everybody else is told to try as root. */
        if (geteuid() == 0)
            pt_emit_note(thread_list->sink, PT_NOTE_INFO, error->remedy,
                         "wake-ups are not seen: %s", error->cause);
        return true;
    }
    switches->thread_list = thread_list;
    epoll_ctl(epoll_fd, EPOLL_CTL_ADD, pt_switches_fd(switches),
              &(struct epoll_event){.events = EPOLLIN});
    pt_emit_fact(thread_list->sink, "wake-ups", "seen");
    /* A CPU's busy time needs its switches in order with its samples. */
    return machine;
}

void pt_switches_deinit(struct pt_switches *switches)
{
    g_clear_pointer(&switches->tracer, pt_scheduler_tracer_destroy);
}

int pt_switches_fd(const struct pt_switches *switches)
{
    return switches->tracer ? pt_scheduler_tracer_fd(switches->tracer) : -1;
}

void pt_switches_follow(struct pt_switches *switches)
{
    if (!switches->tracer || switches->thread_list->target == PT_TARGET_MACHINE)
        return;
    for (guint i = 0; i < switches->thread_list->processes->len; i++) {
        struct pt_listed_process *process = switches->thread_list->processes->pdata[i];

        if (process->has_left)
            pt_scheduler_tracer_forget(switches->tracer, process->pid);
        else if (process->live_count && !process->is_traced)
            pt_scheduler_tracer_follow(switches->tracer, process->pid);
        process->is_traced = true;
    }
}

static void pass_on(void *context, const struct pt_event *event)
{
    struct pt_switches *switches = context;
    struct pt_thread_list *list = switches->thread_list;
    bool doubled;

    if (event->kind == PT_EVENT_LOST) {
        switches->has_lost = true;
    } else {
        const struct pt_listed_thread *thread = pt_thread_list_observe(list, event, 0, &doubled);

        if (!thread || thread->awaits_exec || event->time < switches->launched_at)
            return;
    }
    list->sink->emit(list->sink, event);
}

void pt_switches_drain(struct pt_switches *switches)
{
    if (switches->tracer)
        pt_scheduler_tracer_drain(switches->tracer, pass_on, switches);
}
