#include "counters/threads/thread_list.h"

#include <unistd.h>

#include "counters/threads/mappings.h"
#include "src/base/clock.h"
#include "src/os/cgroups.h"

#define STEPS_BETWEEN_DRAINS 32
#define SUSPICIONS_PER_READ 8 /* one library can replace another of the same size */

#define KEY(id) GUINT_TO_POINTER(id)

void pt_thread_list_init(struct pt_thread_list *list, enum pt_target_kind target,
                         struct pt_sink *sink)
{
    *list = (struct pt_thread_list){
        .target = target,
        .sink = sink,
        .all_covered = target == PT_TARGET_MACHINE || target == PT_TARGET_CGROUP,
        .processes = g_ptr_array_new(),
        .by_pid = g_hash_table_new(NULL, NULL),
        .by_tid = g_hash_table_new(NULL, NULL),
        .unrelated = g_hash_table_new(NULL, NULL),
    };
}

static void free_thread(struct pt_thread_list *list, struct pt_listed_thread *thread)
{
    if (g_hash_table_lookup(list->by_tid, KEY(thread->tid)) == thread)
        g_hash_table_remove(list->by_tid, KEY(thread->tid));
    g_queue_unlink(&thread->process->threads, &thread->link);
    g_free(thread);
}

void pt_thread_list_deinit(struct pt_thread_list *list)
{
    for (guint i = 0; i < list->processes->len; i++) {
        struct pt_listed_process *process = list->processes->pdata[i];

        while (process->threads.head)
            free_thread(list, process->threads.head->data);
        g_free(process);
    }
    g_ptr_array_unref(list->processes);
    g_hash_table_unref(list->by_pid);
    g_hash_table_unref(list->by_tid);
    g_hash_table_unref(list->unrelated);
    g_free(list->cgroup);
}

void pt_thread_list_step(struct pt_thread_list *list)
{
    if (++list->steps % STEPS_BETWEEN_DRAINS == 0)
        list->drain(list->context);
}

struct pt_listed_process *pt_thread_list_find_process(const struct pt_thread_list *list,
                                                      uint32_t pid)
{
    return g_hash_table_lookup(list->by_pid, KEY(pid));
}

static struct pt_listed_process *intern_process(struct pt_thread_list *list, uint32_t pid)
{
    struct pt_listed_process *process = pt_thread_list_find_process(list, pid);

    if (!process) {
        process = g_new0(struct pt_listed_process, 1);
        process->pid = pid;
        g_hash_table_insert(list->by_pid, KEY(pid), process);
        g_ptr_array_add(list->processes, process);
    }
    return process;
}

/* Adds the thread to the counts, or with @sign -1 takes it out of them. */
static void count(struct pt_thread_list *list, const struct pt_listed_thread *thread, int sign)
{
    if (thread->exited)
        return;
    list->live_count += sign;
    thread->process->live_count += sign;
    if (!thread->covered)
        thread->process->uncovered_count += sign;
    if (!thread->covered && !thread->refused)
        list->uncovered_count += sign;
}

void pt_thread_list_set_covered(struct pt_thread_list *list, struct pt_listed_thread *thread,
                                bool covered, bool refused)
{
    count(list, thread, -1);
    thread->covered = covered;
    thread->refused = refused;
    count(list, thread, 1);
}

void pt_thread_list_reset_coverage(struct pt_thread_list *list, bool covered)
{
    for (guint i = 0; i < list->processes->len; i++) {
        struct pt_listed_process *process = list->processes->pdata[i];

        process->maps_digest = 0;
        process->maps_stale |= covered;
        for (struct pt_listed_thread *thread = pt_first_thread(process); thread;
             thread = pt_next_thread(thread)) {
            thread->events = NULL;
            pt_thread_list_set_covered(list, thread, covered, false);
        }
    }
}

bool pt_thread_list_awaits_exec(const struct pt_thread_list *list)
{
    const struct pt_listed_thread *first =
        list->processes->len ? pt_first_thread(list->processes->pdata[0]) : NULL;

    return first && first->awaits_exec;
}

static void set_exited(struct pt_thread_list *list, struct pt_listed_thread *thread, bool exited)
{
    count(list, thread, -1);
    thread->exited = exited;
    count(list, thread, 1);
    list->needs_selection |= thread->events != NULL;
}

static struct pt_listed_thread *find_thread(const struct pt_thread_list *list, uint32_t pid,
                                            uint32_t tid)
{
    struct pt_listed_thread *thread = g_hash_table_lookup(list->by_tid, KEY(tid));

    return thread && thread->process->pid == pid ? thread : NULL;
}

static struct pt_listed_thread *add_thread(struct pt_thread_list *list, uint32_t pid, uint32_t tid,
                                           bool covered)
{
    struct pt_listed_thread *thread = g_new0(struct pt_listed_thread, 1);

    thread->tid = tid;
    thread->process = intern_process(list, pid);
    thread->link.data = thread;
    thread->covered = covered;
    g_queue_push_tail_link(&thread->process->threads, &thread->link);
    g_hash_table_insert(list->by_tid, KEY(tid), thread);
    count(list, thread, 1);
    list->needs_selection |= !covered;
    return thread;
}

static void emit_about(struct pt_thread_list *list, const struct pt_listed_thread *thread,
                       struct pt_event event)
{
    event.pid = thread->process->pid;
    event.tid = thread->tid;
    list->sink->emit(list->sink, &event);
}

void pt_thread_list_name(struct pt_thread_list *list, struct pt_listed_thread *thread,
                         const char *name)
{
    if (thread->awaits_exec || thread->tells_name || thread->name_hash == g_str_hash(name))
        return;
    thread->name_hash = g_str_hash(name);
    emit_about(list, thread,
               (struct pt_event){.kind = PT_EVENT_NAME,
                                 .time = MAX(thread->named_at, thread->heard_at),
                                 .name = name});
}

void pt_thread_list_emit_mappings(struct pt_thread_list *list, struct pt_listed_process *process)
{
    pt_emit_mappings(process->pid, process->space_since, list->with_data_mappings,
                     &process->maps_digest, list->sink);
    process->maps_stale = false;
}

/* Reading the mappings of thousands of stacks is slow, and their total size is not. */
void pt_thread_list_suspect_mappings(const struct pt_thread_list *list,
                                     struct pt_listed_process *process)
{
    struct pt_task_status status = {0};

    pt_procfs_status(process->pid, 0, &status);

    uint64_t size = list->with_data_mappings ? status.mapped_kib : status.library_kib;
    process->suspicions++;
    if (!status.mapped_kib || size != process->mapped_size ||
        process->suspicions % SUSPICIONS_PER_READ == 0)
        process->maps_stale = true;
    process->mapped_size = size;
}

static void introduce(struct pt_thread_list *list, uint32_t pid, uint32_t tid, bool covered)
{
    struct pt_task_stat stat;

    /* A leader that has exited still gives its process the name. */
    if (!pt_procfs_stat(pid, tid, &stat) || (stat.exiting && tid != pid))
        return;

    struct pt_listed_thread *thread = add_thread(list, pid, tid, covered);
    thread->process->parent_pid = stat.parent_pid;
    thread->awaits_exec = list->target == PT_TARGET_LAUNCH && list->live_count == 1 &&
                          stat.parent_pid == (uint32_t)getpid() && !thread->process->space_since;
    thread->state = pt_procfs_thread_state(pid, tid, stat.state);
    /* Until a poll has measured it: running threads first, then those with the longest past. */
    thread->load = (stat.state == 'R' ? PT_MILLISECOND : 0) +
                   MIN((stat.user_time + stat.system_time) / PT_MILLISECOND, PT_MILLISECOND - 1);
    thread->busy_polls = stat.state == 'R' ? PT_POLLS_UNTIL_IDLE : 0;
    pt_thread_list_name(list, thread, stat.name);
    emit_about(list, thread,
               (struct pt_event){.kind = PT_EVENT_CPU_TIME, .cpu_time.state = thread->state});
    if (stat.exiting)
        set_exited(list, thread, true);
}

/* The clock of a thread that has gone cannot be read. Its samples give a lower bound, and the
 * process's clock supplies the rest. */
static void retire(struct pt_thread_list *list, struct pt_listed_thread *thread, uint64_t time)
{
    list->retired_time += thread->sampled_time;
    if (thread->sampled_time)
        emit_about(list, thread,
                   (struct pt_event){.kind = PT_EVENT_CPU_TIME,
                                     .time = time,
                                     .cpu_time = {thread->sampled_time, PT_THREAD_EXITED}});
    thread->process->reported += thread->sampled_time;
    thread->process->recent_exits++;
    thread->cpu_time += thread->sampled_time;
    thread->sampled_time = 0;
    thread->named_at = time;
    thread->busy_polls = PT_POLLS_UNTIL_IDLE;
    set_exited(list, thread, true);
}

void pt_thread_list_emit_exit(struct pt_thread_list *list, struct pt_listed_thread *thread)
{
    list->drain(list->context);
    if (thread->exited)
        return;

    uint64_t now = pt_now();
    retire(list, thread, now);
    emit_about(list, thread, (struct pt_event){.kind = PT_EVENT_EXIT, .time = now});
}

static gboolean is_live(void *tid, void *thread, void *unused)
{
    return !((struct pt_listed_thread *)thread)->exited;
}

void pt_thread_list_notice_zombies(struct pt_thread_list *list)
{
    struct pt_listed_thread *thread;
    struct pt_task_stat stat;

    while ((thread = g_hash_table_find(list->by_tid, is_live, NULL)) &&
           pt_procfs_stat(thread->process->pid, thread->tid, &stat) && stat.state == 'Z')
        pt_thread_list_emit_exit(list, thread);
}

/* The clock may now be another thread's, whose past has been reported under its old number. */
static void resume(struct pt_thread_list *list, struct pt_listed_thread *thread)
{
    set_exited(list, thread, false);
    pt_procfs_thread_time(thread->process->pid, thread->tid, &thread->cpu_time);
}

void pt_thread_list_revive(struct pt_thread_list *list, struct pt_listed_thread *thread)
{
    pt_thread_list_set_covered(list, thread, list->all_covered, false);
    resume(list, thread);
    thread->name_hash = 0;
    thread->stack_top = (struct pt_stack_top){0};
    thread->awaits_exec = false;
    thread->process->maps_digest = 0;
    list->needs_selection = true;
}

void pt_thread_list_search_threads(struct pt_thread_list *list, struct pt_listed_process *process,
                                   bool covered)
{
    g_autoptr(GArray) tids = pt_procfs_threads(process->pid);

    list->drain(list->context); /* for the births that did leave a record */
    for (guint i = 0; i < tids->len; i++) {
        uint32_t tid = g_array_index(tids, uint32_t, i);

        if (!find_thread(list, process->pid, tid)) {
            introduce(list, process->pid, tid, covered);
            pt_thread_list_step(list);
        }
    }
}

static void add_process(struct pt_thread_list *list, uint32_t pid)
{
    struct pt_listed_process *process = intern_process(list, pid);

    process->maps_stale = process->is_known = true;
    pt_thread_list_search_threads(list, process, list->all_covered);
}

void pt_thread_list_add_target(struct pt_thread_list *list, uint32_t id)
{
    struct pt_task_status status;

    if (!pt_procfs_status(id, 0, &status))
        return;
    if (list->target != PT_TARGET_THREADS)
        add_process(list, status.pid);
    else if (!find_thread(list, status.pid, id))
        introduce(list, status.pid, id, false);
}

struct found_process {
    uint32_t pid;
    uint32_t parent_pid;
};

/* Removes those that it adopts. Numbers wrap round, so a child may come before its parent. */
static void adopt_descendants(struct pt_thread_list *list, GArray *candidates)
{
    for (guint before = 0; before != candidates->len;) {
        before = candidates->len;
        for (guint i = candidates->len; i-- > 0;) {
            struct found_process *candidate = &g_array_index(candidates, struct found_process, i);

            if (!pt_thread_list_find_process(list, candidate->parent_pid))
                continue;
            add_process(list, candidate->pid);
            g_array_remove_index_fast(candidates, i);
        }
    }
}

void pt_thread_list_admit_joiners(struct pt_thread_list *list)
{
    for (guint i = 0; list->cgroup && i < list->processes->len; i++) {
        const struct pt_listed_process *process = list->processes->pdata[i];

        if (!process->is_known && !process->was_born)
            add_process(list, process->pid);
    }
}

static void search_cgroup(struct pt_thread_list *list)
{
    guint known_before = list->processes->len;
    g_autoptr(GArray) pids = pt_cgroup_processes(list->cgroup);
    g_autoptr(GHashTable) members = g_hash_table_new(NULL, NULL);

    list->needs_search = false;
    list->drain(list->context);
    for (guint i = 0; i < pids->len; i++) {
        uint32_t pid = g_array_index(pids, uint32_t, i);

        g_hash_table_add(members, KEY(pid));
        if (!pt_thread_list_find_process(list, pid))
            add_process(list, pid);
    }
    for (guint i = 0; i < known_before; i++) {
        struct pt_listed_process *process = list->processes->pdata[i];
        struct pt_task_stat stat;

        process->has_left = !g_hash_table_contains(members, KEY(process->pid)) &&
                            pt_procfs_stat(process->pid, 0, &stat) &&
                            (!stat.exiting || stat.thread_count > 1);
    }
}

void pt_thread_list_search_processes(struct pt_thread_list *list)
{
    if (list->cgroup) {
        search_cgroup(list);
        return;
    }
    if (list->target == PT_TARGET_THREADS)
        return;

    g_autoptr(GArray) pids = pt_procfs_processes();
    g_autoptr(GArray) candidates = g_array_new(false, false, sizeof(struct found_process));
    g_autoptr(GHashTable) old_unrelated = list->unrelated;
    uint32_t own_pid = getpid();

    list->needs_search = false;
    list->unrelated = g_hash_table_new(NULL, NULL);
    list->drain(list->context);
    for (guint i = 0; i < pids->len; i++) {
        uint32_t pid = g_array_index(pids, uint32_t, i);
        struct pt_task_stat stat;

        if (pt_thread_list_find_process(list, pid))
            continue;
        if (list->target == PT_TARGET_MACHINE)
            add_process(list, pid);
        else if (pid == own_pid || g_hash_table_contains(old_unrelated, KEY(pid)))
            g_hash_table_add(list->unrelated, KEY(pid));
        else if (pt_procfs_stat(pid, pid, &stat))
            g_array_append_val(candidates, ((struct found_process){pid, stat.parent_pid}));
        pt_thread_list_step(list);
    }
    adopt_descendants(list, candidates);
    for (guint i = 0; i < candidates->len; i++)
        g_hash_table_add(list->unrelated,
                         KEY(g_array_index(candidates, struct found_process, i).pid));
}

void pt_thread_list_search_all(struct pt_thread_list *list)
{
    for (guint i = 0; list->target != PT_TARGET_THREADS && i < list->processes->len; i++)
        pt_thread_list_search_threads(list, list->processes->pdata[i], list->newcomers_covered);
    pt_thread_list_search_processes(list);
}

/* The rings come in any order, so any record may be the first that we hear of a thread. */
static struct pt_listed_thread *intern_thread(struct pt_thread_list *list,
                                              const struct pt_event *event)
{
    uint32_t pid = event->pid, tid = event->tid;
    struct pt_listed_thread *thread = find_thread(list, pid, tid);
    bool real = tid && tid != UINT32_MAX && pid && pid != PT_KERNEL_PID;

    if (thread || !real || list->target == PT_TARGET_THREADS)
        return thread;
    if (!pt_thread_list_find_process(list, pid))
        intern_process(list, pid)->heard_at = event->time;
    thread = add_thread(list, pid, tid, list->newcomers_covered);
    thread->heard_at = event->time;
    return thread;
}

static bool may_come_from_sibling(const struct pt_listed_thread *leader, uint32_t serial)
{
    for (struct pt_listed_thread *thread = pt_first_thread(leader->process); thread;
         thread = pt_next_thread(thread)) {
        /* Inherited events are everybody's, so there only one that lives can be meant. */
        if (thread != leader && thread->newest_serial == serial &&
            !(thread->exited && serial == leader->newest_serial))
            return true;
    }
    return false;
}

/* When another thread execs, the leader exits, and that thread takes its number but keeps its own
 * events and clock. The leader's record of exit may still wait in another ring. */
static void notice_takeover(struct pt_thread_list *list, struct pt_listed_thread *leader,
                            uint64_t time, uint32_t serial)
{
    if (time <= leader->named_at || !(leader->exited || may_come_from_sibling(leader, serial)))
        return;
    leader->process->maps_stale |= serial < leader->newest_serial; /* some may have been dropped */
    leader->newest_serial = serial;
    leader->taken_at = time;
    if (leader->events)
        pt_thread_list_set_covered(list, leader, false, false);
    resume(list, leader);
}

static bool is_doubled(struct pt_listed_thread *writer, uint64_t time, uint32_t serial)
{
    if (!writer || !serial || time < writer->taken_at)
        return false;
    writer->newest_serial = MAX(writer->newest_serial, serial);
    return serial < writer->newest_serial;
}

static struct pt_listed_thread *observe_birth(struct pt_thread_list *list,
                                              const struct pt_event *event,
                                              struct pt_listed_thread *thread, uint32_t serial)
{
    if (thread->exited && event->time > thread->named_at) /* its number is in use again */
        thread = add_thread(list, event->pid, event->tid, list->newcomers_covered);
    thread->heard_at = event->time;
    thread->named_at = MAX(thread->named_at, event->time);
    thread->newest_serial = MAX(thread->newest_serial, serial);
    thread->busy_polls = PT_POLLS_UNTIL_IDLE;
    list->last_birth = event->time;
    if (event->pid != event->fork.parent_pid) {
        thread->process->was_born = true;
        thread->process->heard_at = event->time;
        thread->process->parent_pid = event->fork.parent_pid;
        thread->process->space_since = MAX(thread->process->space_since, event->time);
        thread->process->maps_digest = 0;
    }
    return thread;
}

static void observe_name(const struct pt_event *event, struct pt_listed_thread *thread)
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

struct pt_listed_thread *pt_thread_list_observe(struct pt_thread_list *list,
                                                const struct pt_event *event, uint32_t serial,
                                                bool *doubled)
{
    struct pt_listed_thread *thread = intern_thread(list, event);
    bool birth = event->kind == PT_EVENT_FORK;

    if (thread && event->kind == PT_EVENT_EXEC)
        notice_takeover(list, thread, event->time, serial);
    *doubled = is_doubled(birth ? find_thread(list, event->fork.parent_pid, event->fork.parent_tid)
                                : thread,
                          event->time, serial);
    if (!thread || *doubled)
        return thread;
    if (birth)
        return observe_birth(list, event, thread, serial);

    thread->busy_polls = PT_POLLS_UNTIL_IDLE;
    if (event->kind == PT_EVENT_NAME || event->kind == PT_EVENT_EXEC)
        observe_name(event, thread);
    else if (event->kind == PT_EVENT_EXIT && event->time >= thread->named_at && !thread->exited)
        retire(list, thread, event->time);
    return thread;
}

/* A leader stays for as long as /proc lists it. The others stay for a poll, for stragglers. */
static void sweep_threads(struct pt_thread_list *list, struct pt_listed_process *process)
{
    for (GList *link = process->threads.head, *next; link; link = next) {
        struct pt_listed_thread *thread = link->data;

        next = link->next;
        if (!thread->exited || thread->events)
            continue;
        if (process->gone || (thread->tid != process->pid && !thread->busy_polls))
            free_thread(list, thread);
        else
            thread->busy_polls = 0;
    }
}

void pt_thread_list_sweep(struct pt_thread_list *list)
{
    for (guint i = list->processes->len; i-- > 0;) {
        struct pt_listed_process *process = list->processes->pdata[i];

        if (process->threads.length > process->live_count)
            sweep_threads(list, process);
        if (process->gone && !process->threads.length) {
            g_hash_table_remove(list->by_pid, KEY(process->pid));
            g_free(g_ptr_array_steal_index_fast(list->processes, i));
        }
    }
}
