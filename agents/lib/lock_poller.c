#include "agents/lib/lock_poller.h"

#include <pthread.h>

#include "agents/lib/own_tids.h"
#include "agents/lib/poll_pace.h"
#include "src/base/clock.h"

#define SHORTEST_PAUSE (20 * PT_MILLISECOND) /* on average */
#define LONGEST_LENGTH PT_SECOND             /* of one poll, as when prof-top was stopped */
#define HOLDER_LIFETIME (4 * PT_SECOND)
/* A sample this long after a poll still tells where a holder was, which may lack a CPU. */
#define LATEST_SAMPLE (200 * PT_MILLISECOND)
#define MOST_LOCKS 4096

enum report_kind {
    HELD_LOCK,
    FREE_LOCK,
    WAITER,
    UNSEEN,
};

/* A message. The party's own bytes follow. */
struct lock_report {
    uint32_t tag;
    uint32_t kind;
    uint32_t tid;
    uint32_t flags;
    uint64_t address;
    uint64_t length;
    uint64_t key; /* of a waiter that is on no thread */
    char name[200];
    char place[32];
};

struct lock_holder {
    uint32_t tid;
    pt_agent_context_id context;
    uint64_t time;
};

struct known_lock {
    pt_agent_datum_id name;
    bool is_free;
    struct lock_holder present; /* as of the latest poll that saw the lock */
    struct lock_holder running; /* the latest that a poll found running, at its latest sample */
    struct lock_holder latest;  /* that had a context */
};

struct polled_process {
    struct pt_lock_poll poll; /* first, so that it leads here */
    const struct pt_polled_runtime *runtime;
    void *state;

    /* The polling thread's. */
    uint64_t previous_poll;
    struct pt_own_tids tids;
    GHashTable *posted;                     /* the addresses of this poll's locks */
    GHashTable *waiters, *previous_waiters; /* the tids of this poll's, and of the one before */
    GByteArray *message;

    /* The host's thread's. */
    struct pt_agent_process *process;
    GHashTable *locks; /* of struct known_lock, by address */
    uint64_t reported_at;
    GHashTable *running_holders; /* tid to the address of its lock */
};

struct pt_lock_poller {
    struct pt_agent_host *host;
    pthread_mutex_t lock; /* is held while processes are polled, added or removed */
    GHashTable *processes;
    struct pt_poll_pace pace;
};

static void destroy_process(void *data)
{
    struct polled_process *polled = data;

    polled->runtime->destroy(polled->state);
    pt_own_tids_clear(&polled->tids);
    g_hash_table_unref(polled->posted);
    g_hash_table_unref(polled->waiters);
    g_hash_table_unref(polled->previous_waiters);
    g_byte_array_unref(polled->message);
    g_hash_table_unref(polled->locks);
    g_hash_table_unref(polled->running_holders);
    g_free(polled);
}

struct pt_lock_poller *pt_lock_poller_create(struct pt_agent_host *host)
{
    struct pt_lock_poller *poller = g_new0(struct pt_lock_poller, 1);

    poller->host = host;
    poller->pace.shortest_pause = SHORTEST_PAUSE;
    pthread_mutex_init(&poller->lock, NULL);
    poller->processes = g_hash_table_new_full(NULL, NULL, NULL, destroy_process);
    return poller;
}

void pt_lock_poller_destroy(struct pt_lock_poller *poller)
{
    g_hash_table_unref(poller->processes);
    pthread_mutex_destroy(&poller->lock);
    g_free(poller);
}

void pt_lock_poller_add(struct pt_lock_poller *poller, struct pt_agent_process *process,
                        const struct pt_polled_runtime *runtime, void *state)
{
    struct polled_process *polled = g_new(struct polled_process, 1);

    *polled = (struct polled_process){
        .poll = {.pid = process->pid, .memory = pt_memory_of_process(process->pid)},
        .runtime = runtime,
        .state = state,
        .previous_poll = pt_now(),
        .tids.pid = process->pid,
        .posted = g_hash_table_new(NULL, NULL),
        .waiters = g_hash_table_new(NULL, NULL),
        .previous_waiters = g_hash_table_new(NULL, NULL),
        .message = g_byte_array_new(),
        .process = process,
        .locks = g_hash_table_new_full(NULL, NULL, NULL, g_free),
        .running_holders = g_hash_table_new(NULL, NULL)};
    pthread_mutex_lock(&poller->lock);
    g_hash_table_insert(poller->processes, process, polled);
    pthread_mutex_unlock(&poller->lock);
    poller->host->follow_locks(poller->host, process, runtime->name, true);
    poller->host->start_listening(poller->host);
}

void pt_lock_poller_remove(struct pt_lock_poller *poller, const struct pt_agent_process *process)
{
    if (!g_hash_table_contains(poller->processes, process))
        return;
    pthread_mutex_lock(&poller->lock);
    g_hash_table_remove(poller->processes, process);
    pthread_mutex_unlock(&poller->lock);
}

/* --- On the polling thread --- */

static void poll_process(struct polled_process *polled, struct pt_agent_outbox *outbox)
{
    GHashTable *waiters = polled->waiters;

    polled->poll.outbox = outbox;
    polled->poll.time = pt_now();
    g_hash_table_remove_all(polled->posted);
    g_hash_table_remove_all(waiters);
    if (!polled->runtime->poll(polled->state, &polled->poll))
        return;
    polled->previous_poll = polled->poll.time;
    polled->waiters = polled->previous_waiters;
    polled->previous_waiters = waiters;
}

static void poll_all(struct pt_lock_poller *poller, struct pt_agent_outbox *outbox)
{
    GHashTableIter each;
    struct polled_process *polled;

    pthread_mutex_lock(&poller->lock);
    g_hash_table_iter_init(&each, poller->processes);
    while (g_hash_table_iter_next(&each, NULL, (void **)&polled))
        poll_process(polled, outbox);
    pthread_mutex_unlock(&poller->lock);
}

uint64_t pt_lock_poller_listen(struct pt_lock_poller *poller, struct pt_agent_outbox *outbox)
{
    if (pt_poll_pace_begin(&poller->pace)) {
        poll_all(poller, outbox);
        pt_poll_pace_end(&poller->pace);
    }
    return pt_now();
}

uint32_t pt_lock_poll_find_tid(struct pt_lock_poll *poll, uint32_t own_tid)
{
    return pt_own_tids_find(&((struct polled_process *)poll)->tids, own_tid, poll->time);
}

/* It goes to the process, because a message from a thread would add that to the profile. */
static void post(struct polled_process *polled, struct lock_report *report,
                 const struct pt_agent_message *party)
{
    struct pt_agent_message message = party ? *party : (struct pt_agent_message){0};

    report->tag = PT_LOCK_POLL_TAG;
    report->tid = message.tid;
    g_byte_array_set_size(polled->message, 0);
    g_byte_array_append(polled->message, (const guint8 *)report, sizeof(*report));
    g_byte_array_append(polled->message, message.bytes, message.size);
    message.time = polled->poll.time;
    message.pid = polled->poll.pid;
    message.tid = 0;
    message.bytes = polled->message->data;
    message.size = polled->message->len;
    polled->poll.outbox->post(polled->poll.outbox, &message);
}

bool pt_lock_poll_has_lock(const struct pt_lock_poll *poll, uint64_t address)
{
    return g_hash_table_contains(((const struct polled_process *)poll)->posted, (void *)address);
}

void pt_lock_poll_post_lock(struct pt_lock_poll *poll, const struct pt_polled_lock *lock,
                            const struct pt_agent_message *holder)
{
    struct polled_process *polled = (struct polled_process *)poll;
    struct lock_report report = {.kind = lock->is_free ? FREE_LOCK : HELD_LOCK,
                                 .address = lock->address};

    g_strlcpy(report.name, lock->name, sizeof(report.name));
    g_strlcpy(report.place, lock->place, sizeof(report.place));
    g_hash_table_add(polled->posted, (void *)lock->address);
    post(polled, &report, lock->is_free ? NULL : holder);
}

void pt_lock_poll_post_waiter(struct pt_lock_poll *poll, uint64_t address, uint32_t flags,
                              const struct pt_agent_message *waiter)
{
    struct polled_process *polled = (struct polled_process *)poll;
    struct lock_report report = {.kind = WAITER,
                                 .flags = flags,
                                 .address = address,
                                 .length = poll->time - polled->previous_poll};

    if (!waiter->tid)
        return;

    /* The host never hears that a wait has ended, and cannot always tell it from this one. */
    if (!g_hash_table_contains(polled->previous_waiters, GUINT_TO_POINTER(waiter->tid)))
        report.flags |= PT_AGENT_LOCK_MAY_END;
    g_hash_table_add(polled->waiters, GUINT_TO_POINTER(waiter->tid));
    post(polled, &report, waiter);
}

void pt_lock_poll_post_threadless_waiter(struct pt_lock_poll *poll, uint64_t address, uint64_t key,
                                         const struct pt_agent_message *waiter)
{
    struct polled_process *polled = (struct polled_process *)poll;
    struct lock_report report = {.kind = WAITER,
                                 .flags = PT_AGENT_LOCK_MAY_END,
                                 .address = address,
                                 .length = poll->time - polled->previous_poll,
                                 .key = key};

    post(polled, &report, waiter);
}

void pt_lock_poll_post_unseen(struct pt_lock_poll *poll, const char *what)
{
    struct lock_report report = {.kind = UNSEEN};

    g_strlcpy(report.name, what, sizeof(report.name));
    post((struct polled_process *)poll, &report, NULL);
}

/* --- On the host's thread --- */

static pt_agent_context_id context_of(const struct polled_process *polled,
                                      const struct pt_agent_message *message)
{
    return polled->runtime->context_of(polled->state,
                                       (const struct lock_report *)message->bytes + 1,
                                       message->size - sizeof(struct lock_report));
}

/* A new holder is left to its next sample. One that was found running just before has had a sample,
 * which is as near to the poll, and serves even if the run ends before the next. */
static void follow_running_holder(struct polled_process *polled, struct known_lock *lock,
                                  uint64_t address)
{
    if (lock->running.tid == lock->present.tid &&
        lock->present.time < lock->running.time + LATEST_SAMPLE)
        lock->present.context = lock->running.context;
    lock->running = lock->present;
    g_hash_table_insert(polled->running_holders, GUINT_TO_POINTER(lock->present.tid),
                        (void *)address);
}

static void take_lock(struct pt_agent_host *host, struct polled_process *polled,
                      const struct pt_agent_message *message)
{
    const struct lock_report *report = message->bytes;
    g_autofree char *name = g_utf8_make_valid(report->name, -1);

    if (message->time != polled->reported_at && g_hash_table_size(polled->locks) > MOST_LOCKS) {
        g_hash_table_remove_all(polled->locks);
        g_hash_table_remove_all(polled->running_holders);
    }
    polled->reported_at = message->time;

    struct known_lock *lock = g_hash_table_lookup(polled->locks, (void *)report->address);
    if (!lock) {
        lock = g_new0(struct known_lock, 1);
        g_hash_table_insert(polled->locks, (void *)report->address, lock);
    }
    lock->name = host->name_lock(host, name, report->place);
    lock->is_free = report->kind == FREE_LOCK;
    lock->present = (struct lock_holder){report->tid, context_of(polled, message), message->time};
    if (!lock->present.context && report->tid &&
        host->find_thread(host, polled->process, report->tid))
        follow_running_holder(polled, lock, report->address);
    if (lock->present.context)
        lock->latest = lock->present;
}

/* A holder that has ended, or is not profiled, is still blamed if its stack is known. */
static struct pt_agent_lock_party party_of(struct pt_agent_host *host,
                                           struct pt_agent_process *process,
                                           const struct lock_holder *holder)
{
    struct pt_agent_thread *thread =
        holder->tid ? host->find_thread(host, process, holder->tid) : NULL;

    if (!thread && holder->context)
        thread = host->find_thread(host, process, 0);
    return (struct pt_agent_lock_party){.thread = thread, .context = holder->context};
}

static void take_waiter(struct pt_agent_host *host, const struct polled_process *polled,
                        const struct pt_agent_message *message)
{
    const struct lock_report *report = message->bytes;
    const struct known_lock *lock = g_hash_table_lookup(polled->locks, (void *)report->address);
    struct pt_agent_thread *thread = host->find_thread(host, polled->process, report->tid);

    if (!thread || !lock || lock->present.time != message->time)
        return;

    struct pt_agent_lock_wait wait = {.time = message->time,
                                      .length = MIN(report->length, LONGEST_LENGTH),
                                      .lock = lock->name,
                                      .flags = report->flags | PT_AGENT_LOCK_POLLED,
                                      .waiter = {thread, report->key, context_of(polled, message)},
                                      .holder = party_of(host, polled->process, &lock->present)};
    if (lock->is_free && message->time < lock->latest.time + HOLDER_LIFETIME) {
        /* The previous holder may be the waiter itself. */
        wait.flags |= PT_AGENT_LOCK_MAY_END | PT_AGENT_LOCK_NOT_REENTRANT;
        wait.holder = party_of(host, polled->process, &lock->latest);
    }
    host->add_lock_wait(host, &wait);
}

bool pt_lock_poller_message(struct pt_lock_poller *poller, const struct pt_agent_process *process,
                            const struct pt_agent_message *message)
{
    const struct lock_report *report = message->bytes;

    if (message->size < sizeof(*report) || report->tag != PT_LOCK_POLL_TAG)
        return false;

    /* The agent's channel ends here too, and a target may write anything to that. */
    struct polled_process *polled = g_hash_table_lookup(poller->processes, process);
    if (!polled || !memchr(report->name, 0, sizeof(report->name)) ||
        !memchr(report->place, 0, sizeof(report->place)))
        return true;
    if (report->kind == WAITER)
        take_waiter(poller->host, polled, message);
    else if (report->kind == UNSEEN)
        poller->host->follow_locks(poller->host, process, report->name, false);
    else
        take_lock(poller->host, polled, message);
    return true;
}

void pt_lock_poller_sample(struct pt_lock_poller *poller, const struct pt_agent_thread *thread,
                           const struct pt_agent_sample *sample)
{
    const struct polled_process *polled = g_hash_table_lookup(poller->processes, thread->process);
    void *tid = GUINT_TO_POINTER(thread->tid);
    void *address;

    if (!polled || !g_hash_table_lookup_extended(polled->running_holders, tid, NULL, &address))
        return;

    struct known_lock *lock = g_hash_table_lookup(polled->locks, address);
    if (lock->running.tid != thread->tid || sample->time > lock->running.time + LATEST_SAMPLE) {
        g_hash_table_remove(polled->running_holders, tid);
        return;
    }
    if (!lock->running.context)
        lock->latest = (struct lock_holder){thread->tid, sample->context, sample->time};
    lock->running.context = sample->context;
}
