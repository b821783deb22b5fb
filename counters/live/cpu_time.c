/*
 * A process's clock is one system call and misses nothing, so it gives the total. Threads cost
 * several calls each, so only those that showed signs of life are read, and the others when the
 * total is not explained without them. A child's time reaches its parent's account when it is
 * waited for, which covers the children that lived between two polls.
 */
#include "counters/live/cpu_time.h"

#include <sys/resource.h>
#include <unistd.h>

#include "src/base/clock.h"
#include "src/os/cpus.h"

#define IDLE_THREADS_PER_POLL 32
#define SMALL_SHARE 50 /* unexplained time below a fiftieth of the interval starts no search */
#define MAX_ANCESTRY 4096
#define ACCOUNT_ROUNDING (20 * PT_MILLISECOND) /* a step each for user and system time */

static uint64_t excess(uint64_t amount, uint64_t base)
{
    return amount > base ? amount - base : 0;
}

static bool read_clock(const struct pt_census_process *process, uint64_t *time)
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

static void start_threads(struct pt_census *census, struct pt_census_process *process, bool hot)
{
    for (struct pt_census_thread *thread = pt_census_first(process); thread;
         thread = pt_census_next(thread)) {
        if ((thread->heat > 0) != hot)
            continue;
        pt_procfs_thread_time(process->pid, thread->tid, &thread->cpu_time);
        thread->sampled_time = 0;
        pt_census_step(census);
    }
}

void pt_cpu_meter_start(struct pt_cpu_meter *meter, struct pt_census *census)
{
    *meter = (struct pt_cpu_meter){
        .census = census, .polled_at = pt_now(), .own_children_time = read_own_children_time()};
    for (guint i = 0; i < census->processes->len; i++) {
        struct pt_census_process *process = census->processes->pdata[i];

        pt_procfs_stat(process->pid, 0, &process->stat);
        process->children_credit = process->stat.children_time;
        read_clock(process, &process->clock);
        process->reported = process->clock;
        start_threads(census, process, true);
        start_threads(census, process, false);
    }
}

static void report(struct pt_cpu_meter *meter, uint32_t pid, uint32_t tid, uint64_t used,
                   enum pt_thread_state state)
{
    struct pt_sink *sink = meter->census->sink;

    meter->used += used;
    meter->total += used;
    sink->emit(sink, &(struct pt_event){.kind = PT_EVENT_CPU_TIME,
                                        .pid = pid,
                                        .tid = tid,
                                        .time = meter->polled_at,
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
    report(meter, pid, 0, total - *reported - anticipated, PT_THREAD_UNKNOWN);
    *reported = total;
}

/* Reports at most @limit: the rest went out earlier, as time that no thread accounted for. */
static void poll_thread(struct pt_cpu_meter *meter, struct pt_census_thread *thread, uint64_t limit)
{
    struct pt_census_process *process = thread->process;
    struct pt_task_stat stat;
    uint64_t time;

    if (!pt_procfs_thread_time(process->pid, thread->tid, &time)) {
        pt_census_emit_exit(meter->census, thread);
        return;
    }

    uint64_t used = excess(time, thread->cpu_time);
    bool changed = used || thread->state == PT_THREAD_RUNNING || !thread->state;
    thread->cpu_time = time;
    thread->sampled_time = 0;
    thread->heat = changed ? PT_FULL_HEAT : excess(thread->heat, 1);
    thread->load = thread->heat ? thread->load / 2 + used : 0;
    if (!changed || !pt_procfs_stat(process->pid, thread->tid, &stat))
        return;

    used = MIN(used, limit);
    process->reported += used;
    thread->state = pt_procfs_thread_state(process->pid, thread->tid, stat.state);
    if (!thread->covered || !thread->name_hash)
        pt_census_name(meter->census, thread, stat.name);
    report(meter, process->pid, thread->tid, used, thread->state);
    if (thread->state == PT_THREAD_EXITED)
        pt_census_emit_exit(meter->census, thread);
}

/* Takes turns among the idle threads: a few at each poll, and more while time is unexplained. */
static void poll_idle_threads(struct pt_cpu_meter *meter, struct pt_census_process *process,
                              uint64_t interval, bool all)
{
    /* Threads that exited explain any amount, and a busy one that is covered shows by itself. */
    bool searching = !process->recent_exits || process->uncovered_count;
    guint polled = 0;

    for (guint left = process->threads.length; left > 0; left--) {
        uint64_t unexplained = excess(process->clock, process->reported);

        if (!all && polled >= IDLE_THREADS_PER_POLL &&
            (!searching || unexplained < interval / SMALL_SHARE))
            return;

        GList *link = g_queue_pop_head_link(&process->threads);
        struct pt_census_thread *thread = link->data;
        g_queue_push_tail_link(&process->threads, link);
        if (thread->exited || thread->heat)
            continue;
        poll_thread(meter, thread, unexplained);
        polled++;
        pt_census_step(meter->census);
    }
}

static void read_process_stat(struct pt_census_process *process)
{
    struct pt_task_stat stat;

    if (!pt_procfs_stat(process->pid, 0, &stat))
        return;
    process->recent_user_time =
        process->recent_user_time / 2 + excess(stat.user_time, process->stat.user_time);
    process->recent_system_time =
        process->recent_system_time / 2 + excess(stat.system_time, process->stat.system_time);
    process->parent_pid = stat.parent_pid;
    process->stat = stat;
}

/* An exec that raises privileges makes the kernel drop our events, and write a record of exit. */
static void revive_leader(struct pt_census *census, struct pt_census_process *process)
{
    struct pt_census_thread *leader =
        g_hash_table_lookup(census->by_tid, GUINT_TO_POINTER(process->pid));
    struct pt_task_stat stat;

    if (leader && leader->exited && leader->process == process &&
        pt_procfs_stat(process->pid, process->pid, &stat) && !stat.exiting) {
        pt_census_revive(census, leader);
        pt_census_name(census, leader, stat.name);
    }
}

static void poll_process(struct pt_cpu_meter *meter, struct pt_census_process *process,
                         uint64_t interval, bool covered)
{
    struct pt_census *census = meter->census;
    bool whole = census->target != PT_TARGET_THREADS;
    uint64_t clock_before = process->clock;

    if (!read_clock(process, &process->clock))
        return;
    bool ran = process->clock != clock_before || process->recent_exits;
    if (ran) {
        read_process_stat(process);
        revive_leader(census, process);
        if (process->uncovered_count || !whole)
            pt_census_suspect_mappings(census, process);
    }
    uint32_t listed = process->stat.thread_count - process->stat.exiting;
    if (ran && whole && listed != process->live_count)
        pt_census_list_threads(census, process, covered && !process->uncovered_count);

    for (struct pt_census_thread *thread = pt_census_first(process); thread;
         thread = pt_census_next(thread)) {
        if (thread->exited || (whole && !thread->heat))
            continue;
        poll_thread(meter, thread, UINT64_MAX);
        pt_census_step(census);
    }
    if (ran && whole) {
        poll_idle_threads(meter, process, interval,
                          listed < process->live_count && !process->recent_exits);
        report_rest(meter, process->pid, &process->reported, process->clock);
    }
    process->recent_exits = 0;
}

static struct pt_census_process *heir_of(const struct pt_census *census,
                                         struct pt_census_process *process)
{
    for (int step = 0; process && process->gone && step < MAX_ANCESTRY; step++)
        process = pt_census_find_process(census, process->parent_pid);
    return process;
}

/* What has been reported of a process must not be counted again in its parent's account. */
static uint64_t settle_estate(struct pt_cpu_meter *meter, struct pt_census_process *process)
{
    struct pt_census_process *heir = heir_of(meter->census, process);

    for (struct pt_census_thread *thread = pt_census_first(process); thread;
         thread = pt_census_next(thread)) {
        if (!thread->exited)
            pt_census_emit_exit(meter->census, thread);
    }
    report_rest(meter, 0, &process->reported, process->reported + process->late_run_time);

    uint64_t estate = process->reported + process->children_credit;
    if (heir)
        heir->children_credit += estate;
    return heir ? 0 : estate;
}

/* Comes after the parents were read, so that no child is in their accounts and not yet credited. */
static void settle_the_gone(struct pt_cpu_meter *meter)
{
    GPtrArray *processes = meter->census->processes;
    g_autoptr(GPtrArray) gone = g_ptr_array_new();
    uint64_t without_heir = 0;
    bool command_gone = false;

    for (guint i = 0; i < processes->len; i++) {
        struct pt_census_process *process = processes->pdata[i];
        clockid_t clock;

        if (!process->gone && clock_getcpuclockid((pid_t)process->pid, &clock)) {
            process->gone = true;
            command_gone |= process->parent_pid == (uint32_t)getpid();
            g_ptr_array_add(gone, process);
        }
    }
    meter->census->drain(meter->census->context);
    for (guint i = 0; i < gone->len; i++)
        without_heir += settle_estate(meter, gone->pdata[i]);

    if (command_gone && meter->census->target == PT_TARGET_LAUNCH)
        report_rest(meter, 0, &without_heir, read_own_children_time() - meter->own_children_time);
}

void pt_cpu_meter_poll(struct pt_cpu_meter *meter, bool covered)
{
    GPtrArray *processes = meter->census->processes;
    uint64_t interval = pt_now() - meter->polled_at;

    meter->polled_at += interval;
    meter->interval = interval;
    meter->used = 0;
    for (guint i = 0; i < processes->len; i++) {
        poll_process(meter, processes->pdata[i], interval, covered);
        pt_census_step(meter->census);
    }
    settle_the_gone(meter);

    for (guint i = 0; i < processes->len; i++) {
        struct pt_census_process *process = processes->pdata[i];

        process->late_run_time = 0;
        if (!process->gone && meter->census->target != PT_TARGET_THREADS)
            report_rest(meter, 0, &process->children_credit, process->stat.children_time);
    }
    meter->anticipated = 0;
    meter->used += meter->census->retired_time;
    meter->total += meter->census->retired_time;
    meter->census->retired_time = 0;
}

void pt_cpu_meter_align(struct pt_cpu_meter *meter, uint64_t run_time)
{
    meter->aligned_total = meter->total + meter->census->retired_time;
    meter->aligned_run_time = run_time;
    meter->aligned_stolen = pt_cpus_stolen_time();
}

void pt_cpu_meter_make_up(struct pt_cpu_meter *meter, uint64_t run_time)
{
    uint64_t ran = excess(run_time, meter->aligned_run_time);
    uint64_t missing = excess(ran + meter->aligned_total, meter->total);
    uint64_t slight = MAX(ACCOUNT_ROUNDING, ran / SMALL_SHARE);

    if (missing <= slight)
        return;
    /* An event's time runs on while the scheduler's clocks stand still. */
    missing = excess(missing, MIN(excess(pt_cpus_stolen_time(), meter->aligned_stolen), ran / 2));
    if (missing <= slight)
        return;
    report(meter, 0, 0, missing, PT_THREAD_UNKNOWN);
    meter->anticipated = missing;
}

void pt_cpu_meter_count_sample(struct pt_census_thread *thread, uint64_t run_time)
{
    *(thread->exited ? &thread->process->late_run_time : &thread->sampled_time) += run_time;
}

double pt_cpu_meter_user_share(const struct pt_census_process *process)
{
    double all = process->recent_user_time + process->recent_system_time;

    return all > 0 ? process->recent_user_time / all : 1;
}
