/* Level 2: joins the BPF program's records, which say where threads block, to the sampler's, which
 * say when and for how long. */
#include <linux/futex.h>
#include <unistd.h>

#include "agents/lib/locks/blame_estimate.h"
#include "agents/pthread/futex/tracer.h"
#include "agents/pthread/futex/wait_reason.h"
#include "src/base/clock.h"

/* By then all that a thread was due when it exited has been emitted. */
#define FLUSHED_AFTER (1800 * PT_MILLISECOND)

struct futex_level {
    struct pt_pthread *agent;
    struct pt_agent_host *host;
    struct pt_futex_tracer *tracer;
    struct pt_blame_estimate *locks;
    GHashTable *non_locks; /* contexts whose futex has shown that it is no lock */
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
    *level = (struct futex_level){agent, host, tracer, pt_blame_estimate_create(host),
                                  .non_locks = g_hash_table_new(NULL, NULL)};
    host->start_listening(host);
    return level;
}

static void finish(void *self)
{
    struct futex_level *level = self;

    pt_futex_tracer_destroy(level->tracer);
    pt_blame_estimate_destroy(level->locks);
    g_hash_table_unref(level->non_locks);
    g_free(level);
}

static void thread_start(void *self, struct pt_agent_thread *handle, uint64_t time)
{
    struct futex_level *level = self;
    struct futex_thread *thread = g_new0(struct futex_thread, 1);

    thread->blame = pt_blame_estimate_add_thread(level->locks, handle);
    thread->switched_at = advance(level, time);
    *pt_pthread_thread_slot(handle) = thread;
    if (!pt_futex_tracer_follow(level->tracer, handle->tid))
        level->host->note(level->host, true,
                          "there are too many threads to follow the locks of them all",
                          "profile fewer processes at a time");
}

static void thread_end(void *self, struct pt_agent_thread *handle)
{
    struct futex_level *level = self;
    struct futex_thread *thread = pt_pthread_level_thread(handle);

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

static void begin_block(struct futex_level *level, struct pt_agent_thread *handle, uint64_t since)
{
    struct futex_thread *thread = pt_pthread_level_thread(handle);
    const struct pt_futex_reason *reason = &thread->site.reason;
    struct pt_wait wait = {.reason = reason->wait,
                           .context = thread->blocked_in ?: thread->site.context};

    thread->blocked_in = 0;
    pt_blame_estimate_run(thread->blame, level->time);
    pt_blame_estimate_block(thread->blame, wait.context, since);
    if (wait.reason != PT_WAIT_UNKNOWN || wait.context)
        pt_pthread_begin_wait(level->agent, handle, &wait, level->time);
    if (wait.reason != PT_WAIT_LOCK)
        return;

    struct pt_lock_wait for_lock = {
        .address = pt_futex_lock_address(reason->layout, thread->call.address),
        .shared = !(thread->call.operation & FUTEX_PRIVATE_FLAG),
        .holder = reason->layout == PT_FUTEX_MUTEX ? thread->holder : 0,
    };
    pt_blame_estimate_wait(thread->blame, &for_lock, level->time);
}

static void thread_event(void *self, struct pt_agent_thread *handle,
                         enum pt_agent_thread_event event, uint64_t time)
{
    struct futex_level *level = self;
    struct futex_thread *thread = pt_pthread_level_thread(handle);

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

static struct block_site examine_stack(struct futex_level *level, struct futex_thread *thread,
                                       const struct pt_futex_block *block,
                                       pt_agent_context_id context)
{
    struct pt_agent_host *host = level->host;
    struct pt_agent_native_frame frames[PT_FUTEX_REASON_FRAMES];
    uint32_t count = 0;

    while (block->call.address && count < G_N_ELEMENTS(frames) &&
           host->message_frame(host, count, &frames[count]))
        count++;

    struct pt_futex_reason reason = pt_futex_reason_of(&block->call, frames, count);
    if (reason.wait == PT_WAIT_FUTEX) {
        g_hash_table_add(level->non_locks, GSIZE_TO_POINTER(context));
        thread->non_lock = block->call.address ^ block->place;
    } else if (reason.guessed &&
               (thread->non_lock == (block->call.address ^ block->place) ||
                g_hash_table_contains(level->non_locks, GSIZE_TO_POINTER(context)))) {
        reason = (struct pt_futex_reason){.wait = PT_WAIT_FUTEX};
    }
    return (struct block_site){block->place, context, reason, .fingerprint = block->fingerprint};
}

/* For a block whose callers are new, at a time when no more stacks can be afforded. Another's from
 * the same place tells why it blocks, but not for whom. */
static struct block_site stackless_site(const struct futex_thread *thread,
                                        const struct pt_futex_block *block)
{
    for (int i = 0; i < PT_FUTEX_SITES; i++) {
        if (thread->sites[i].context && thread->sites[i].place == block->place)
            return (struct block_site){.reason = thread->sites[i].reason};
    }
    return (struct block_site){.reason = pt_futex_reason_of(&block->call, NULL, 0)};
}

static void take_block(struct futex_level *level, struct futex_thread *thread,
                       const struct pt_futex_block *block)
{
    pt_agent_context_id context = level->host->message_context(level->host);
    struct block_site *site = &thread->sites[block->fingerprint % PT_FUTEX_SITES];
    bool known = site->fingerprint == block->fingerprint && block->stack != PT_FUTEX_NO_STACK;

    if (known && block->stack == PT_FUTEX_NEW_INNER_FRAMES)
        site->inner_frames = context;
    if (context && block->stack != PT_FUTEX_NEW_INNER_FRAMES)
        thread->site = examine_stack(level, thread, block, context);
    else if (known && block->stack == PT_FUTEX_SAME_STACK)
        thread->site = *site;
    else if (known)
        thread->site = (struct block_site){.context = site->inner_frames, .reason = site->reason};
    else
        thread->site = stackless_site(thread, block);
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
    struct futex_thread *thread = pt_pthread_level_thread(handle);
    const struct pt_futex_header *header = posted->bytes;

    if (!thread || thread->exited_at)
        return;
    advance(level, posted->time);
    switch (header->kind) {
    case PT_FUTEX_BLOCK:
        thread->ran_at = level->time;
        take_block(level, thread, posted->bytes);
        break;
    case PT_FUTEX_FOUND:
        if (thread->ran_at < header->time) {
            take_block(level, thread, posted->bytes);
            begin_block(level, handle, MAX(thread->switched_at, level->watched_since));
        }
        break;
    case PT_FUTEX_PREEMPT:
        thread->preempted_in = level->host->message_context(level->host);
        break;
    case PT_FUTEX_WAKE:
        pt_blame_estimate_wake(thread->blame, header->other_tid, level->time);
        break;
    default:
        pt_blame_estimate_give_up(thread->blame, level->time);
    }
}

static void sample(void *self, struct pt_agent_thread *handle, struct pt_agent_sample *taken)
{
    struct futex_level *level = self;
    struct futex_thread *thread = pt_pthread_level_thread(handle);

    level->watched_since = level->watched_since ?: advance(level, taken->time);
    if (thread && taken->of_first_event && taken->run_time)
        pt_blame_estimate_sample(thread->blame, taken);
}

static void process_exec(void *self, struct pt_agent_process *process, uint64_t time)
{
    struct futex_level *level = self;

    pt_blame_estimate_interrupt(level->locks, process, advance(level, time));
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
    pt_futex_tracer_set_contended(level->tracer, pt_blame_estimate_has_contention(level->locks));
}

static uint64_t listen_to_kernel(void *self, struct pt_agent_outbox *outbox)
{
    return pt_futex_tracer_listen(((struct futex_level *)self)->tracer, outbox);
}

const struct pt_pthread_level pt_futex_level = {
    .number = 2,
    .summary = "locks, with blame estimated",
    .start = start,
    .hooks =
        {
            .finish = finish,
            .process_exec = process_exec,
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
