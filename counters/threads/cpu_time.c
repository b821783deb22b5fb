/*
 * A process's clock is one system call and misses nothing, so it gives the total. Threads cost
 * several calls each, so only those that showed signs of life are read, and the others when the
 * total is not explained without them. A child's time reaches its parent's account when it is
 * waited for, which covers the children that lived between two polls.
 */
#include "counters/threads/cpu_time.h"

#include <sys/resource.h>
#include <unistd.h>

#include "src/base/clock.h"
#include "src/os/cpus.h"

#define IDLE_THREADS_PER_POLL 32
#define SMALL_SHARE 50 /* unexplained time below a fiftieth of the interval starts no search */
#define MAX_ANCESTRY 4096
#define ACCOUNT_ROUNDING (20 * PT_MILLISECOND) /* a step each for user and system time */

static bool read_clock(const struct pt_listed_process *process, uint64_t *time)
{
    clockid_t clock;

    if (clock_getcpuclockid((pid_t)process->pid, &clock))
        return false;
    uint64_t reading = pt_clock_read(clock);
    *time = MAX(*time, reading);
    return true;
}

static uint64_t read_own_children_time(void)
{
    struct rusage usage = {0};

    getrusage(RUSAGE_CHILDREN, &usage);
    return (usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) * PT_SECOND +
           (usage.ru_utime.tv_usec + usage.ru_stime.tv_usec) * PT_MICROSECOND;
}

static void start_threads(struct pt_thread_list *list, struct pt_listed_process *process, bool hot)
{
    for (struct pt_listed_thread *thread = pt_first_thread(process); thread;
         thread = pt_next_thread(thread)) {
        if ((thread->busy_polls > 0) != hot)
            continue;
        pt_procfs_thread_time(process->pid, thread->tid, &thread->cpu_time);
        thread->sampled_time = 0;
        pt_thread_list_step(list);
    }
}

void pt_cpu_meter_start(struct pt_cpu_meter *meter, struct pt_thread_list *list)
{
    *meter = (struct pt_cpu_meter){
        .thread_list = list, .polled_at = pt_now(), .own_children_time = read_own_children_time()};
    for (guint i = 0; i < list->processes->len; i++) {
        struct pt_listed_process *process = list->processes->pdata[i];

        pt_procfs_stat(process->pid, 0, &process->stat);
        process->children_credit = process->stat.children_time;
        read_clock(process, &process->clock);
        process->reported = process->clock;
        process->is_metered = true;
        start_threads(list, process, true);
        start_threads(list, process, false);
    }
}

/* The rings are drained during a poll, so what it reads may have been born after it began. */
static void report(struct pt_cpu_meter *meter, uint32_t pid, const struct pt_listed_thread *thread,
                   uint64_t used)
{
    struct pt_sink *sink = meter->thread_list->sink;
    const struct pt_listed_process *process = pt_thread_list_find_process(meter->thread_list, pid);
    uint64_t heard_at = thread ? thread->heard_at : process ? process->heard_at : 0;
    enum pt_thread_state state = thread ? thread->state : PT_THREAD_UNKNOWN;

    meter->used += used;
    meter->total += used;
    sink->emit(sink, &(struct pt_event){.kind = PT_EVENT_CPU_TIME,
                                        .pid = pid,
                                        .tid = thread ? thread->tid : 0,
                                        .time = MAX(meter->polled_at, heard_at),
                                        .cpu_time = {used, state, meter->interval}});
}

/* Reports time that no live thread accounts for. */
static void report_rest(struct pt_cpu_meter *meter, uint32_t pid, uint64_t *reported,
                        uint64_t total)
{
    if (total <= *reported)
        return;

    uint64_t anticipated = pid ? 0 : MIN(meter->anticipated, total - *reported);
    meter->anticipated -= anticipated;
    report(meter, pid, NULL, total - *reported - anticipated);
    *reported = total;
}

/* Reports at most @limit: the rest went out earlier, as time that no thread accounted for. */
static void poll_thread(struct pt_cpu_meter *meter, struct pt_listed_thread *thread, uint64_t limit)
{
    struct pt_listed_process *process = thread->process;
    struct pt_task_stat stat;
    uint64_t time;

    if (!pt_procfs_thread_time(process->pid, thread->tid, &time)) {
        pt_thread_list_emit_exit(meter->thread_list, thread);
        return;
    }

    uint64_t used = pt_excess(time, thread->cpu_time);
    bool changed = used || thread->state == PT_THREAD_RUNNING || !thread->state;
    thread->cpu_time = time;
    thread->sampled_time = 0;
    thread->busy_polls = changed ? PT_POLLS_UNTIL_IDLE : pt_excess(thread->busy_polls, 1);
    thread->load = thread->busy_polls ? thread->load / 2 + used : 0;
    if (!changed || !pt_procfs_stat(process->pid, thread->tid, &stat))
        return;

    used = MIN(used, limit);
    process->reported += used;
    thread->state = pt_procfs_thread_state(process->pid, thread->tid, stat.state);
    if (!thread->covered || !thread->name_hash)
        pt_thread_list_name(meter->thread_list, thread, stat.name);
    report(meter, process->pid, thread, used);
    if (thread->state == PT_THREAD_EXITED)
        pt_thread_list_emit_exit(meter->thread_list, thread);
}

/* Takes turns among the idle threads: a few at each poll, and more while time is unexplained. */
static void poll_idle_threads(struct pt_cpu_meter *meter, struct pt_listed_process *process,
                              uint64_t interval, bool all)
{
    /* Threads that exited explain any amount, and a busy one that is covered shows by itself. */
    bool searching = !process->recent_exits || process->uncovered_count;
    guint polled = 0;

    for (guint left = process->threads.length; left > 0; left--) {
        uint64_t unexplained = pt_excess(process->clock, process->reported);

        if (!all && polled >= IDLE_THREADS_PER_POLL &&
            (!searching || unexplained < interval / SMALL_SHARE))
            return;

        GList *link = g_queue_pop_head_link(&process->threads);
        struct pt_listed_thread *thread = link->data;
        g_queue_push_tail_link(&process->threads, link);
        if (thread->exited || thread->busy_polls)
            continue;
        poll_thread(meter, thread, unexplained);
        polled++;
        pt_thread_list_step(meter->thread_list);
    }
}

static void read_process_stat(struct pt_listed_process *process)
{
    struct pt_task_stat stat;

    if (!pt_procfs_stat(process->pid, 0, &stat))
        return;
    process->recent_user_time =
        process->recent_user_time / 2 + pt_excess(stat.user_time, process->stat.user_time);
    process->recent_system_time =
        process->recent_system_time / 2 + pt_excess(stat.system_time, process->stat.system_time);
    process->parent_pid = stat.parent_pid;
    process->stat = stat;
}

/* An exec that raises privileges makes the kernel drop our events, and write a record of exit. */
static void revive_leader(struct pt_thread_list *list, struct pt_listed_process *process)
{
    struct pt_listed_thread *leader =
        g_hash_table_lookup(list->by_tid, GUINT_TO_POINTER(process->pid));
    struct pt_task_stat stat;

    if (leader && leader->exited && leader->process == process &&
        pt_procfs_stat(process->pid, process->pid, &stat) && !stat.exiting) {
        pt_thread_list_revive(list, leader);
        pt_thread_list_name(list, leader, stat.name);
    }
}

/* Of a process that has joined a control group, only the time since then is the target's, and only
 * its samples tell how much that is. */
static void start_joiner(struct pt_listed_process *process)
{
    uint64_t sampled = 0;

    for (struct pt_listed_thread *thread = pt_first_thread(process); thread;
         thread = pt_next_thread(thread)) {
        if (!thread->exited && pt_procfs_thread_time(process->pid, thread->tid, &thread->cpu_time))
            thread->cpu_time = pt_excess(thread->cpu_time, thread->sampled_time);
        sampled += thread->sampled_time;
    }
    pt_procfs_stat(process->pid, 0, &process->stat);
    process->children_credit = process->stat.children_time;
    process->reported = pt_excess(process->clock, sampled);
}

static void poll_process(struct pt_cpu_meter *meter, struct pt_listed_process *process,
                         uint64_t interval, bool covered)
{
    struct pt_thread_list *list = meter->thread_list;
    bool whole = list->target != PT_TARGET_THREADS;
    uint64_t clock_before = process->clock;

    if (process->has_left || !read_clock(process, &process->clock))
        return;
    if (list->cgroup && !process->is_metered && !process->was_born)
        start_joiner(process);
    process->is_metered = true;

    bool ran = process->clock != clock_before || process->recent_exits;
    if (ran) {
        read_process_stat(process);
        revive_leader(list, process);
        if (process->uncovered_count || !whole)
            pt_thread_list_suspect_mappings(list, process);
    }
    uint32_t listed = process->stat.thread_count - process->stat.exiting;
    if (ran && whole && listed != process->live_count)
        pt_thread_list_search_threads(list, process, covered && !process->uncovered_count);

    for (struct pt_listed_thread *thread = pt_first_thread(process); thread;
         thread = pt_next_thread(thread)) {
        if (thread->exited || (whole && !thread->busy_polls))
            continue;
        poll_thread(meter, thread, UINT64_MAX);
        pt_thread_list_step(list);
    }
    if (ran && whole) {
        poll_idle_threads(meter, process, interval,
                          listed < process->live_count && !process->recent_exits);
        report_rest(meter, process->pid, &process->reported, process->clock);
    }
    process->recent_exits = 0;
}

static struct pt_listed_process *living_ancestor(const struct pt_thread_list *list,
                                                 struct pt_listed_process *process)
{
    for (int step = 0; process && process->gone && step < MAX_ANCESTRY; step++)
        process = pt_thread_list_find_process(list, process->parent_pid);
    return process;
}

/* What has been reported of a process must not be counted again in its parent's account. */
static uint64_t credit_ancestor(struct pt_cpu_meter *meter, struct pt_listed_process *process)
{
    struct pt_listed_process *ancestor = living_ancestor(meter->thread_list, process);

    for (struct pt_listed_thread *thread = pt_first_thread(process); thread;
         thread = pt_next_thread(thread)) {
        if (!thread->exited)
            pt_thread_list_emit_exit(meter->thread_list, thread);
    }
    report_rest(meter, 0, &process->reported, process->reported + process->late_run_time);

    uint64_t credit = process->reported + process->children_credit;
    if (ancestor)
        ancestor->children_credit += credit;
    return ancestor ? 0 : credit;
}

/* Comes after the parents were read, so that no child is in their accounts and not yet credited. */
static void credit_ended_processes(struct pt_cpu_meter *meter)
{
    GPtrArray *processes = meter->thread_list->processes;
    g_autoptr(GPtrArray) gone = g_ptr_array_new();
    uint64_t without_ancestor = 0;
    bool command_gone = false;

    for (guint i = 0; i < processes->len; i++) {
        struct pt_listed_process *process = processes->pdata[i];
        clockid_t clock;

        if (!process->gone &&
            (process->has_left || clock_getcpuclockid((pid_t)process->pid, &clock))) {
            process->gone = true;
            command_gone |= process->parent_pid == (uint32_t)getpid();
            g_ptr_array_add(gone, process);
        }
    }
    meter->thread_list->drain(meter->thread_list->context);
    for (guint i = 0; i < gone->len; i++)
        without_ancestor += credit_ancestor(meter, gone->pdata[i]);

    if (command_gone && meter->thread_list->target == PT_TARGET_LAUNCH)
        report_rest(meter, 0, &without_ancestor,
                    read_own_children_time() - meter->own_children_time);
}

void pt_cpu_meter_poll(struct pt_cpu_meter *meter, bool covered)
{
    GPtrArray *processes = meter->thread_list->processes;
    uint64_t interval = pt_now() - meter->polled_at;

    meter->polled_at += interval;
    meter->interval = interval;
    meter->used = 0;
    for (guint i = 0; i < processes->len; i++) {
        poll_process(meter, processes->pdata[i], interval, covered);
        pt_thread_list_step(meter->thread_list);
    }
    credit_ended_processes(meter);

    for (guint i = 0; i < processes->len; i++) {
        struct pt_listed_process *process = processes->pdata[i];

        process->late_run_time = 0;
        if (!process->gone && meter->thread_list->target != PT_TARGET_THREADS)
            report_rest(meter, 0, &process->children_credit, process->stat.children_time);
    }
    meter->anticipated = 0;
    meter->used += meter->thread_list->retired_time;
    meter->total += meter->thread_list->retired_time;
    meter->thread_list->retired_time = 0;
}

void pt_cpu_meter_align(struct pt_cpu_meter *meter, uint64_t run_time)
{
    meter->aligned_total = meter->total + meter->thread_list->retired_time;
    meter->aligned_run_time = run_time;
    meter->aligned_stolen = pt_cpus_stolen_time();
}

void pt_cpu_meter_make_up(struct pt_cpu_meter *meter, uint64_t run_time)
{
    uint64_t ran = pt_excess(run_time, meter->aligned_run_time);
    uint64_t missing = pt_excess(ran + meter->aligned_total, meter->total);
    uint64_t slight = MAX(ACCOUNT_ROUNDING, ran / SMALL_SHARE);

    if (missing <= slight)
        return;
    /* An event's time runs on while the scheduler's clocks stand still. */
    missing =
        pt_excess(missing, MIN(pt_excess(pt_cpus_stolen_time(), meter->aligned_stolen), ran / 2));
    if (missing <= slight)
        return;
    report(meter, 0, NULL, missing);
    meter->anticipated = missing;
}

void pt_cpu_meter_count_sample(struct pt_listed_thread *thread, uint64_t run_time)
{
    *(thread->exited ? &thread->process->late_run_time : &thread->sampled_time) += run_time;
}

double pt_cpu_meter_user_share(const struct pt_listed_process *process)
{
    double all = process->recent_user_time + process->recent_system_time;

    return all > 0 ? process->recent_user_time / all : 1;
}
