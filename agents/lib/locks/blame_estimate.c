/*
 * A lock that has sleepers is in one of two phases. It is held from the moment that a thread blocks
 * on it, or that a woken one runs again, until the next wake: whoever has it then must wake
 * somebody to let it go, so the waker was the holder throughout. From that wake it is in transit,
 * and other threads may take and release it unseen.
 *
 * A wake is not seen if it goes to a thread that is falling asleep or timing out. So a lock whose
 * holder is known is also in transit until such a thread runs, and no waker answers for the time
 * that it waited itself.
 */
#include "agents/lib/locks/blame_estimate.h"

#include "agents/lib/locks/blame_weights.h"
#include "agents/lib/locks/metrics.h"
#include "src/base/clock.h"

#define SETTLING_INTERVAL (250 * PT_MILLISECOND)
#define LONG_HOLD (100 * PT_MILLISECOND)
#define HOLDER_PATIENCE PT_SECOND /* before blame goes to an unknown holder */
#define KEEP_QUIET_LOCK PT_SECOND

struct lock {
    uint64_t address;
    uint32_t pid; /* 0 if it is shared */
    pt_agent_datum_id datum;
    struct pt_blame_weights *ledger;
    GQueue waiters;    /* of parties, until they run again */
    uint32_t sleepers; /* those of them that have not been woken */
    uint32_t quitters; /* those that are giving up */
    uint32_t last_waiter;
    uint64_t changed_at;
    uint64_t unblamed_since;

    uint64_t held_since; /* 0 in transit */
    uint64_t waited;     /* during this hold */
    uint32_t holder;     /* as far as is known before the wake; or 0 */
};

struct pt_estimated_thread {
    struct pt_agent_thread *thread;
    struct pt_holder_history history;
    uint64_t blocked_since; /* or 0 */
    pt_agent_context_id context;

    struct lock *lock; /* that it waits for, or NULL */
    GList link;
    uint64_t booked_until;
    uint64_t left_address; /* these two are of its latest wait for a lock */
    uint64_t left_at;
    enum {
        ASLEEP,
        WOKEN,
        GIVING_UP
    } progress;
};

struct pt_blame_estimate {
    struct pt_agent_host *host;
    pt_agent_metric_id wait_metric;
    pt_agent_metric_id blame_metric;
    GHashTable *locks;
    GHashTable *parties; /* by tid */
    struct pt_lock_names *names;
    uint32_t waiter_count;
    uint64_t period; /* of CPU samples; 0 before the first */
    uint64_t settled_at;
    uint64_t oldest_hold; /* no hold that is going on began before this */
    GArray *spans;        /* these two are scratch space */
    GArray *entries;
};

static guint hash_lock(const void *key)
{
    const struct lock *lock = key;

    return (guint)(lock->address >> 2) ^ lock->pid;
}

static gboolean same_lock(const void *left, const void *right)
{
    const struct lock *a = left;
    const struct lock *b = right;

    return a->address == b->address && a->pid == b->pid;
}

static void destroy_lock(void *lock)
{
    pt_blame_weights_destroy(((struct lock *)lock)->ledger);
    g_free(lock);
}

struct pt_blame_estimate *pt_blame_estimate_create(struct pt_agent_host *host)
{
    struct pt_blame_estimate *locks = g_new0(struct pt_blame_estimate, 1);

    locks->host = host;
    locks->wait_metric = host->add_metric(host, "lock-wait", PT_AGENT_NANOSECONDS);
    locks->blame_metric = host->add_metric(host, "lock-blame", PT_AGENT_NANOSECONDS);
    locks->locks = g_hash_table_new_full(hash_lock, same_lock, destroy_lock, NULL);
    locks->parties = g_hash_table_new(NULL, NULL);
    locks->names = pt_lock_names_create(host);
    locks->spans = g_array_new(false, false, sizeof(struct pt_stack_span));
    locks->entries = g_array_new(false, false, sizeof(struct pt_lock_charge));
    return locks;
}

void pt_blame_estimate_destroy(struct pt_blame_estimate *locks)
{
    g_hash_table_unref(locks->locks);
    g_hash_table_unref(locks->parties);
    pt_lock_names_destroy(locks->names);
    g_array_unref(locks->spans);
    g_array_unref(locks->entries);
    g_free(locks);
}

static struct pt_estimated_thread *find_party(struct pt_blame_estimate *locks, uint32_t tid)
{
    return g_hash_table_lookup(locks->parties, GUINT_TO_POINTER(tid));
}

static struct lock *lock_of(struct pt_blame_estimate *locks, const struct pt_agent_process *process,
                            const struct pt_lock_wait *wait)
{
    struct lock key = {.address = wait->address, .pid = wait->shared ? 0 : process->pid};
    struct lock *lock = g_hash_table_lookup(locks->locks, &key);

    if (!lock) {
        lock = g_memdup2(&key, sizeof(key));
        lock->datum = pt_lock_names_intern(locks->names, process, wait->address, "lock");
        lock->ledger = pt_blame_weights_create();
        g_hash_table_add(locks->locks, lock);
    }
    return lock;
}

static void advance(struct lock *lock, uint64_t time)
{
    if (lock->held_since)
        lock->waited += lock->waiters.length * (time - lock->changed_at);
    lock->changed_at = time;
}

/* Charges the hold so far to @holder, which is 0 if it is unknown. */
static void end_hold(struct pt_blame_estimate *locks, struct lock *lock, uint32_t holder)
{
    struct pt_estimated_thread *party = find_party(locks, holder);
    uint64_t now = lock->changed_at;

    g_array_set_size(locks->spans, 0);
    if (party)
        pt_holder_history_since(&party->history, lock->held_since, locks->spans);
    if (party && party->blocked_since) {
        uint64_t since = MAX(party->blocked_since, lock->held_since);
        struct pt_stack_span asleep = {since, now, (double)(now - since), party->context};

        g_array_append_val(locks->spans, asleep);
    }
    pt_blame_weights_add_hold(lock->ledger, party ? holder : 0, locks->spans,
                              now - lock->held_since, lock->waited, locks->period);
    lock->held_since = 0;
    lock->waited = 0;
}

static void book_wait(struct pt_estimated_thread *party, uint64_t time)
{
    pt_blame_weights_add_wait(party->lock->ledger, party->thread->tid, party->context,
                              time - party->booked_until);
    party->booked_until = time;
}

void pt_blame_estimate_block(struct pt_estimated_thread *party, pt_agent_context_id context,
                             uint64_t since)
{
    party->blocked_since = since;
    party->context = context;
}

void pt_blame_estimate_wait(struct pt_blame_estimate *locks, struct pt_estimated_thread *party,
                            const struct pt_lock_wait *wait, uint64_t time)
{
    struct lock *lock = lock_of(locks, party->thread->process, wait);
    const struct pt_estimated_thread *holder = find_party(locks, wait->holder);

    advance(lock, time);
    g_queue_push_tail_link(&lock->waiters, &party->link);
    locks->waiter_count++;
    lock->sleepers++;
    lock->last_waiter = party->thread->tid;
    lock->waited += time - wait->since;
    /* A process in a PID namespace of its own names threads by ids that are not ours. */
    if (holder && holder->thread->process == party->thread->process)
        lock->holder = wait->holder;
    else if (lock->holder == party->thread->tid || lock->sleepers == 1)
        lock->holder = 0;
    if (!lock->held_since && !(lock->quitters && lock->holder))
        lock->held_since = time;

    party->lock = lock;
    party->booked_until = wait->since;
    party->progress = ASLEEP;
}

static bool has_waited_during_hold(const struct pt_estimated_thread *party, const struct lock *lock)
{
    return party && party->left_address == lock->address && party->left_at > lock->held_since;
}

void pt_blame_estimate_wake(struct pt_blame_estimate *locks, struct pt_estimated_thread *party,
                            uint32_t waker, uint64_t time)
{
    struct lock *lock = party->lock;

    if (!lock || party->progress != ASLEEP)
        return;
    advance(lock, time);
    if (lock->held_since)
        end_hold(locks, lock, has_waited_during_hold(find_party(locks, waker), lock) ? 0 : waker);
    lock->holder = 0;
    lock->sleepers--;
    party->progress = WOKEN;
}

void pt_blame_estimate_give_up(struct pt_blame_estimate *locks, struct pt_estimated_thread *party,
                               uint64_t time)
{
    struct lock *lock = party->lock;

    if (!lock || party->progress != ASLEEP)
        return;
    advance(lock, time);
    lock->quitters++;
    if ((--lock->sleepers == 0 || lock->holder) && lock->held_since)
        end_hold(locks, lock, lock->holder);
    party->progress = GIVING_UP;
}

static void end_wait(struct pt_blame_estimate *locks, struct pt_estimated_thread *party,
                     uint64_t time)
{
    struct lock *lock = party->lock;
    bool missed_wake = party->progress == ASLEEP;

    advance(lock, time);
    /* A wake that comes as a thread is falling asleep is missed, and then there was no hold. */
    if (missed_wake && lock->sleepers == 1 && time - lock->held_since < LONG_HOLD)
        lock->waited = 0;
    pt_blame_estimate_give_up(locks, party, time);
    book_wait(party, time);
    g_queue_unlink(&lock->waiters, &party->link);
    locks->waiter_count--;
    party->lock = NULL;
    party->left_address = lock->address;
    party->left_at = time;
    lock->quitters -= party->progress == GIVING_UP;
    if (missed_wake && lock->held_since) {
        end_hold(locks, lock, lock->holder);
        lock->held_since = time;
    }
    if (!lock->sleepers || lock->held_since)
        return;
    if (party->progress == WOKEN)
        lock->holder = party->thread->tid;
    if (lock->holder && !lock->quitters)
        lock->held_since = time;
}

static void remember(const struct pt_blame_estimate *locks, struct pt_estimated_thread *party,
                     const struct pt_stack_span *span)
{
    if (!locks->waiter_count)
        return;
    pt_holder_history_trim(&party->history, locks->oldest_hold);
    pt_holder_history_add(&party->history, span);
}

void pt_blame_estimate_run(struct pt_blame_estimate *locks, struct pt_estimated_thread *party,
                           uint64_t time)
{
    uint64_t since = party->blocked_since;

    if (party->lock)
        end_wait(locks, party, time);
    if (since)
        remember(locks, party,
                 &(struct pt_stack_span){since, time, (double)(time - since), party->context});
    party->blocked_since = 0;
}

void pt_blame_estimate_sample(struct pt_blame_estimate *locks, struct pt_estimated_thread *party,
                              const struct pt_agent_sample *sample)
{
    locks->period = sample->run_time;
    remember(locks, party,
             &(struct pt_stack_span){sample->time, sample->time, (double)sample->run_time,
                                     sample->context});
}

void pt_blame_estimate_interrupt(struct pt_blame_estimate *locks,
                                 const struct pt_agent_process *process, uint64_t time)
{
    GHashTableIter all;
    struct pt_estimated_thread *party;

    g_hash_table_iter_init(&all, locks->parties);
    while (locks->waiter_count && g_hash_table_iter_next(&all, NULL, (void **)&party)) {
        if (party->lock && (!process || party->thread->process == process))
            end_wait(locks, party, time);
    }
}

struct pt_estimated_thread *pt_blame_estimate_join(struct pt_blame_estimate *locks,
                                                   struct pt_agent_thread *thread)
{
    struct pt_estimated_thread *party = g_new0(struct pt_estimated_thread, 1);

    party->thread = thread;
    party->link.data = party;
    g_hash_table_insert(locks->parties, GUINT_TO_POINTER(thread->tid), party);
    return party;
}

void pt_blame_estimate_leave(struct pt_blame_estimate *locks, struct pt_estimated_thread *party)
{
    if (party->lock)
        end_wait(locks, party, party->lock->changed_at);
    g_hash_table_remove(locks->parties, GUINT_TO_POINTER(party->thread->tid));
    pt_holder_history_clear(&party->history);
    g_free(party);
}

bool pt_blame_estimate_are_contended(const struct pt_blame_estimate *locks)
{
    return g_hash_table_size(locks->locks) > 0;
}

static void emit(struct pt_blame_estimate *locks, const struct lock *lock,
                 const struct pt_lock_charge *entry, uint64_t time)
{
    static const struct pt_agent_frame unknown = {.name = "[unknown holder]"};
    struct pt_agent_host *host = locks->host;
    const struct pt_estimated_thread *party = find_party(locks, entry->tid);
    const struct pt_estimated_thread *waiter = party ?: find_party(locks, lock->last_waiter);
    struct pt_agent_value value = {
        .metric = entry->blame ? locks->blame_metric : locks->wait_metric,
        .context = entry->tid ? entry->context
                              : host->extend_context(host, 0, host->intern_frame(host, &unknown)),
        .datum = lock->datum,
        .time = time,
        .length = MIN(time - locks->settled_at, 2 * SETTLING_INTERVAL),
        .value = entry->amount,
    };

    if (waiter)
        host->emit(host,
                   party ? party->thread : host->find_thread(host, waiter->thread->process, 0),
                   &value);
}

/* Returns whether the lock can be forgotten. */
static bool settle_lock(struct pt_blame_estimate *locks, struct lock *lock, uint64_t time,
                        bool last)
{
    if (lock->waiters.length)
        advance(lock, time);
    for (GList *link = lock->waiters.head; link; link = link->next)
        book_wait(link->data, time);

    /* A hold that is never let go, as in a deadlock, must not wait for its wake. */
    uint64_t held_for = lock->held_since ? time - lock->held_since : 0;
    if (held_for > LONG_HOLD && (lock->holder || last)) {
        end_hold(locks, lock, lock->holder);
        lock->held_since = time;
    }

    bool impatient = last || time - (lock->unblamed_since ?: time) > HOLDER_PATIENCE;
    g_array_set_size(locks->entries, 0);
    bool holds_back =
        pt_blame_weights_settle(lock->ledger, last ? 0 : lock->waited, impatient, locks->entries);
    lock->unblamed_since = holds_back ? lock->unblamed_since ?: time : 0;
    for (uint32_t i = 0; i < locks->entries->len; i++)
        emit(locks, lock, &g_array_index(locks->entries, struct pt_lock_charge, i), time);
    return !holds_back && time - lock->changed_at > KEEP_QUIET_LOCK;
}

void pt_blame_estimate_settle(struct pt_blame_estimate *locks, uint64_t time, bool last)
{
    GHashTableIter all;
    struct lock *lock;

    if (!last && time - locks->settled_at < SETTLING_INTERVAL)
        return;
    locks->oldest_hold = time;
    g_hash_table_iter_init(&all, locks->locks);
    while (g_hash_table_iter_next(&all, (void **)&lock, NULL)) {
        if (settle_lock(locks, lock, time, last))
            g_hash_table_iter_remove(&all);
        else if (lock->held_since)
            locks->oldest_hold = MIN(locks->oldest_hold, lock->held_since);
    }
    locks->settled_at = time;
}
