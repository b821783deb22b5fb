#include "agents/lib/locks/blame_exact.h"

#include "agents/lib/sums.h"
#include "src/base/clock.h"

#define MAX_LOCKS 65536 /* at a time */
/* Very short holds are sampled, so a reported one stands for its neighbours in time. */
#define NEIGHBOURHOOD PT_MILLISECOND
#define LONG_HOLD (100 * PT_MILLISECOND)
#define KEEP_HISTORY PT_SECOND
#define KEEP_QUIET_LOCK PT_SECOND
#define KEEP_UNBLAMED (10 * PT_SECOND)

struct pt_blame_exact {
    struct pt_lock_metrics *metrics;
    uint64_t waking_time;
    struct pt_sums *sums;
    GHashTable *threads; /* by id */
    GHashTable *locks;   /* by address */
    GArray *spans;       /* scratch space */
};

struct timed_hold {
    uint32_t tid;
    pt_agent_context_id context;
    uint64_t length;
    uint64_t end;
};

struct pt_exact_lock {
    struct pt_blame_exact *exact;
    pt_agent_datum_id datum;
    struct pt_lock_type type;

    GQueue waiters; /* the oldest first */
    uint32_t last_waiter;
    uint32_t holder;       /* as the latest waiter saw it, or 0 */
    uint64_t unblamed;     /* waiting that has yet to go to a holder */
    uint64_t time;         /* up to which that is counted */
    uint64_t blamed_until; /* holds have been blamed for the time before this */
    struct timed_hold longest;
    struct timed_hold last_long; /* the latest that outlasted a thread's waking */
};

static struct pt_exact_thread *find_thread(const struct pt_exact_lock *lock, uint32_t tid)
{
    return g_hash_table_lookup(lock->exact->threads, GUINT_TO_POINTER(tid));
}

static void add_value(const struct pt_exact_lock *lock, const struct pt_exact_thread *thread,
                      struct pt_agent_value value)
{
    value.datum = lock->datum;
    if (value.value && !lock->type.is_semaphore)
        pt_sums_add(lock->exact->sums, thread->handle, &value);
}

static void count_wait(const struct pt_exact_lock *lock, const struct pt_exact_thread *thread,
                       pt_agent_context_id context, uint64_t length, uint64_t end)
{
    add_value(lock, thread,
              (struct pt_agent_value){lock->exact->metrics->wait, context, 0, end, length, length});
}

static void count_present_wait(const struct pt_exact_lock *lock, struct pt_exact_thread *thread,
                               uint64_t time)
{
    count_wait(lock, thread, thread->wait_context, time - thread->counted_until, time);
    thread->counted_until = time;
}

static void blame(struct pt_exact_lock *lock, const struct pt_exact_thread *holder,
                  pt_agent_context_id context, uint64_t since, uint64_t amount)
{
    amount = MIN(amount, lock->unblamed);
    lock->unblamed -= amount;
    add_value(lock, holder,
              (struct pt_agent_value){lock->exact->metrics->blame, context, 0, lock->time,
                                      lock->time - MIN(since, lock->time), amount});
}

static void advance(struct pt_exact_lock *lock, uint64_t time)
{
    if (time <= lock->time)
        return;
    lock->unblamed += (time - lock->time) * lock->waiters.length;
    lock->time = time;
}

/* How much the present waiters have waited since @since. */
static uint64_t waiting_since(const struct pt_exact_lock *lock, uint64_t since)
{
    uint64_t sum = (lock->time - since) * lock->waiters.length;

    for (const GList *link = lock->waiters.tail; link; link = link->prev) {
        const struct pt_exact_thread *waiter = link->data;

        if (waiter->wait_start <= since)
            break;
        sum -= waiter->wait_start - since;
    }
    return sum;
}

/* Blames the share of @amount that @holder's samples account for, and returns the rest. */
static uint64_t blame_samples(struct pt_exact_lock *lock, const struct pt_exact_thread *holder,
                              uint64_t since, uint64_t amount)
{
    GArray *spans = lock->exact->spans;
    double seen = pt_holder_history_since(&holder->history, since, spans);
    /* If the hold is longer than the history, that stands for all of it. */
    double length = (double)(lock->time - MAX(since, holder->history.forgotten_until));
    uint64_t rest = amount;

    for (uint32_t i = 0; seen > 0 && i < spans->len; i++) {
        const struct pt_stack_span *span = &g_array_index(spans, struct pt_stack_span, i);
        uint64_t share = (uint64_t)MIN(rest, (double)amount * span->weight / MAX(length, seen));

        blame(lock, holder, span->context, since, share);
        rest -= MIN(rest, share);
    }
    return rest;
}

static void blame_unknown_holder(struct pt_exact_lock *lock, uint64_t time)
{
    struct pt_exact_thread *thread =
        find_thread(lock, lock->holder) ?: find_thread(lock, lock->last_waiter);

    if (!thread) {
        GHashTableIter any;

        g_hash_table_iter_init(&any, lock->exact->threads);
        g_hash_table_iter_next(&any, NULL, (void **)&thread);
    }
    advance(lock, time);
    blame(lock, thread, lock->exact->metrics->unknown_holder, time, lock->unblamed);
}

/* Blames all that is left, when a wait that began at @since has ended with the lock in hand. */
static void blame_longest_hold(struct pt_exact_lock *lock, uint64_t since)
{
    const struct pt_exact_thread *holder = find_thread(lock, lock->longest.tid);

    if (holder && lock->longest.end + NEIGHBOURHOOD >= since)
        blame(lock, holder, lock->longest.context, MAX(since, lock->blamed_until), lock->unblamed);
    else
        blame_unknown_holder(lock, lock->time);
}

void pt_blame_exact_begin_wait(struct pt_exact_lock *lock, struct pt_exact_thread *thread,
                               pt_agent_context_id context, uint32_t holder, uint64_t time)
{
    thread->waiting = true;
    thread->wait_context = context;
    thread->wait_start = time;
    if (!lock)
        return;
    advance(lock, time);
    thread->lock = lock;
    thread->counted_until = time;
    g_queue_push_tail_link(&lock->waiters, &thread->link);
    lock->last_waiter = thread->handle->tid;
    lock->holder = holder;
}

void pt_blame_exact_end_wait(struct pt_exact_thread *thread, bool acquired, uint64_t time)
{
    struct pt_exact_lock *lock = g_steal_pointer(&thread->lock);

    thread->waiting = false;
    if (!lock)
        return;
    advance(lock, time);
    g_queue_unlink(&lock->waiters, &thread->link);
    count_present_wait(lock, thread, time);
    if (!acquired && !lock->type.is_semaphore)
        return;
    blame_longest_hold(lock, thread->wait_start);
    lock->blamed_until = time;
    lock->holder = thread->handle->tid;
}

void pt_blame_exact_add_wait(struct pt_exact_lock *lock, struct pt_exact_thread *thread,
                             pt_agent_context_id context, uint64_t length, uint64_t time)
{
    advance(lock, time);
    count_wait(lock, thread, context, length, time);
    /* A signal handler may wait for one lock amid its thread's wait for another. */
    if (!thread->lock)
        thread->counted_until = time;
    lock->last_waiter = thread->handle->tid;

    /* What the others have waited stays for the present hold. */
    uint64_t others = lock->unblamed;
    lock->unblamed = length;
    blame_longest_hold(lock, time - length);
    lock->unblamed = others;
}

static bool is_longest_outdated(struct pt_exact_lock *lock)
{
    const struct pt_exact_thread *oldest = g_queue_peek_head(&lock->waiters);

    if (oldest)
        return lock->longest.end < oldest->wait_start;
    return lock->longest.end + MAX(lock->longest.length, NEIGHBOURHOOD) < lock->time;
}

/* Waits that still go on count in full, though what was unblamed has been dropped along the way. */
static void become_lock(struct pt_exact_lock *lock)
{
    lock->type.is_semaphore = false;
    lock->unblamed = 0;
    for (const GList *link = lock->waiters.head; link; link = link->next)
        lock->unblamed += lock->time - ((const struct pt_exact_thread *)link->data)->counted_until;
}

void pt_blame_exact_release(struct pt_exact_lock *lock, struct pt_exact_thread *thread,
                            pt_agent_context_id context, uint64_t length, uint64_t unreported,
                            uint64_t time)
{
    struct timed_hold hold = {thread->handle->tid, context, length, time};
    uint64_t since = MAX(time - length, lock->blamed_until);

    advance(lock, time);
    if (lock->type.is_semaphore)
        become_lock(lock);
    if (length >= lock->longest.length || is_longest_outdated(lock))
        lock->longest = hold;
    if (length >= lock->exact->waking_time)
        lock->last_long = hold;

    uint64_t amount = waiting_since(lock, since) + unreported * lock->waiters.length;
    amount = blame_samples(lock, thread, since, MIN(amount, lock->unblamed));
    blame(lock, thread, context, since, amount);
    /* A longer hold of a shared lock may still be going on. */
    if (!lock->type.shared || !lock->waiters.length)
        blame_longest_hold(lock, 0);
    lock->blamed_until = time;
    lock->holder = 0;
}

void pt_blame_exact_resume(struct pt_exact_lock *lock, struct pt_exact_thread *thread,
                           pt_agent_context_id context, uint64_t since)
{
    const struct timed_hold *hold = &lock->last_long;
    const struct pt_exact_thread *holder = find_thread(lock, hold->tid);

    if (!holder || holder == thread || hold->end < since + lock->exact->waking_time)
        return;

    uint64_t length = MIN(hold->length, hold->end - since);
    count_wait(lock, thread, context, length, hold->end);
    add_value(lock, holder,
              (struct pt_agent_value){lock->exact->metrics->blame, hold->context, 0, hold->end,
                                      length, length});
}

/* A holder that runs or waits shows where it is. One that sleeps is blamed when it lets go. */
static void blame_present_holder(struct pt_exact_lock *lock)
{
    const struct pt_exact_thread *holder = find_thread(lock, lock->holder);
    const struct pt_exact_thread *oldest = g_queue_peek_head(&lock->waiters);
    uint64_t since = MAX(lock->blamed_until, oldest->wait_start);

    if (!holder || lock->time - since < LONG_HOLD)
        return;

    uint64_t rest = blame_samples(lock, holder, since, waiting_since(lock, since));
    if (holder->waiting)
        blame(lock, holder, holder->wait_context, since, rest);
    lock->blamed_until = lock->time;
}

static gboolean forget_lock(void *address, void *lock, void *time)
{
    blame_unknown_holder(lock, *(uint64_t *)time);
    return true;
}

/* Returns whether the lock can be forgotten. */
static gboolean review_lock(void *address, void *value, void *now)
{
    struct pt_exact_lock *lock = value;
    uint64_t time = *(uint64_t *)now;

    if (!lock->waiters.length)
        return time >= lock->time + (lock->unblamed ? KEEP_UNBLAMED : KEEP_QUIET_LOCK) &&
               forget_lock(address, lock, now);
    if (lock->type.is_semaphore)
        return false;
    advance(lock, time);
    for (const GList *link = lock->waiters.head; link; link = link->next)
        count_present_wait(lock, link->data, time);
    blame_present_holder(lock);
    return false;
}

void pt_blame_exact_review(struct pt_blame_exact *exact, uint64_t time)
{
    g_hash_table_foreach_remove(exact->locks, review_lock, &time);
    pt_sums_flush(exact->sums);
}

void pt_blame_exact_forget_locks(struct pt_blame_exact *exact, uint64_t time)
{
    g_hash_table_foreach_remove(exact->locks, forget_lock, &time);
}

struct pt_exact_lock *pt_blame_exact_lock(struct pt_blame_exact *exact,
                                          const struct pt_exact_thread *thread, uint64_t address,
                                          const struct pt_lock_type *type)
{
    static const char warning[] = "more than " G_STRINGIFY(
        MAX_LOCKS) " locks were contended at once, and the rest are left out";
    struct pt_exact_lock *lock = g_hash_table_lookup(exact->locks, GSIZE_TO_POINTER(address));

    if (lock || !type)
        return lock;
    if (g_hash_table_size(exact->locks) == MAX_LOCKS) {
        exact->metrics->host->note(exact->metrics->host, true, warning, NULL);
        return NULL;
    }
    lock = g_new(struct pt_exact_lock, 1);
    *lock = (struct pt_exact_lock){.exact = exact, .type = *type};
    lock->datum =
        pt_lock_metrics_name(exact->metrics, thread->handle->process, address, type->name);
    g_hash_table_insert(exact->locks, GSIZE_TO_POINTER(address), lock);
    return lock;
}

void pt_blame_exact_switch(struct pt_exact_thread *thread, bool preempted, uint64_t time)
{
    if (thread->preempted_at)
        thread->preempted_for += time - thread->preempted_at;
    thread->preempted_at = preempted ? time : 0;
}

/* A sample also stands for the time that the thread has lately waited for a CPU. */
void pt_blame_exact_sample(struct pt_exact_thread *thread, const struct pt_agent_sample *sample)
{
    uint64_t time = sample->time, delay = MIN(thread->preempted_for, time);
    struct pt_stack_span ready = {time - delay, time, (double)delay, sample->context};
    struct pt_stack_span running = {time, time, (double)sample->run_time, sample->context};
    /* In steps, since forgetting moves all that is kept. */
    uint64_t keep_from = time - MIN(time, KEEP_HISTORY + time % KEEP_HISTORY);

    if (delay)
        pt_holder_history_add(&thread->history, ready, keep_from);
    pt_holder_history_add(&thread->history, running, keep_from);
    thread->preempted_for = 0;
}

void pt_blame_exact_add_thread(struct pt_blame_exact *exact, struct pt_exact_thread *thread,
                               uint64_t time)
{
    thread->link.data = thread;
    thread->counted_until = time;
    g_hash_table_insert(exact->threads, GUINT_TO_POINTER(thread->handle->tid), thread);
}

void pt_blame_exact_remove_thread(struct pt_blame_exact *exact, struct pt_exact_thread *thread,
                                  uint64_t time)
{
    pt_blame_exact_end_wait(thread, false, time);
    if (g_hash_table_size(exact->threads) == 1)
        pt_blame_exact_forget_locks(exact, time);
    g_hash_table_remove(exact->threads, GUINT_TO_POINTER(thread->handle->tid));
    pt_holder_history_clear(&thread->history);
    pt_sums_flush(exact->sums);
}

void pt_blame_exact_foreach_thread(struct pt_blame_exact *exact, GHFunc visit, void *user)
{
    g_hash_table_foreach(exact->threads, visit, user);
}

struct pt_blame_exact *pt_blame_exact_create(struct pt_lock_metrics *metrics, uint64_t waking_time)
{
    struct pt_blame_exact *exact = g_new(struct pt_blame_exact, 1);

    *exact = (struct pt_blame_exact){metrics,
                                     waking_time,
                                     pt_sums_create(metrics->host),
                                     g_hash_table_new(NULL, NULL),
                                     g_hash_table_new_full(NULL, NULL, NULL, g_free),
                                     g_array_new(false, false, sizeof(struct pt_stack_span))};
    return exact;
}

void pt_blame_exact_destroy(struct pt_blame_exact *exact)
{
    pt_sums_destroy(exact->sums);
    g_hash_table_unref(exact->threads);
    g_hash_table_unref(exact->locks);
    g_array_unref(exact->spans);
    g_free(exact);
}
