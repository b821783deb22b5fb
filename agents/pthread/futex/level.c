/* Joins the BPF program's records, which say where threads block, to the sampler's, which say when
 * and for how long. */
#include "agents/pthread/futex/level.h"

#include <linux/futex.h>
#include <unistd.h>

#include "agents/lib/locks/blame_estimate.h"
#include "agents/pthread/futex/tracer.h"
#include "agents/pthread/futex/wait_reason.h"
#include "src/base/clock.h"
#include "src/bpf/support.h"

/* By then all that a thread was due when it exited has been emitted. */
#define SETTLED_AFTER (1800 * PT_MILLISECOND)

struct level {
    struct pt_pthread *core;
    struct pt_agent_host *host;
    struct pt_futex_tracer *tracer;
    struct pt_blame_estimate *locks;
    GHashTable *counters; /* contexts whose futex has shown that it is no lock */
    uint64_t time;
    uint64_t watched_since; /* the start of the profile, or the latest loss */
    uint64_t wound_up_at;
};

/* Our copy of one of the kernel's. */
struct site {
    uint32_t place;
    pt_agent_context_id context; /* what all of its stacks have in common */
    struct pt_futex_reason reason;
    uint64_t fingerprint;
};

struct thread {
    struct pt_estimated_thread *party;
    uint64_t switched_at; /* at first, when we heard of it */
    uint64_t ran_at;      /* the latest sign that it was not blocked, or 0 */
    uint64_t exited_at;
    uint64_t counter;                 /* the latest futex that was no lock, mixed with its place */
    pt_agent_context_id preempted_in; /* for the switch that is about to be told */
    pt_agent_context_id blocked_in;   /* likewise, if its stack was taken */

    /* Where it blocks, until it is said to block elsewhere. */
    struct site site;
    struct pt_futex_call call;
    uint32_t holder;
    struct site sites[PT_FUTEX_SITES];
};

static struct thread *thread_of(const struct pt_agent_thread *shown)
{
    return shown->tid ? *pt_pthread_thread_slot(shown) : NULL;
}

/* A record that was written late must not turn time back. */
static uint64_t advance(struct level *level, uint64_t time)
{
    return level->time = MAX(level->time, time);
}

static void *start(struct pt_pthread *core, struct pt_agent_host *host)
{
    /* It sees no context switches. */
    if (g_str_equal(host->fact(host, "engine"), "signal"))
        return NULL;

    struct pt_futex_tracer *tracer = NULL;
    g_autoptr(pt_error) error =
        pt_bpf_probe() ?: pt_futex_tracer_create(host->launching, !host->only_named, &tracer);

    if (error) {
        g_autofree char *text =
            g_strdup_printf("no stacks at blocking, and no lock holders: %s", error->cause);

        /* Everybody else is told to try as root. */
        if (geteuid() == 0)
            host->note(host, false, text, error->remedy);
        return NULL;
    }

    struct level *level = g_new(struct level, 1);
    *level = (struct level){core, host, tracer, pt_blame_estimate_create(host),
                            .counters = g_hash_table_new(NULL, NULL)};
    host->follow_switches(host);
    host->start_listening(host);
    return level;
}

static void finish(void *self)
{
    struct level *level = self;

    pt_futex_tracer_destroy(level->tracer);
    pt_blame_estimate_destroy(level->locks);
    g_hash_table_unref(level->counters);
    g_free(level);
}

static void thread_start(void *self, struct pt_agent_thread *shown, uint64_t time)
{
    struct level *level = self;
    struct thread *thread = g_new0(struct thread, 1);

    thread->party = pt_blame_estimate_join(level->locks, shown);
    thread->switched_at = advance(level, time);
    *pt_pthread_thread_slot(shown) = thread;
    if (!pt_futex_tracer_follow(level->tracer, shown->tid))
        level->host->note(level->host, true,
                          "there are too many threads to follow the locks of them all",
                          "profile fewer processes at a time");
}

static void thread_end(void *self, struct pt_agent_thread *shown)
{
    struct level *level = self;
    struct thread *thread = thread_of(shown);

    /* This is how the end of the run shows, and it is the last moment with every thread known. */
    if (level->wound_up_at != level->time &&
        (!thread->exited_at || level->time - thread->exited_at < SETTLED_AFTER)) {
        pt_blame_estimate_settle(level->locks, level->time, true);
        level->wound_up_at = level->time;
    }
    if (!thread->exited_at)
        pt_futex_tracer_forget(level->tracer, shown->tid);
    pt_blame_estimate_leave(level->locks, thread->party);
    g_free(thread);
}

static void begin_block(struct level *level, struct pt_agent_thread *shown, uint64_t since)
{
    struct thread *thread = thread_of(shown);
    const struct pt_futex_reason *reason = &thread->site.reason;
    struct pt_wait wait = {.reason = reason->wait,
                           .context = thread->blocked_in ?: thread->site.context};

    thread->blocked_in = 0;
    pt_blame_estimate_run(level->locks, thread->party, level->time);
    pt_blame_estimate_block(thread->party, wait.context, since);
    if (wait.reason != PT_WAIT_UNKNOWN || wait.context)
        pt_pthread_begin_wait(level->core, shown, &wait, level->time);
    if (wait.reason != PT_WAIT_LOCK)
        return;

    struct pt_lock_wait for_lock = {
        .address = pt_futex_lock_address(reason->layout, thread->call.address),
        .shared = !(thread->call.operation & FUTEX_PRIVATE_FLAG),
        .holder = reason->layout == PT_FUTEX_MUTEX ? thread->holder : 0,
        .context = wait.context,
        .since = since,
    };
    pt_blame_estimate_wait(level->locks, thread->party, &for_lock, level->time);
}

static void thread_event(void *self, struct pt_agent_thread *shown,
                         enum pt_agent_thread_event event, uint64_t time)
{
    struct level *level = self;
    struct thread *thread = thread_of(shown);

    if (!thread)
        return;
    thread->switched_at = thread->ran_at = advance(level, time);
    if (event == PT_AGENT_BLOCKED)
        begin_block(level, shown, level->time);
    else
        pt_blame_estimate_run(level->locks, thread->party, level->time);
    if (event == PT_AGENT_PREEMPTED && thread->preempted_in)
        pt_blame_estimate_block(thread->party, thread->preempted_in, level->time);
    thread->preempted_in = 0;
    if (event == PT_AGENT_EXITED) {
        thread->exited_at = level->time;
        pt_futex_tracer_forget(level->tracer, shown->tid);
    }
}

static struct site examine_stack(struct level *level, struct thread *thread,
                                 const struct pt_futex_block *block, pt_agent_context_id context)
{
    struct pt_agent_host *host = level->host;
    struct pt_agent_native_frame frames[PT_FUTEX_TELLING_FRAMES];
    uint32_t count = 0;

    while (block->call.address && count < G_N_ELEMENTS(frames) &&
           host->message_frame(host, count, &frames[count]))
        count++;

    struct pt_futex_reason reason = pt_futex_reason_of(&block->call, frames, count);
    if (reason.wait == PT_WAIT_FUTEX) {
        g_hash_table_add(level->counters, GSIZE_TO_POINTER(context));
        thread->counter = block->call.address ^ block->place;
    } else if (reason.guessed &&
               (thread->counter == (block->call.address ^ block->place) ||
                g_hash_table_contains(level->counters, GSIZE_TO_POINTER(context)))) {
        reason = (struct pt_futex_reason){.wait = PT_WAIT_FUTEX};
    }
    return (struct site){block->place, context, reason, block->fingerprint};
}

/* For a block whose callers are new, at a time when no more stacks can be afforded. Another's from
 * the same place tells why it blocks, but not for whom. */
static struct site stackless_site(const struct thread *thread, const struct pt_futex_block *block)
{
    for (int i = 0; i < PT_FUTEX_SITES; i++) {
        if (thread->sites[i].context && thread->sites[i].place == block->place)
            return (struct site){.reason = thread->sites[i].reason};
    }
    return (struct site){.reason = pt_futex_reason_of(&block->call, NULL, 0)};
}

static void take_block(struct level *level, struct thread *thread,
                       const struct pt_futex_block *block)
{
    pt_agent_context_id context = level->host->message_context(level->host);
    struct site *site = block->site < PT_FUTEX_SITES ? &thread->sites[block->site] : NULL;
    bool known = site && site->fingerprint == block->fingerprint;

    if (context)
        thread->site = examine_stack(level, thread, block, context);
    else
        thread->site = known ? *site : stackless_site(thread, block);
    if (context && known)
        thread->site.context = level->host->either_context(level->host, site->context, context);
    if (context && site)
        *site = thread->site;
    thread->blocked_in = context;
    thread->call = block->call;
    thread->holder = block->header.other_tid;
}

static void message(void *self, struct pt_agent_thread *shown,
                    const struct pt_agent_message *posted)
{
    struct level *level = self;
    struct thread *thread = thread_of(shown);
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
            begin_block(level, shown, MAX(thread->switched_at, level->watched_since));
        }
        break;
    case PT_FUTEX_PREEMPT:
        thread->preempted_in = level->host->message_context(level->host);
        break;
    case PT_FUTEX_WAKE:
        pt_blame_estimate_wake(level->locks, thread->party, header->other_tid, level->time);
        break;
    default:
        pt_blame_estimate_give_up(level->locks, thread->party, level->time);
    }
}

static void sample(void *self, struct pt_agent_thread *shown, struct pt_agent_sample *taken)
{
    struct level *level = self;
    struct thread *thread = thread_of(shown);

    level->watched_since = level->watched_since ?: advance(level, taken->time);
    if (thread && taken->of_first_event && taken->run_time)
        pt_blame_estimate_sample(level->locks, thread->party, taken);
}

static void process_exec(void *self, struct pt_agent_process *process, uint64_t time)
{
    struct level *level = self;

    pt_blame_estimate_interrupt(level->locks, process, advance(level, time));
}

/* The end of any wait may have been lost, so those that do go on are found anew. */
static void lost(void *self, uint64_t time)
{
    struct level *level = self;

    level->watched_since = advance(level, time);
    pt_blame_estimate_interrupt(level->locks, NULL, level->time);
    pt_futex_tracer_repeat(level->tracer);
}

static void after_batch(void *self, uint64_t time)
{
    struct level *level = self;

    pt_blame_estimate_settle(level->locks, advance(level, time), false);
    level->watched_since = level->watched_since ?: level->time;
    pt_futex_tracer_set_contended(level->tracer, pt_blame_estimate_are_contended(level->locks));
}

static uint64_t listen_to_kernel(void *self, struct pt_agent_outbox *outbox)
{
    return pt_futex_tracer_listen(((struct level *)self)->tracer, outbox);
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
