/*
 * Finds the holds of each lock from the blocks and wakes of its waiters.
 *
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

#define FLUSH_INTERVAL (250 * PT_MILLISECOND)
#define LONG_HOLD (100 * PT_MILLISECOND)
#define HOLDER_TIMEOUT PT_SECOND /* before blame goes to an unknown holder */
#define KEEP_QUIET_LOCK PT_SECOND

struct estimated_lock {
    uint64_t address;
    uint32_t pid; /* 0 if it is shared */
    pt_agent_datum_id datum;
    struct pt_blame_estimate *estimate;
    struct pt_blame_weights *weights;
    GQueue waiters;     /* until they run again */
    uint32_t sleepers;  /* those of them that have not been woken */
    uint32_t giving_up; /* those whose wait a timeout or a signal is ending */
    uint32_t last_waiter;
    uint64_t changed_at;
    uint64_t unblamed_since;

    uint64_t held_since; /* 0 in transit */
    uint64_t waited;     /* during this hold */
    uint32_t holder;     /* as far as is known before the wake; or 0 */
};

struct pt_estimated_thread {
    struct pt_blame_estimate *estimate;
    struct pt_agent_thread *handle;
    struct pt_holder_history history;
    uint64_t blocked_since; /* or 0 */
    pt_agent_context_id context;

    struct estimated_lock *lock; /* that it waits for, or NULL */
    GList link;
    uint64_t counted_until;
    uint64_t left_address; /* these two are of its latest wait for a lock */
    uint64_t left_at;
    enum {
        ASLEEP,
        WOKEN,
        GIVING_UP
    } progress;
};

struct pt_blame_estimate {
    struct pt_lock_metrics metrics;
    GHashTable *locks;
    GHashTable *threads; /* by tid */
    uint32_t waiter_count;
    uint64_t period; /* of CPU samples; 0 before the first */
    uint64_t flushed_at;
    uint64_t oldest_hold; /* no hold that is going on began before this */
    GArray *spans;        /* these two are scratch space */
    GArray *charges;
};

static guint hash_lock(const void *key)
{
    const struct estimated_lock *lock = key;

    return (guint)(lock->address >> 2) ^ lock->pid;
}

static gboolean same_lock(const void *left, const void *right)
{
    const struct estimated_lock *a = left;
    const struct estimated_lock *b = right;

    return a->address == b->address && a->pid == b->pid;
}

static void destroy_lock(void *lock)
{
    pt_blame_weights_destroy(((struct estimated_lock *)lock)->weights);
    g_free(lock);
}

struct pt_blame_estimate *pt_blame_estimate_create(struct pt_agent_host *host)
{
    struct pt_blame_estimate *estimate = g_new0(struct pt_blame_estimate, 1);

    pt_lock_metrics_init(&estimate->metrics, host);
    estimate->locks = g_hash_table_new_full(hash_lock, same_lock, destroy_lock, NULL);
    estimate->threads = g_hash_table_new(NULL, NULL);
    estimate->spans = g_array_new(false, false, sizeof(struct pt_stack_span));
    estimate->charges = g_array_new(false, false, sizeof(struct pt_lock_charge));
    return estimate;
}

void pt_blame_estimate_destroy(struct pt_blame_estimate *estimate)
{
    g_hash_table_unref(estimate->locks);
    g_hash_table_unref(estimate->threads);
    pt_lock_metrics_deinit(&estimate->metrics);
    g_array_unref(estimate->spans);
    g_array_unref(estimate->charges);
    g_free(estimate);
}

static struct pt_estimated_thread *find_thread(struct pt_blame_estimate *estimate, uint32_t tid)
{
    return g_hash_table_lookup(estimate->threads, GUINT_TO_POINTER(tid));
}

static struct estimated_lock *lock_of(const struct pt_estimated_thread *thread,
                                      const struct pt_lock_wait *wait)
{
    struct pt_blame_estimate *estimate = thread->estimate;
    const struct pt_agent_process *process = thread->handle->process;
    struct estimated_lock key = {.address = wait->address, .pid = wait->shared ? 0 : process->pid};
    struct estimated_lock *lock = g_hash_table_lookup(estimate->locks, &key);

    if (!lock) {
        lock = g_memdup2(&key, sizeof(key));
        lock->datum =
            wait->name ?: pt_lock_metrics_name(&estimate->metrics, process, wait->address, "lock");
        lock->estimate = estimate;
        lock->weights = pt_blame_weights_create();
        g_hash_table_add(estimate->locks, lock);
        pt_lock_metrics_mark_estimate(&estimate->metrics);
    }
    return lock;
}

static void advance(struct estimated_lock *lock, uint64_t time)
{
    if (lock->held_since)
        lock->waited += lock->waiters.length * (time - lock->changed_at);
    lock->changed_at = time;
}

/* Charges the hold so far to @holder, which is 0 if it is unknown. */
static void end_hold(struct estimated_lock *lock, uint32_t holder)
{
    struct pt_blame_estimate *estimate = lock->estimate;
    struct pt_estimated_thread *thread = find_thread(estimate, holder);
    uint64_t now = lock->changed_at;

    g_array_set_size(estimate->spans, 0);
    if (thread)
        pt_holder_history_since(&thread->history, lock->held_since, estimate->spans);
    if (thread && thread->blocked_since) {
        uint64_t since = MAX(thread->blocked_since, lock->held_since);
        struct pt_stack_span asleep = {since, now, (double)(now - since), thread->context};

        g_array_append_val(estimate->spans, asleep);
    }
    pt_blame_weights_add_hold(lock->weights, thread ? holder : 0, estimate->spans,
                              now - lock->held_since, lock->waited, estimate->period);
    lock->held_since = 0;
    lock->waited = 0;
}

static void count_wait(struct pt_estimated_thread *thread, uint64_t time)
{
    pt_blame_weights_add_wait(thread->lock->weights, thread->handle->tid, thread->context,
                              time - thread->counted_until);
    thread->counted_until = time;
}

void pt_blame_estimate_block(struct pt_estimated_thread *thread, pt_agent_context_id context,
                             uint64_t since)
{
    thread->blocked_since = since;
    thread->context = context;
}

void pt_blame_estimate_wait(struct pt_estimated_thread *thread, const struct pt_lock_wait *wait,
                            uint64_t time)
{
    struct estimated_lock *lock = lock_of(thread, wait);
    const struct pt_estimated_thread *holder = find_thread(thread->estimate, wait->holder);

    advance(lock, time);
    g_queue_push_tail_link(&lock->waiters, &thread->link);
    thread->estimate->waiter_count++;
    lock->sleepers++;
    lock->last_waiter = thread->handle->tid;
    lock->waited += time - thread->blocked_since;
    /* A process in a PID namespace of its own names threads by ids that are not ours. */
    if (holder && holder->handle->process == thread->handle->process)
        lock->holder = wait->holder;
    else if (lock->holder == thread->handle->tid || lock->sleepers == 1)
        lock->holder = 0;
    if (!lock->held_since && !(lock->giving_up && lock->holder))
        lock->held_since = time;

    thread->lock = lock;
    thread->counted_until = thread->blocked_since;
    thread->progress = ASLEEP;
}

/* A waker cannot have held the lock while it waited for it. If it had been woken, the lock was in
 * transit until it ran. Otherwise a wake was missed, and who held the lock is not known. */
static void end_hold_by_wake(struct estimated_lock *lock, uint32_t tid)
{
    const struct pt_estimated_thread *waker = find_thread(lock->estimate, tid);
    bool waited =
        waker && waker->left_address == lock->address && waker->left_at > lock->held_since;

    if (waited && waker->progress == WOKEN) {
        double part = (double)(lock->changed_at - waker->left_at) /
                      (double)(lock->changed_at - lock->held_since);

        lock->waited = (uint64_t)((double)lock->waited * part);
        lock->held_since = waker->left_at;
    }
    end_hold(lock, waited && waker->progress != WOKEN ? 0 : tid);
}

void pt_blame_estimate_wake(struct pt_estimated_thread *thread, uint32_t waker, uint64_t time)
{
    struct estimated_lock *lock = thread->lock;

    if (!lock || thread->progress != ASLEEP)
        return;
    advance(lock, time);
    if (lock->held_since)
        end_hold_by_wake(lock, waker);
    lock->holder = 0;
    lock->sleepers--;
    thread->progress = WOKEN;
}

void pt_blame_estimate_give_up(struct pt_estimated_thread *thread, uint64_t time)
{
    struct estimated_lock *lock = thread->lock;

    if (!lock || thread->progress != ASLEEP)
        return;
    advance(lock, time);
    lock->giving_up++;
    if ((--lock->sleepers == 0 || lock->holder) && lock->held_since)
        end_hold(lock, lock->holder);
    thread->progress = GIVING_UP;
}

static void end_wait(struct pt_estimated_thread *thread, uint64_t time)
{
    struct estimated_lock *lock = thread->lock;
    bool missed_wake = thread->progress == ASLEEP;

    advance(lock, time);
    /* A wake that comes as a thread is falling asleep is missed, and then there was no hold. */
    if (missed_wake && lock->sleepers == 1 && time - lock->held_since < LONG_HOLD)
        lock->waited = 0;
    pt_blame_estimate_give_up(thread, time);
    count_wait(thread, time);
    g_queue_unlink(&lock->waiters, &thread->link);
    thread->estimate->waiter_count--;
    thread->lock = NULL;
    thread->left_address = lock->address;
    thread->left_at = time;
    lock->giving_up -= thread->progress == GIVING_UP;
    if (missed_wake && lock->held_since) {
        end_hold(lock, lock->holder);
        lock->held_since = time;
    }
    if (!lock->sleepers || lock->held_since)
        return;
    if (thread->progress == WOKEN)
        lock->holder = thread->handle->tid;
    if (lock->holder && !lock->giving_up)
        lock->held_since = time;
}

static void remember(struct pt_estimated_thread *thread, struct pt_stack_span span)
{
    if (thread->estimate->waiter_count)
        pt_holder_history_add(&thread->history, span, thread->estimate->oldest_hold);
}

void pt_blame_estimate_run(struct pt_estimated_thread *thread, uint64_t time)
{
    uint64_t since = thread->blocked_since;

    if (thread->lock)
        end_wait(thread, time);
    if (since)
        remember(thread,
                 (struct pt_stack_span){since, time, (double)(time - since), thread->context});
    thread->blocked_since = 0;
}

void pt_blame_estimate_sample(struct pt_estimated_thread *thread,
                              const struct pt_agent_sample *sample)
{
    thread->estimate->period = sample->run_time;
    remember(thread, (struct pt_stack_span){sample->time, sample->time, (double)sample->run_time,
                                            sample->context});
}

void pt_blame_estimate_interrupt(struct pt_blame_estimate *estimate,
                                 const struct pt_agent_process *process, uint64_t time)
{
    GHashTableIter all;
    struct pt_estimated_thread *thread;

    g_hash_table_iter_init(&all, estimate->threads);
    while (estimate->waiter_count && g_hash_table_iter_next(&all, NULL, (void **)&thread)) {
        if (thread->lock && (!process || thread->handle->process == process))
            end_wait(thread, time);
    }
}

struct pt_estimated_thread *pt_blame_estimate_add_thread(struct pt_blame_estimate *estimate,
                                                         struct pt_agent_thread *handle)
{
    struct pt_estimated_thread *thread = g_new0(struct pt_estimated_thread, 1);

    thread->estimate = estimate;
    thread->handle = handle;
    thread->link.data = thread;
    g_hash_table_insert(estimate->threads, GUINT_TO_POINTER(handle->tid), thread);
    return thread;
}

void pt_blame_estimate_remove_thread(struct pt_estimated_thread *thread)
{
    if (thread->lock)
        end_wait(thread, thread->lock->changed_at);
    g_hash_table_remove(thread->estimate->threads, GUINT_TO_POINTER(thread->handle->tid));
    pt_holder_history_clear(&thread->history);
    g_free(thread);
}

bool pt_blame_estimate_has_contention(const struct pt_blame_estimate *estimate)
{
    return g_hash_table_size(estimate->locks) > 0;
}

static void emit(struct pt_blame_estimate *estimate, const struct estimated_lock *lock,
                 const struct pt_lock_charge *charge, uint64_t time)
{
    struct pt_agent_host *host = estimate->metrics.host;
    const struct pt_estimated_thread *thread = find_thread(estimate, charge->tid);
    const struct pt_estimated_thread *waiter = thread ?: find_thread(estimate, lock->last_waiter);
    struct pt_agent_value value = {
        .metric = charge->blame ? estimate->metrics.blame : estimate->metrics.wait,
        .context = charge->tid ? charge->context : estimate->metrics.unknown_holder,
        .datum = lock->datum,
        .time = time,
        .length = MIN(time - estimate->flushed_at, 2 * FLUSH_INTERVAL),
        .value = charge->amount,
    };

    if (waiter)
        host->emit(host,
                   thread ? thread->handle : host->find_thread(host, waiter->handle->process, 0),
                   &value);
}

/* Returns whether the lock can be forgotten. */
static bool flush_lock(struct pt_blame_estimate *estimate, struct estimated_lock *lock,
                       uint64_t time, bool last)
{
    if (lock->waiters.length)
        advance(lock, time);
    for (GList *link = lock->waiters.head; link; link = link->next)
        count_wait(link->data, time);

    /* A hold that is never let go, as in a deadlock, must not wait for its wake. */
    uint64_t held_for = lock->held_since ? time - lock->held_since : 0;
    if (held_for > LONG_HOLD && (lock->holder || last)) {
        end_hold(lock, lock->holder);
        lock->held_since = time;
    }

    bool timed_out = last || time - (lock->unblamed_since ?: time) > HOLDER_TIMEOUT;
    g_array_set_size(estimate->charges, 0);
    bool holds_back = pt_blame_weights_share_out(lock->weights, last ? 0 : lock->waited, timed_out,
                                                 estimate->charges);
    lock->unblamed_since = holds_back ? lock->unblamed_since ?: time : 0;
    for (uint32_t i = 0; i < estimate->charges->len; i++)
        emit(estimate, lock, &g_array_index(estimate->charges, struct pt_lock_charge, i), time);
    return !holds_back && time - lock->changed_at > KEEP_QUIET_LOCK;
}

void pt_blame_estimate_flush(struct pt_blame_estimate *estimate, uint64_t time, bool last)
{
    GHashTableIter all;
    struct estimated_lock *lock;

    if (!last && time - estimate->flushed_at < FLUSH_INTERVAL)
        return;
    estimate->oldest_hold = time;
    g_hash_table_iter_init(&all, estimate->locks);
    while (g_hash_table_iter_next(&all, (void **)&lock, NULL)) {
        if (flush_lock(estimate, lock, time, last))
            g_hash_table_iter_remove(&all);
        else if (lock->held_since)
            estimate->oldest_hold = MIN(estimate->oldest_hold, lock->held_since);
    }
    estimate->flushed_at = time;
}
