/* Level 2: joins the BPF program's records, which say where threads block, to the sampler's, which
 * say when and for how long. */
#include <linux/futex.h>
#include <unistd.h>

#include "agents/lib/locks/blame_estimate.h"
#include "agents/lib/locks/metrics.h"
#include "agents/lib/postgres_events.h"
#include "agents/pthread/futex/contested_words.h"
#include "agents/pthread/futex/tracer.h"
#include "agents/pthread/futex/wait_reason.h"
#include "src/base/clock.h"

/* By then all that a thread was due when it exited has been emitted. */
#define FLUSHED_AFTER (1800 * PT_MILLISECOND)
#define LOW_VALUES_LINGER (5 * PT_SECOND)

struct futex_level {
    struct pt_pthread *agent;
    struct pt_agent_host *host;
    struct pt_futex_tracer *tracer;
    struct pt_blame_estimate *locks;
    struct pt_futex_judge *judge;
    GHashTable *contested_words;
    struct pt_postgres_events *postgres;
    bool beside_library;   /* level 3 runs too, and counts what it sees */
    uint64_t low_value_at; /* the latest wait for a lock whose wake the kernel would not tell */
    uint64_t time;
    uint64_t watched_since; /* the start of the profile, or the latest loss */
    uint64_t last_flush_at;
};

/* Our copy of one of the kernel's. */
struct block_site {
    uint32_t place;
    pt_agent_context_id context; /* its latest stack, or if ambiguous what they have in common */
    struct pt_futex_reason reason;
    uint64_t fingerprint;
    pt_agent_context_id inner_frames;
    bool ambiguous; /* equal return addresses gave different stacks, as in an interpreter */
};

struct futex_thread {
    struct pt_estimated_thread *blame;
    uint64_t switched_at; /* at first, when we heard of it */
    uint64_t ran_at;      /* the latest sign that it was not blocked, or 0 */
    uint64_t exited_at;
    uint64_t non_lock;                /* the latest futex that was no lock, mixed with its place */
    pt_agent_context_id preempted_in; /* for the switch that is about to be told */
    pt_agent_context_id blocked_in;   /* likewise, if its stack was taken */

    /* Where it blocks, until it is said to block elsewhere. */
    struct block_site site;
    struct pt_futex_call call;
    uint32_t holder;
    struct block_site sites[PT_FUTEX_SITES];
};

/* A record that was written late must not turn time back. */
static uint64_t advance(struct futex_level *level, uint64_t time)
{
    return level->time = MAX(level->time, time);
}

static void *start(struct pt_pthread *agent, struct pt_agent_host *host)
{
    /* It sees no context switches. */
    if (g_str_equal(host->fact(host, "engine"), "signal"))
        return NULL;

    struct pt_futex_tracer *tracer = NULL;
    g_autoptr(pt_error) error = pt_futex_tracer_create(host->launching, !host->only_named, &tracer);

    if (error) {
        g_autofree char *text =
            g_strdup_printf("no stacks at blocking, and no lock holders: %s", error->cause);

        /* Everybody else is told to try as root. */
        if (geteuid() == 0)
            host->note(host, false, text, error->remedy);
        return NULL;
    }

    struct futex_level *level = g_new(struct futex_level, 1);
    *level = (struct futex_level){agent,
                                  host,
                                  tracer,
                                  pt_blame_estimate_create(host),
                                  pt_futex_judge_create(host),
                                  pt_contested_words_create(),
                                  pt_postgres_events_create(host),
                                  .beside_library = host->requested && host->launching};
    host->set_fact(host, PT_TRACED_FUTEXES_FACT, "traced");
    host->start_listening(host);
    return level;
}

static void finish(void *self)
{
    struct futex_level *level = self;

    pt_futex_tracer_destroy(level->tracer);
    pt_blame_estimate_destroy(level->locks);
    pt_futex_judge_destroy(level->judge);
    g_hash_table_unref(level->contested_words);
    pt_postgres_events_destroy(level->postgres);
    g_free(level);
}

static void thread_start(void *self, struct pt_agent_thread *handle, uint64_t time)
{
    struct futex_level *level = self;
    struct futex_thread *thread = g_new0(struct futex_thread, 1);

    thread->blame = pt_blame_estimate_add_thread(level->locks, handle);
    thread->switched_at = advance(level, time);
    *pt_pthread_thread_slot(handle, PT_FUTEX_SLOT) = thread;
    if (!pt_futex_tracer_follow(level->tracer, handle->tid))
        level->host->note(level->host, true,
                          "there are too many threads to follow the locks of them all",
                          "profile fewer processes at a time");
}

static void thread_end(void *self, struct pt_agent_thread *handle)
{
    struct futex_level *level = self;
    struct futex_thread *thread = pt_pthread_level_thread(handle, PT_FUTEX_SLOT);

    /* This is how the end of the run shows, and it is the last moment with every thread known. */
    if (level->last_flush_at != level->time &&
        (!thread->exited_at || level->time - thread->exited_at < FLUSHED_AFTER)) {
        pt_blame_estimate_flush(level->locks, level->time, true);
        level->last_flush_at = level->time;
    }
    if (!thread->exited_at)
        pt_futex_tracer_forget(level->tracer, handle->tid);
    pt_blame_estimate_remove_thread(thread->blame);
    g_free(thread);
}

static struct pt_postgres_server **server_of(const struct pt_agent_process *process)
{
    return (struct pt_postgres_server **)pt_pthread_process_slot(process, PT_FUTEX_SLOT);
}

static void module(void *self, struct pt_agent_process *process,
                   const struct pt_agent_module *mapped, uint64_t time)
{
    struct futex_level *level = self;
    struct pt_postgres_server server;

    if (!*server_of(process) && pt_postgres_find_server(level->postgres, mapped, &server)) {
        *server_of(process) = g_memdup2(&server, sizeof(server));
        pt_futex_tracer_read_wait_events(level->tracer, process->pid, server.word_pointer);
    }
}

static void process_end(void *self, struct pt_agent_process *process)
{
    if (*server_of(process))
        pt_futex_tracer_read_wait_events(((struct futex_level *)self)->tracer, process->pid, 0);
    g_free(g_steal_pointer(server_of(process)));
}

/* All lightweight locks of one name count as one. Their waiters sleep on semaphores of their own,
 * which the holder posts. */
static struct pt_lock_wait explain_postgres_wait(struct futex_level *level,
                                                 struct pt_agent_thread *handle, uint32_t word)
{
    struct pt_postgres_event event =
        pt_postgres_event_of(level->postgres, handle->process, *server_of(handle->process), word);

    level->host->explain_wait(
        level->host, handle,
        &(struct pt_agent_wait){event.state, .label = event.label, .from_runtime = true});
    if (pt_postgres_class_of(word) != PT_POSTGRES_LWLOCK)
        return (struct pt_lock_wait){0};
    return (struct pt_lock_wait){.address = word, .shared = true, .name = event.lock};
}

/* Its address is 0 unless the thread blocks for a lock that this level is to count. */
static struct pt_lock_wait lock_of_block(struct futex_level *level, struct pt_agent_thread *handle)
{
    const struct futex_thread *thread = pt_pthread_level_thread(handle, PT_FUTEX_SLOT);
    const struct pt_futex_reason *reason = &thread->site.reason;
    const struct pt_futex_call *call = &thread->call;
    enum pt_contest contest = PT_UNCONTESTED;

    if (call->wait_event && *server_of(handle->process))
        return explain_postgres_wait(level, handle, call->wait_event);
    if (reason->interposed)
        return (struct pt_lock_wait){0};
    if (reason->wait == PT_WAIT_FUTEX && call->address && thread->site.context)
        contest = pt_contested_words_wait(level->contested_words, handle->process->pid, handle->tid,
                                          call);
    if ((reason->wait == PT_WAIT_LOCK || contest) && call->value < PT_MUTEX_CONTENDED)
        level->low_value_at = level->time;
    if (reason->wait != PT_WAIT_LOCK && contest != PT_CONTESTED_AS_LOCK)
        return (struct pt_lock_wait){0};

    /* musl's mutex has its futex in its second word, and no owner after that. */
    bool names_owner = reason->layout == PT_FUTEX_MUTEX && call->address % sizeof(uint64_t) == 0;
    return (struct pt_lock_wait){.address = pt_futex_lock_address(reason, call->address),
                                 .shared = !(call->operation & FUTEX_PRIVATE_FLAG),
                                 .holder = names_owner ? thread->holder : 0};
}

static void begin_block(struct futex_level *level, struct pt_agent_thread *handle, uint64_t since)
{
    struct futex_thread *thread = pt_pthread_level_thread(handle, PT_FUTEX_SLOT);
    struct pt_lock_wait for_lock = lock_of_block(level, handle);
    struct pt_wait wait = {.reason = for_lock.address ? PT_WAIT_LOCK : thread->site.reason.wait,
                           .context = thread->blocked_in ?: thread->site.context};

    thread->blocked_in = 0;
    pt_blame_estimate_run(thread->blame, level->time);
    pt_blame_estimate_block(thread->blame, wait.context, since);
    if (wait.reason != PT_WAIT_UNKNOWN || wait.context)
        pt_pthread_begin_wait(level->agent, handle, &wait, level->time);
    if (for_lock.address)
        pt_blame_estimate_wait(thread->blame, &for_lock, level->time);
}

static void thread_event(void *self, struct pt_agent_thread *handle,
                         enum pt_agent_thread_event event, uint64_t time)
{
    struct futex_level *level = self;
    struct futex_thread *thread = pt_pthread_level_thread(handle, PT_FUTEX_SLOT);

    if (!thread)
        return;
    thread->switched_at = thread->ran_at = advance(level, time);
    if (event == PT_AGENT_BLOCKED)
        begin_block(level, handle, level->time);
    else
        pt_blame_estimate_run(thread->blame, level->time);
    if (event == PT_AGENT_PREEMPTED && thread->preempted_in)
        pt_blame_estimate_block(thread->blame, thread->preempted_in, level->time);
    thread->preempted_in = 0;
    if (event == PT_AGENT_EXITED) {
        thread->exited_at = level->time;
        pt_futex_tracer_forget(level->tracer, handle->tid);
    }
}

static struct block_site examine_stack(struct futex_level *level, struct pt_agent_thread *handle,
                                       const struct pt_futex_block *block,
                                       pt_agent_context_id context)
{
    struct futex_thread *thread = pt_pthread_level_thread(handle, PT_FUTEX_SLOT);
    struct pt_futex_reason reason =
        pt_futex_reason_of(level->judge, handle->process, &block->call, context);

    if (reason.wait == PT_WAIT_FUTEX)
        thread->non_lock = block->call.address ^ block->place;
    else if (reason.guessed && thread->non_lock == (block->call.address ^ block->place))
        reason = (struct pt_futex_reason){.wait = PT_WAIT_FUTEX};
    return (struct block_site){block->place, context, reason, .fingerprint = block->fingerprint};
}

/* For a block whose callers are new, at a time when no more stacks can be afforded. Another's from
 * the same place tells why it blocks, but not for whom. */
static struct block_site stackless_site(struct futex_level *level,
                                        const struct futex_thread *thread,
                                        const struct pt_futex_block *block)
{
    for (int i = 0; i < PT_FUTEX_SITES; i++) {
        if (thread->sites[i].context && thread->sites[i].place == block->place)
            return (struct block_site){.reason = thread->sites[i].reason};
    }

    struct block_site site = {.reason = pt_futex_reason_of(level->judge, NULL, &block->call, 0)};
    site.reason.interposed = level->beside_library;
    return site;
}

static void take_block(struct futex_level *level, struct pt_agent_thread *handle,
                       const struct pt_futex_block *block)
{
    struct futex_thread *thread = pt_pthread_level_thread(handle, PT_FUTEX_SLOT);
    pt_agent_context_id context = level->host->message_context(level->host);
    struct block_site *site = &thread->sites[block->fingerprint % PT_FUTEX_SITES];
    bool known = site->fingerprint == block->fingerprint && block->stack != PT_FUTEX_NO_STACK;

    if (known && block->stack == PT_FUTEX_NEW_INNER_FRAMES)
        site->inner_frames = context;
    if (context && block->stack != PT_FUTEX_NEW_INNER_FRAMES)
        thread->site = examine_stack(level, handle, block, context);
    else if (known && block->stack == PT_FUTEX_SAME_STACK)
        thread->site = *site;
    else if (known)
        thread->site = (struct block_site){.context = site->inner_frames, .reason = site->reason};
    else
        thread->site = stackless_site(level, thread, block);
    if (block->stack == PT_FUTEX_NEW_STACK) {
        thread->site.ambiguous =
            known && (site->ambiguous || (block->same_callers && site->context != context));
        if (thread->site.ambiguous)
            thread->site.context = level->host->either_context(level->host, site->context, context);
        *site = thread->site;
    }
    thread->blocked_in = context;
    thread->call = block->call;
    thread->holder = block->header.other_tid;
}

static void message(void *self, struct pt_agent_thread *handle,
                    const struct pt_agent_message *posted)
{
    struct futex_level *level = self;
    struct futex_thread *thread = pt_pthread_level_thread(handle, PT_FUTEX_SLOT);
    const struct pt_futex_block *record = pt_futex_tracer_record(level->tracer, posted);

    if (!record || !thread || thread->exited_at)
        return;

    const struct pt_futex_header *header = &record->header;
    advance(level, posted->time);
    switch (header->kind) {
    case PT_FUTEX_BLOCK:
        thread->ran_at = level->time;
        take_block(level, handle, record);
        break;
    case PT_FUTEX_FOUND:
        if (thread->ran_at < header->time) {
            take_block(level, handle, record);
            begin_block(level, handle, MAX(thread->switched_at, level->watched_since));
        }
        break;
    case PT_FUTEX_PREEMPT:
        thread->preempted_in = level->host->message_context(level->host);
        break;
    case PT_FUTEX_WAKE:
        if (thread->site.reason.wait == PT_WAIT_FUTEX)
            pt_contested_words_wake(level->contested_words, header->pid, header->other_tid,
                                    &thread->call);
        pt_blame_estimate_wake(thread->blame, header->other_tid, level->time);
        break;
    default:
        pt_blame_estimate_give_up(thread->blame, level->time);
    }
}

static void sample(void *self, struct pt_agent_thread *handle, struct pt_agent_sample *taken)
{
    struct futex_level *level = self;
    struct futex_thread *thread = pt_pthread_level_thread(handle, PT_FUTEX_SLOT);

    level->watched_since = level->watched_since ?: advance(level, taken->time);
    if (thread && taken->of_first_event && taken->run_time)
        pt_blame_estimate_sample(thread->blame, taken);
}

static void process_exec(void *self, struct pt_agent_process *process, uint64_t time)
{
    struct futex_level *level = self;

    pt_blame_estimate_interrupt(level->locks, process, advance(level, time));
    process_end(level, process);
}

/* The end of any wait may have been lost, so those that do go on are found anew. */
static void lost(void *self, uint64_t time)
{
    struct futex_level *level = self;

    level->watched_since = advance(level, time);
    pt_blame_estimate_interrupt(level->locks, NULL, level->time);
    pt_futex_tracer_repeat(level->tracer);
}

static void after_batch(void *self, uint64_t time)
{
    struct futex_level *level = self;

    pt_blame_estimate_flush(level->locks, advance(level, time), false);
    level->watched_since = level->watched_since ?: level->time;
    pt_futex_tracer_set_contended(level->tracer, pt_blame_estimate_has_contention(level->locks),
                                  level->low_value_at &&
                                      level->time < level->low_value_at + LOW_VALUES_LINGER);
}

static uint64_t listen_to_kernel(void *self, struct pt_agent_outbox *outbox)
{
    return pt_futex_tracer_listen(((struct futex_level *)self)->tracer, outbox);
}

const struct pt_pthread_level pt_futex_level = {
    .number = 2,
    .summary = "traced in the kernel; their holders and idleness are estimates",
    .start = start,
    .hooks =
        {
            .finish = finish,
            .process_exec = process_exec,
            .process_end = process_end,
            .module = module,
            .thread_start = thread_start,
            .thread_event = thread_event,
            .thread_end = thread_end,
            .lost = lost,
            .after_batch = after_batch,
            .sample = sample,
            .listen = listen_to_kernel,
            .message = message,
        },
};
