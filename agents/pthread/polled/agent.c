/* The agent `locks`: polls which locks threads sleep on, and who holds them. That shows deadlocks
 * at every level, and measures the locks that nothing better follows. */
#include "agents/pthread/agent.h"

#include <linux/futex.h>
#include <sys/syscall.h>

#include "agents/lib/locks/metrics.h"
#include "agents/lib/locks/runtimes.h"
#include "agents/lib/own_tids.h"
#include "agents/pthread/blocked_call.h"
#include "agents/pthread/polled/poller.h"
#include "src/base/clock.h"
#include "src/os/procfs.h"

#define LONG_BLOCK (100 * PT_MILLISECOND)
#define RECENTLY PT_SECOND
#define LONGEST_LENGTH PT_SECOND /* of one poll, as when prof-top was stopped */

struct watched_process {
    struct pt_agent_process *handle;
    GList link;
    GQueue threads; /* that have not exited */
    struct pt_own_tids tids;
    bool has_waited; /* for a lock */
    bool is_stuck;   /* none of its threads can ever go on */
};

struct watched_thread {
    struct pt_polled_thread polled;
    struct pt_agent_thread *handle;
    GList link;
    bool has_exited;
    bool is_running;
    uint64_t moved_at; /* its latest switch or sample */

    /* What the latest poll found. */
    uint64_t seen_at;
    uint64_t seen_since; /* in that very block */
    uint64_t uncounted;  /* of that block, as while it has no stack yet */
    struct pt_blocked_call call;
    bool word_is_unchanged;
    bool knows_holder;
    bool is_reported;
    uint64_t reported_in; /* the number of a poll */

    /* What its latest stack on a futex showed. */
    struct pt_blocked_call stack_call;
    struct pt_futex_reason reason;
    pt_agent_context_id context;
    pt_agent_datum_id lock; /* 0 until it is needed */
    uint64_t stack_at;

    uint64_t holding_poll; /* the one in which it was at the following */
    pt_agent_context_id holding_context;
};

struct lock_watcher {
    struct pt_agent_host *host;
    struct pt_lock_metrics metrics;
    struct pt_futex_judge *judge;
    struct pt_futex_poller poller;
    GQueue processes;
    GHashTable *threads;  /* by id */
    GHashTable *runtimes; /* a module's handle to its runtime, or to NULL */
    uint64_t began_at;
    bool lacks_switches;
    bool beside_library;
};

static void *start(struct pt_agent_host *host)
{
    if (!host->live)
        return NULL;

    struct lock_watcher *watcher = g_new0(struct lock_watcher, 1);
    watcher->host = host;
    watcher->judge = pt_futex_judge_create(host);
    watcher->threads = g_hash_table_new(NULL, NULL);
    watcher->runtimes = g_hash_table_new(NULL, NULL);
    watcher->began_at = pt_now();
    watcher->beside_library = g_str_equal(host->fact(host, "waiting-level"), "3");
    pt_lock_metrics_init(&watcher->metrics, host);
    pt_futex_poller_init(&watcher->poller, !*host->fact(host, PT_TRACED_FUTEXES_FACT));
    host->follow_switches(host);
    return watcher;
}

static void finish(void *self)
{
    struct lock_watcher *watcher = self;

    pt_futex_poller_deinit(&watcher->poller);
    pt_lock_metrics_deinit(&watcher->metrics);
    pt_futex_judge_destroy(watcher->judge);
    g_hash_table_unref(watcher->threads);
    g_hash_table_unref(watcher->runtimes);
    g_free(watcher);
}

/* --- Processes and threads --- */

static void process_start(void *self, struct pt_agent_process *handle, uint64_t time)
{
    struct watched_process *process = g_new0(struct watched_process, 1);

    process->handle = handle;
    process->tids.pid = handle->pid;
    process->link.data = handle->data = process;
    g_queue_push_tail_link(&((struct lock_watcher *)self)->processes, &process->link);
}

static void process_end(void *self, struct pt_agent_process *handle)
{
    struct watched_process *process = handle->data;

    g_queue_unlink(&((struct lock_watcher *)self)->processes, &process->link);
    pt_own_tids_clear(&process->tids);
    g_free(process);
}

static void module(void *self, struct pt_agent_process *process,
                   const struct pt_agent_module *mapped, uint64_t time)
{
    struct lock_watcher *watcher = self;
    void *runtime;

    if (!g_hash_table_lookup_extended(watcher->runtimes, mapped->handle, NULL, &runtime)) {
        runtime = (void *)pt_runtime_in(watcher->host, mapped);
        g_hash_table_insert(watcher->runtimes, mapped->handle, runtime);
    }
    if (runtime)
        watcher->host->follow_locks(watcher->host, process, runtime, false);
}

static void thread_start(void *self, struct pt_agent_thread *handle, uint64_t time)
{
    struct lock_watcher *watcher = self;
    struct watched_process *process = handle->process->data;
    struct watched_thread *thread = g_new0(struct watched_thread, 1);

    thread->polled.pid = handle->process->pid;
    thread->polled.tid = handle->tid;
    thread->handle = handle;
    thread->moved_at = MAX(time, watcher->began_at);
    thread->link.data = handle->data = thread;
    g_queue_push_tail_link(&process->threads, &thread->link);
    g_hash_table_insert(watcher->threads, GUINT_TO_POINTER(handle->tid), thread);
    pt_futex_poller_add(&watcher->poller, &thread->polled);
}

static void retire(struct lock_watcher *watcher, struct watched_thread *thread)
{
    struct watched_process *process = thread->handle->process->data;
    void *key = GUINT_TO_POINTER(thread->handle->tid);

    if (thread->has_exited)
        return;
    thread->has_exited = true;
    pt_futex_poller_remove(&watcher->poller, &thread->polled);
    if (g_hash_table_lookup(watcher->threads, key) == thread)
        g_hash_table_remove(watcher->threads, key);
    g_queue_unlink(&process->threads, &thread->link);
}

static void thread_end(void *self, struct pt_agent_thread *handle)
{
    retire(self, handle->data);
    g_free(handle->data);
}

static void thread_event(void *self, struct pt_agent_thread *handle,
                         enum pt_agent_thread_event event, uint64_t time)
{
    struct watched_thread *thread = handle->data;

    if (!thread)
        return;
    thread->moved_at = time;
    thread->is_running = event != PT_AGENT_BLOCKED;
    if (event == PT_AGENT_EXITED)
        retire(self, thread);
}

static void lost(void *self, uint64_t time)
{
    GHashTableIter each;
    struct watched_thread *thread;

    g_hash_table_iter_init(&each, ((struct lock_watcher *)self)->threads);
    while (g_hash_table_iter_next(&each, NULL, (void **)&thread)) {
        thread->moved_at = time;
        thread->is_running = false;
    }
}

/* --- What polls find --- */

static enum pt_wait_reason reason_now(const struct watched_thread *thread)
{
    return thread->call.number == SYS_futex && pt_is_same_block(&thread->call, &thread->stack_call)
               ? thread->reason.wait
               : PT_WAIT_UNKNOWN;
}

/* So that a deadlock is taken back even if the thread ends soon after. */
static void end_report(struct lock_watcher *watcher, struct watched_thread *thread, uint64_t time)
{
    if (thread->is_reported)
        watcher->host->add_lock_wait(
            watcher->host,
            &(struct pt_agent_lock_wait){.time = time, .waiter.thread = thread->handle});
    thread->is_reported = false;
}

static void sample(void *self, struct pt_agent_thread *handle, struct pt_agent_sample *taken)
{
    struct watched_thread *thread = handle->data;

    if (!thread || taken->in_kernel)
        return;
    thread->moved_at = taken->time;
    end_report(self, thread, taken->time);
}

/* @id is as the waiter's process knows it. NULL for a thread that is not profiled. */
static struct watched_thread *find_holder(struct lock_watcher *watcher,
                                          const struct watched_thread *waiter, uint32_t id)
{
    struct watched_process *process = waiter->handle->process->data;
    uint32_t tid = pt_own_tids_find(&process->tids, id, waiter->seen_at);

    /* Another process may hold a shared lock. */
    if (!tid && id && !(waiter->call.arguments[1] & FUTEX_PRIVATE_FLAG) &&
        pt_procfs_pid_namespace(waiter->polled.pid) == pt_procfs_pid_namespace(0))
        tid = id;
    return g_hash_table_lookup(watcher->threads, GUINT_TO_POINTER(tid));
}

/* A thread that had long been asleep is polled only some time after it has begun to wait. */
static uint64_t length_of(const struct watched_thread *thread, const struct pt_poll_report *report)
{
    uint64_t blocked_for = thread->seen_at - MIN(thread->moved_at, thread->seen_at);

    return MIN(report->length, report->after_gap ? blocked_for : LONGEST_LENGTH);
}

static void report_wait(struct lock_watcher *watcher, struct watched_thread *thread,
                        const struct pt_poll_report *report)
{
    struct watched_process *process = thread->handle->process->data;
    struct pt_futex_call call = pt_blocked_call_futex(&report->call);
    struct pt_agent_lock_wait wait = {.time = thread->seen_at,
                                      .flags = PT_AGENT_LOCK_POLLED | PT_AGENT_LOCK_NOT_REENTRANT,
                                      .waiter = {thread->handle, .context = thread->context}};
    /* glibc joins by a shared futex that holds the other thread's id. */
    uint32_t id = call.operation & FUTEX_PRIVATE_FLAG ? 0 : call.value;

    if (thread->reason.wait == PT_WAIT_LOCK) {
        wait.lock = thread->lock =
            thread->lock
                ?: pt_lock_metrics_name(&watcher->metrics, process->handle,
                                        pt_futex_lock_address(&thread->reason, call.address),
                                        "lock");
        wait.length = watcher->poller.counts && !thread->reason.interposed ? thread->uncounted : 0;
        thread->uncounted = 0;
        wait.flags |= process->is_stuck ? PT_AGENT_LOCK_ENDLESS : 0;
        id = pt_futex_holder(&thread->reason, &call, report->words);
        process->has_waited = true;
        if (!wait.lock)
            return;
    }

    const struct watched_thread *holder = find_holder(watcher, thread, id);
    if (holder)
        wait.holder = (struct pt_agent_lock_party){
            holder->handle,
            .context = holder->holding_poll == report->poll ? holder->holding_context : 0};
    /* Some programs lock a mutex twice, to sleep until another thread unlocks it. */
    if (pt_blocked_call_has_timeout(&report->call) || (holder == thread && !process->is_stuck))
        wait.flags |= PT_AGENT_LOCK_MAY_END;
    /* It may have had the lock since its previous report. */
    if (report->poll != thread->reported_in + 1)
        wait.flags |= PT_AGENT_LOCK_MAY_END;
    thread->reported_in = report->poll;
    thread->knows_holder = holder && holder != thread;
    thread->is_reported = true;
    watcher->host->add_lock_wait(watcher->host, &wait);
}

static void message(void *self, struct pt_agent_thread *handle,
                    const struct pt_agent_message *posted)
{
    struct lock_watcher *watcher = self;
    struct watched_thread *thread = handle->data;
    const struct pt_poll_report *report = posted->bytes;

    if (!thread || thread->has_exited)
        return;

    pt_agent_context_id context = watcher->host->message_context(watcher->host);
    if (report->is_holder) {
        thread->holding_poll = report->poll;
        thread->holding_context = context;
        return;
    }

    struct pt_futex_call call = pt_blocked_call_futex(&report->call);
    if (!pt_is_same_block(&thread->call, &report->call))
        end_report(watcher, thread, posted->time);
    if (!pt_is_same_block(&thread->call, &report->call) || thread->moved_at > thread->seen_at) {
        thread->seen_since = posted->time;
        thread->uncounted = 0;
    }
    thread->seen_at = posted->time;
    thread->uncounted += length_of(thread, report);
    thread->call = report->call;
    thread->word_is_unchanged =
        report->words[call.address / sizeof(*report->words) % 2] == call.value;
    if (context) {
        thread->stack_call = report->call;
        thread->reason = pt_futex_reason_of(watcher->judge, handle->process, &call, context);
        /* A stack that is cut short may hide the preloaded library. */
        thread->reason.interposed |=
            watcher->beside_library &&
            !watcher->host->message_frame(watcher->host, 2, &(struct pt_agent_native_frame){0});
        thread->context = context;
        thread->lock = 0;
        thread->stack_at = posted->time;
    }
    if (reason_now(thread) == PT_WAIT_LOCK || reason_now(thread) == PT_WAIT_JOIN)
        report_wait(watcher, thread, report);
}

static uint64_t listen_to_poller(void *self, struct pt_agent_outbox *outbox)
{
    return pt_futex_poller_listen(&((struct lock_watcher *)self)->poller, outbox);
}

/* --- What to poll --- */

/* A signal handler may post a semaphore, or end a wait that nothing explains. */
static bool needs_sibling(const struct watched_thread *thread)
{
    enum pt_wait_reason reason = reason_now(thread);

    if (thread->moved_at > thread->seen_at || pt_blocked_call_has_timeout(&thread->call))
        return false;
    return reason == PT_WAIT_JOIN ||
           ((reason == PT_WAIT_LOCK || reason == PT_WAIT_CONDITION || reason == PT_WAIT_BARRIER) &&
            pt_blocked_call_needs_sibling(&thread->call));
}

/* Where locks name their holders, the host finds the circle. Most do not, and then a deadlock is
 * sure only if every thread waits for the others. */
static bool seems_stuck(const struct watched_process *process)
{
    uint32_t evidence = 0;
    bool lacks_holder = false;

    for (const GList *link = process->threads.head; link; link = link->next) {
        const struct watched_thread *thread = link->data;

        if (!needs_sibling(thread))
            return false;
        if (reason_now(thread) == PT_WAIT_LOCK) {
            evidence += thread->reason.guessed ? 1 : 2;
            lacks_holder |= !thread->knows_holder;
        }
    }
    return lacks_holder && evidence >= 2;
}

/* A thread that has been woken looks blocked until it runs, which a stopped one does not. */
static bool is_stuck(const struct watched_process *process)
{
    uint64_t last_move = 0, oldest_look = UINT64_MAX;
    struct pt_task_stat stat;

    for (const GList *link = process->threads.head; link; link = link->next) {
        const struct watched_thread *thread = link->data;

        if (!thread->word_is_unchanged)
            return false;
        last_move = MAX(last_move, MAX(thread->moved_at, thread->seen_since));
        oldest_look = MIN(oldest_look, thread->seen_at);
    }
    return oldest_look > last_move && pt_procfs_stat(process->handle->pid, 0, &stat) &&
           g_ascii_tolower(stat.state) != 't' &&
           stat.thread_count == process->threads.length + (stat.state == 'Z');
}

static enum pt_poll_wish wish_for(const struct lock_watcher *watcher,
                                  const struct watched_thread *thread, uint64_t time,
                                  bool joins_matter)
{
    const struct watched_process *process = thread->handle->process->data;
    bool has_moved = thread->moved_at > thread->seen_at;
    bool is_active = thread->is_running || time < thread->moved_at + RECENTLY;
    bool may_contend = process->threads.length > 1 || process->has_waited;
    bool lacks_stack = pt_futex_poller_wants_stack(&watcher->poller, &thread->call) &&
                       !pt_is_same_block(&thread->call, &thread->stack_call);

    if ((watcher->poller.counts && may_contend && (is_active || watcher->lacks_switches)) ||
        (has_moved && !thread->is_running && time > thread->moved_at + LONG_BLOCK) ||
        (!has_moved && lacks_stack) ||
        /* A signal wakes a thread without ending its wait. */
        ((!has_moved || thread->is_reported) && reason_now(thread) == PT_WAIT_LOCK) ||
        (!has_moved && reason_now(thread) == PT_WAIT_JOIN && joins_matter))
        /* The same place may be reached by other callers, and for another lock. */
        return thread->reason.wait == PT_WAIT_LOCK &&
                       thread->moved_at + LONG_BLOCK > thread->stack_at
                   ? PT_POLL_STACK
                   : PT_POLL_CALL;
    return PT_POLL_NOTHING;
}

/* A join is part of a circle only beside another wait. */
static bool has_several_waiters(const struct watched_process *process)
{
    uint32_t count = 0;

    for (const GList *link = process->threads.head; link && count < 2; link = link->next)
        count += reason_now(link->data) == PT_WAIT_LOCK || reason_now(link->data) == PT_WAIT_JOIN;
    return count == 2;
}

static void after_batch(void *self, uint64_t time)
{
    struct lock_watcher *watcher = self;
    struct pt_agent_host *host = watcher->host;
    bool any_wish = false;

    watcher->lacks_switches = g_str_equal(host->fact(host, "engine"), "signal");
    for (const GList *item = watcher->processes.head; item; item = item->next) {
        struct watched_process *process = item->data;
        bool suspect = seems_stuck(process), joins_matter = has_several_waiters(process);

        process->is_stuck = suspect && is_stuck(process);
        for (const GList *link = process->threads.head; link; link = link->next) {
            struct watched_thread *thread = link->data;
            enum pt_poll_wish wish = wish_for(watcher, thread, time, joins_matter);

            thread->polled.wish = wish ?: suspect ? PT_POLL_CALL : PT_POLL_NOTHING;
            any_wish |= wish;
        }
    }
    if (any_wish)
        host->start_listening(host);
}

const struct pt_agent pt_locks_agent = {
    .version = PT_AGENT_VERSION,
    .name = "locks",
    .start = start,
    .finish = finish,
    .process_start = process_start,
    .process_end = process_end,
    .thread_start = thread_start,
    .thread_event = thread_event,
    .thread_end = thread_end,
    .module = module,
    .lost = lost,
    .after_batch = after_batch,
    .sample = sample,
    .listen = listen_to_poller,
    .message = message,
};
