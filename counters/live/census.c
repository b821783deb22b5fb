#include "counters/live/census.h"

#include <unistd.h>

#include "counters/live/mappings.h"
#include "src/base/clock.h"

#define STEPS_BETWEEN_DRAINS 32
#define SUSPICIONS_PER_READ 8 /* one library can replace another of the same size */

#define KEY(id) GUINT_TO_POINTER(id)

void pt_census_init(struct pt_census *census, enum pt_target_kind target, struct pt_sink *sink)
{
    *census = (struct pt_census){
        .target = target,
        .sink = sink,
        .processes = g_ptr_array_new(),
        .by_pid = g_hash_table_new(NULL, NULL),
        .by_tid = g_hash_table_new(NULL, NULL),
        .strangers = g_hash_table_new(NULL, NULL),
    };
}

static void free_thread(struct pt_census *census, struct pt_census_thread *thread)
{
    if (g_hash_table_lookup(census->by_tid, KEY(thread->tid)) == thread)
        g_hash_table_remove(census->by_tid, KEY(thread->tid));
    g_queue_unlink(&thread->process->threads, &thread->link);
    g_free(thread);
}

void pt_census_deinit(struct pt_census *census)
{
    for (guint i = 0; i < census->processes->len; i++) {
        struct pt_census_process *process = census->processes->pdata[i];

        while (process->threads.head)
            free_thread(census, process->threads.head->data);
        g_free(process);
    }
    g_ptr_array_unref(census->processes);
    g_hash_table_unref(census->by_pid);
    g_hash_table_unref(census->by_tid);
    g_hash_table_unref(census->strangers);
}

void pt_census_step(struct pt_census *census)
{
    if (++census->steps % STEPS_BETWEEN_DRAINS == 0)
        census->drain(census->context);
}

struct pt_census_process *pt_census_find_process(const struct pt_census *census, uint32_t pid)
{
    return g_hash_table_lookup(census->by_pid, KEY(pid));
}

static struct pt_census_process *intern_process(struct pt_census *census, uint32_t pid)
{
    struct pt_census_process *process = pt_census_find_process(census, pid);

    if (!process) {
        process = g_new0(struct pt_census_process, 1);
        process->pid = pid;
        g_hash_table_insert(census->by_pid, KEY(pid), process);
        g_ptr_array_add(census->processes, process);
    }
    return process;
}

/* Adds the thread to the counts, or with @sign -1 takes it out of them. */
static void count(struct pt_census *census, const struct pt_census_thread *thread, int sign)
{
    if (thread->exited)
        return;
    census->live_count += sign;
    thread->process->live_count += sign;
    if (!thread->covered)
        thread->process->uncovered_count += sign;
    if (!thread->covered && !thread->refused)
        census->uncovered_count += sign;
}

void pt_census_set_cover(struct pt_census *census, struct pt_census_thread *thread, bool covered,
                         bool refused)
{
    count(census, thread, -1);
    thread->covered = covered;
    thread->refused = refused;
    count(census, thread, 1);
}

static void set_exited(struct pt_census *census, struct pt_census_thread *thread, bool exited)
{
    count(census, thread, -1);
    thread->exited = exited;
    count(census, thread, 1);
    census->needs_cover |= thread->tap != NULL;
}

static struct pt_census_thread *find_thread(const struct pt_census *census, uint32_t pid,
                                            uint32_t tid)
{
    struct pt_census_thread *thread = g_hash_table_lookup(census->by_tid, KEY(tid));

    return thread && thread->process->pid == pid ? thread : NULL;
}

static struct pt_census_thread *add_thread(struct pt_census *census, uint32_t pid, uint32_t tid,
                                           bool covered)
{
    struct pt_census_thread *thread = g_new0(struct pt_census_thread, 1);

    thread->tid = tid;
    thread->process = intern_process(census, pid);
    thread->link.data = thread;
    thread->covered = covered;
    g_queue_push_tail_link(&thread->process->threads, &thread->link);
    g_hash_table_insert(census->by_tid, KEY(tid), thread);
    count(census, thread, 1);
    census->needs_cover |= !covered;
    return thread;
}

static void emit_about(struct pt_census *census, const struct pt_census_thread *thread,
                       struct pt_event event)
{
    event.pid = thread->process->pid;
    event.tid = thread->tid;
    census->sink->emit(census->sink, &event);
}

void pt_census_name(struct pt_census *census, struct pt_census_thread *thread, const char *name)
{
    if (thread->awaits_exec || thread->tells_name || thread->name_hash == g_str_hash(name))
        return;
    thread->name_hash = g_str_hash(name);
    emit_about(census, thread,
               (struct pt_event){.kind = PT_EVENT_NAME, .time = thread->named_at, .name = name});
}

void pt_census_emit_mappings(struct pt_census *census, struct pt_census_process *process)
{
    pt_emit_mappings(process->pid, process->space_since, census->with_data_mappings,
                     &process->maps_digest, census->sink);
    process->maps_stale = false;
}

/* Reading the mappings of thousands of stacks is slow, and their total size is not. */
void pt_census_suspect_mappings(const struct pt_census *census, struct pt_census_process *process)
{
    struct pt_task_status status = {0};

    pt_procfs_status(process->pid, 0, &status);

    uint64_t size = census->with_data_mappings ? status.mapped_kib : status.library_kib;
    process->suspicions++;
    if (!status.mapped_kib || size != process->mapped_size ||
        process->suspicions % SUSPICIONS_PER_READ == 0)
        process->maps_stale = true;
    process->mapped_size = size;
}

static void introduce(struct pt_census *census, uint32_t pid, uint32_t tid, bool covered)
{
    struct pt_task_stat stat;

    /* A leader that has exited still gives its process the name. */
    if (!pt_procfs_stat(pid, tid, &stat) || (stat.exiting && tid != pid))
        return;

    struct pt_census_thread *thread = add_thread(census, pid, tid, covered);
    thread->process->parent_pid = stat.parent_pid;
    thread->awaits_exec = census->target == PT_TARGET_LAUNCH && census->live_count == 1 &&
                          stat.parent_pid == (uint32_t)getpid() && !thread->process->space_since;
    thread->state = pt_procfs_thread_state(pid, tid, stat.state);
    /* Until a poll has measured it: running threads first, then those with the longest past. */
    thread->load = (stat.state == 'R' ? PT_MILLISECOND : 0) +
                   MIN((stat.user_time + stat.system_time) / PT_MILLISECOND, PT_MILLISECOND - 1);
    thread->heat = stat.state == 'R' ? PT_FULL_HEAT : 0;
    pt_census_name(census, thread, stat.name);
    emit_about(census, thread,
               (struct pt_event){.kind = PT_EVENT_CPU_TIME, .cpu_time.state = thread->state});
    if (stat.exiting)
        set_exited(census, thread, true);
}

/* The clock of a thread that has gone cannot be read. Its samples give a lower bound, and the
 * process's clock supplies the rest. */
static void retire(struct pt_census *census, struct pt_census_thread *thread, uint64_t time)
{
    census->retired_time += thread->sampled_time;
    if (thread->sampled_time)
        emit_about(census, thread,
                   (struct pt_event){.kind = PT_EVENT_CPU_TIME,
                                     .time = time,
                                     .cpu_time = {thread->sampled_time, PT_THREAD_EXITED}});
    thread->process->reported += thread->sampled_time;
    thread->process->recent_exits++;
    thread->cpu_time += thread->sampled_time;
    thread->sampled_time = 0;
    thread->named_at = time;
    thread->heat = PT_FULL_HEAT;
    set_exited(census, thread, true);
}

void pt_census_emit_exit(struct pt_census *census, struct pt_census_thread *thread)
{
    census->drain(census->context);
    if (thread->exited)
        return;

    uint64_t now = pt_now();
    retire(census, thread, now);
    emit_about(census, thread, (struct pt_event){.kind = PT_EVENT_EXIT, .time = now});
}

static gboolean is_live(void *tid, void *thread, void *unused)
{
    return !((struct pt_census_thread *)thread)->exited;
}

void pt_census_notice_zombies(struct pt_census *census)
{
    struct pt_census_thread *thread;
    struct pt_task_stat stat;

    while ((thread = g_hash_table_find(census->by_tid, is_live, NULL)) &&
           pt_procfs_stat(thread->process->pid, thread->tid, &stat) && stat.state == 'Z')
        pt_census_emit_exit(census, thread);
}

/* The clock may now be another thread's, whose past has been reported under its old number. */
static void resume(struct pt_census *census, struct pt_census_thread *thread)
{
    set_exited(census, thread, false);
    pt_procfs_thread_time(thread->process->pid, thread->tid, &thread->cpu_time);
}

void pt_census_revive(struct pt_census *census, struct pt_census_thread *thread)
{
    pt_census_set_cover(census, thread, false, false);
    resume(census, thread);
    thread->name_hash = 0;
    thread->stack_top = (struct pt_stack_top){0};
    thread->awaits_exec = false;
    thread->process->maps_digest = 0;
    census->needs_cover = true;
}

void pt_census_list_threads(struct pt_census *census, struct pt_census_process *process,
                            bool covered)
{
    g_autoptr(GArray) tids = pt_procfs_threads(process->pid);

    census->drain(census->context); /* for the births that did leave a record */
    for (guint i = 0; i < tids->len; i++) {
        uint32_t tid = g_array_index(tids, uint32_t, i);

        if (!find_thread(census, process->pid, tid)) {
            introduce(census, process->pid, tid, covered);
            pt_census_step(census);
        }
    }
}

static void add_process(struct pt_census *census, uint32_t pid)
{
    struct pt_census_process *process = intern_process(census, pid);

    process->maps_stale = true;
    pt_census_list_threads(census, process, census->target == PT_TARGET_MACHINE);
}

void pt_census_add_target(struct pt_census *census, uint32_t id)
{
    struct pt_task_status status;

    if (!pt_procfs_status(id, 0, &status))
        return;
    if (census->target != PT_TARGET_THREADS)
        add_process(census, status.pid);
    else if (!find_thread(census, status.pid, id))
        introduce(census, status.pid, id, false);
}

struct candidate {
    uint32_t pid;
    uint32_t parent_pid;
};

/* Removes those that it adopts. Numbers wrap round, so a child may come before its parent. */
static void adopt_descendants(struct pt_census *census, GArray *candidates)
{
    for (guint before = 0; before != candidates->len;) {
        before = candidates->len;
        for (guint i = candidates->len; i-- > 0;) {
            struct candidate *candidate = &g_array_index(candidates, struct candidate, i);

            if (!pt_census_find_process(census, candidate->parent_pid))
                continue;
            add_process(census, candidate->pid);
            g_array_remove_index_fast(candidates, i);
        }
    }
}

void pt_census_search_processes(struct pt_census *census)
{
    if (census->target == PT_TARGET_THREADS)
        return;

    g_autoptr(GArray) pids = pt_procfs_processes();
    g_autoptr(GArray) candidates = g_array_new(false, false, sizeof(struct candidate));
    g_autoptr(GHashTable) old_strangers = census->strangers;
    uint32_t own_pid = getpid();

    census->needs_search = false;
    census->strangers = g_hash_table_new(NULL, NULL);
    census->drain(census->context);
    for (guint i = 0; i < pids->len; i++) {
        uint32_t pid = g_array_index(pids, uint32_t, i);
        struct pt_task_stat stat;

        if (pt_census_find_process(census, pid))
            continue;
        if (census->target == PT_TARGET_MACHINE)
            add_process(census, pid);
        else if (pid == own_pid || g_hash_table_contains(old_strangers, KEY(pid)))
            g_hash_table_add(census->strangers, KEY(pid));
        else if (pt_procfs_stat(pid, pid, &stat))
            g_array_append_val(candidates, ((struct candidate){pid, stat.parent_pid}));
        pt_census_step(census);
    }
    adopt_descendants(census, candidates);
    for (guint i = 0; i < candidates->len; i++)
        g_hash_table_add(census->strangers,
                         KEY(g_array_index(candidates, struct candidate, i).pid));
}

/* The rings come in any order, so any record may be the first that we hear of a thread. */
static struct pt_census_thread *intern_thread(struct pt_census *census, uint32_t pid, uint32_t tid)
{
    struct pt_census_thread *thread = find_thread(census, pid, tid);
    bool real = tid && tid != UINT32_MAX && pid && pid != PT_KERNEL_PID;

    if (thread || !real || census->target == PT_TARGET_THREADS)
        return thread;
    return add_thread(census, pid, tid, census->newcomers_covered);
}

static bool may_come_from_sibling(const struct pt_census_thread *leader, uint32_t serial)
{
    for (struct pt_census_thread *thread = pt_census_first(leader->process); thread;
         thread = pt_census_next(thread)) {
        /* An inherited tap is everybody's, so there only one that lives can be meant. */
        if (thread != leader && thread->newest_tap == serial &&
            !(thread->exited && serial == leader->newest_tap))
            return true;
    }
    return false;
}

/* When another thread execs, the leader exits, and that thread takes its number but keeps its own
 * events and clock. The leader's record of exit may still wait in another ring. */
static void notice_takeover(struct pt_census *census, struct pt_census_thread *leader,
                            uint64_t time, uint32_t serial)
{
    if (time <= leader->named_at || !(leader->exited || may_come_from_sibling(leader, serial)))
        return;
    leader->process->maps_stale |= serial < leader->newest_tap; /* some may have been dropped */
    leader->newest_tap = serial;
    leader->taken_at = time;
    if (leader->tap)
        pt_census_set_cover(census, leader, false, false);
    resume(census, leader);
}

static bool is_doubled(struct pt_census_thread *writer, uint64_t time, uint32_t serial)
{
    if (!writer || !serial || time < writer->taken_at)
        return false;
    writer->newest_tap = MAX(writer->newest_tap, serial);
    return serial < writer->newest_tap;
}

static struct pt_census_thread *observe_birth(struct pt_census *census,
                                              const struct pt_event *event,
                                              struct pt_census_thread *thread, uint32_t serial)
{
    if (thread->exited && event->time > thread->named_at) /* its number is in use again */
        thread = add_thread(census, event->pid, event->tid, census->newcomers_covered);
    thread->named_at = MAX(thread->named_at, event->time);
    thread->newest_tap = MAX(thread->newest_tap, serial);
    thread->heat = PT_FULL_HEAT;
    census->last_birth = event->time;
    if (event->pid != event->fork.parent_pid) {
        thread->process->parent_pid = event->fork.parent_pid;
        thread->process->space_since = MAX(thread->process->space_since, event->time);
        thread->process->maps_digest = 0;
    }
    return thread;
}

static void observe_name(const struct pt_event *event, struct pt_census_thread *thread)
{
    if (event->kind == PT_EVENT_EXEC) {
        thread->awaits_exec = thread->tells_name = false;
        thread->process->space_since = MAX(thread->process->space_since, event->time);
        thread->process->maps_digest = 0;
    }
    if (event->time >= thread->named_at) {
        thread->named_at = event->time;
        thread->name_hash = g_str_hash(event->name);
    }
}

struct pt_census_thread *pt_census_observe(struct pt_census *census, const struct pt_event *event,
                                           uint32_t serial, bool *doubled)
{
    struct pt_census_thread *thread = intern_thread(census, event->pid, event->tid);
    bool birth = event->kind == PT_EVENT_FORK;

    if (thread && event->kind == PT_EVENT_EXEC)
        notice_takeover(census, thread, event->time, serial);
    *doubled = is_doubled(
        birth ? find_thread(census, event->fork.parent_pid, event->fork.parent_tid) : thread,
        event->time, serial);
    if (!thread || *doubled)
        return thread;
    if (birth)
        return observe_birth(census, event, thread, serial);

    thread->heat = PT_FULL_HEAT;
    if (event->kind == PT_EVENT_NAME || event->kind == PT_EVENT_EXEC)
        observe_name(event, thread);
    else if (event->kind == PT_EVENT_EXIT && event->time >= thread->named_at && !thread->exited)
        retire(census, thread, event->time);
    return thread;
}

/* A leader stays for as long as /proc lists it. The others stay for a poll, for stragglers. */
static void sweep_threads(struct pt_census *census, struct pt_census_process *process)
{
    for (GList *link = process->threads.head, *next; link; link = next) {
        struct pt_census_thread *thread = link->data;

        next = link->next;
        if (!thread->exited || thread->tap)
            continue;
        if (process->gone || (thread->tid != process->pid && !thread->heat))
            free_thread(census, thread);
        else
            thread->heat = 0;
    }
}

void pt_census_sweep(struct pt_census *census)
{
    for (guint i = census->processes->len; i-- > 0;) {
        struct pt_census_process *process = census->processes->pdata[i];

        if (process->threads.length > process->live_count)
            sweep_threads(census, process);
        if (process->gone && !process->threads.length) {
            g_hash_table_remove(census->by_pid, KEY(process->pid));
            g_free(g_ptr_array_steal_index_fast(census->processes, i));
        }
    }
}
