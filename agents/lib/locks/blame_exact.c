#include "agents/lib/locks/blame_exact.h"

#include "src/base/clock.h"

/* Very short holds are sampled, so a reported one stands for its neighbours in time. */
#define NEIGHBOURHOOD PT_MILLISECOND
#define LONG_HOLD (100 * PT_MILLISECOND)
#define MEMORY PT_SECOND
#define MEMORY_OF_DEBT (10 * PT_SECOND)

static struct pt_lock_thread *find_party(const struct pt_timed_lock *contest, uint32_t tid)
{
    return g_hash_table_lookup(contest->parties, GUINT_TO_POINTER(tid));
}

static void book(const struct pt_timed_lock *contest, const struct pt_lock_thread *party,
                 struct pt_agent_value value)
{
    value.datum = contest->datum;
    if (value.value && contest->is_lock)
        pt_sums_add(contest->books->sums, party->thread, &value);
}

static void book_wait(const struct pt_timed_lock *contest, const struct pt_lock_thread *party,
                      pt_agent_context_id context, uint64_t time, uint64_t length)
{
    book(contest, party,
         (struct pt_agent_value){contest->books->wait, context, 0, time, length, length});
}

/* Books what has not been booked yet of the wait that @party is in. */
static void count_wait(const struct pt_timed_lock *contest, struct pt_lock_thread *party,
                       uint64_t time)
{
    book_wait(contest, party, party->wait_context, time, time - party->counted_until);
    party->counted_until = time;
}

static void pay(struct pt_timed_lock *contest, const struct pt_lock_thread *party,
                pt_agent_context_id context, uint64_t since, uint64_t amount)
{
    amount = MIN(amount, contest->debt);
    contest->debt -= amount;
    book(contest, party,
         (struct pt_agent_value){contest->books->blame, context, 0, contest->debt_time,
                                 contest->debt_time - MIN(since, contest->debt_time), amount});
}

static void accrue(struct pt_timed_lock *contest, uint64_t time)
{
    if (time <= contest->debt_time)
        return;
    contest->debt += (time - contest->debt_time) * contest->waiters.length;
    contest->debt_time = time;
}

/* How much the present waiters have waited since @since. */
static uint64_t waiting_since(const struct pt_timed_lock *contest, uint64_t since)
{
    uint64_t sum = (contest->debt_time - since) * contest->waiters.length;

    for (const GList *link = contest->waiters.tail; link; link = link->prev) {
        const struct pt_lock_thread *waiter = link->data;

        if (waiter->wait_start <= since)
            break;
        sum -= waiter->wait_start - since;
    }
    return sum;
}

/* Pays the share of @amount that @holder's samples account for, and returns the rest. */
static uint64_t pay_by_samples(struct pt_timed_lock *contest, const struct pt_lock_thread *holder,
                               uint64_t since, uint64_t amount)
{
    const struct pt_lock_thread_sample *sample;
    uint64_t run_time = 0;
    uint32_t count = 0;

    for (; (sample = pt_lock_thread_sample(holder, count, since)); count++)
        run_time += pt_lock_thread_sample_weight(sample, since);
    if (!run_time)
        return amount;

    /* If the hold is longer than the samples that are kept, they stand for all of it. */
    uint64_t covered =
        count < PT_PARTY_SAMPLES ? since : pt_lock_thread_sample(holder, count - 1, since)->time;
    double rate = (double)amount / (double)MAX(contest->debt_time - covered, run_time);
    for (uint32_t age = 0; age < count; age++) {
        sample = pt_lock_thread_sample(holder, age, since);

        uint64_t share =
            MIN(amount, (uint64_t)(rate * (double)pt_lock_thread_sample_weight(sample, since)));
        pay(contest, holder, sample->context, since, share);
        amount -= share;
    }
    return amount;
}

void pt_blame_exact_write_off(struct pt_timed_lock *contest, uint64_t time)
{
    struct pt_lock_thread *party =
        find_party(contest, contest->holder) ?: find_party(contest, contest->last_waiter);

    if (!party) {
        GHashTableIter any;

        g_hash_table_iter_init(&any, contest->parties);
        g_hash_table_iter_next(&any, NULL, (void **)&party);
    }
    accrue(contest, time);
    pay(contest, party, contest->books->unknown_holder, time, contest->debt);
}

/* Clears the debt, when a wait that began at @since has ended with the lock in hand. */
static void pay_by_culprit(struct pt_timed_lock *contest, uint64_t since)
{
    const struct pt_lock_hold *culprit = &contest->culprit;
    const struct pt_lock_thread *party = find_party(contest, culprit->tid);

    if (party && culprit->end + NEIGHBOURHOOD >= since)
        pay(contest, party, culprit->context, MAX(since, contest->paid_until), contest->debt);
    else
        pt_blame_exact_write_off(contest, contest->debt_time);
}

void pt_blame_exact_join(struct pt_timed_lock *contest, struct pt_lock_thread *party,
                         uint32_t holder)
{
    accrue(contest, party->wait_start);
    party->contest = contest;
    party->counted_until = party->wait_start;
    party->link = (GList){.data = party};
    g_queue_push_tail_link(&contest->waiters, &party->link);
    contest->last_waiter = party->thread->tid;
    contest->holder = holder;
}

void pt_blame_exact_leave(struct pt_lock_thread *party, uint64_t time, bool acquired)
{
    struct pt_timed_lock *contest = g_steal_pointer(&party->contest);

    accrue(contest, time);
    g_queue_unlink(&contest->waiters, &party->link);
    count_wait(contest, party, time);
    if (!acquired && contest->is_lock)
        return;
    pay_by_culprit(contest, party->wait_start);
    contest->paid_until = time;
    contest->holder = party->thread->tid;
}

void pt_blame_exact_add_wait(struct pt_timed_lock *contest, struct pt_lock_thread *party,
                             pt_agent_context_id context, uint64_t time, uint64_t length)
{
    accrue(contest, time);
    book_wait(contest, party, context, time, length);
    /* A signal handler may wait for one lock amid its thread's wait for another. */
    if (!party->contest)
        party->counted_until = time;
    contest->last_waiter = party->thread->tid;

    /* What the others have waited for stays for the present hold to answer. */
    uint64_t others = contest->debt;
    contest->debt = length;
    pay_by_culprit(contest, time - length);
    contest->debt = others;
}

static bool is_outdated(const struct pt_timed_lock *contest)
{
    const struct pt_lock_hold *culprit = &contest->culprit;
    const struct pt_lock_thread *oldest =
        contest->waiters.head ? contest->waiters.head->data : NULL;

    if (oldest)
        return culprit->end < oldest->wait_start;
    return culprit->end + MAX(culprit->length, NEIGHBOURHOOD) < contest->debt_time;
}

/* The waits that are still going on count in full, though the debt has been forgiven along the way.
 */
static void become_lock(struct pt_timed_lock *contest)
{
    contest->is_lock = true;
    contest->debt = 0;
    for (const GList *link = contest->waiters.head; link; link = link->next)
        contest->debt +=
            contest->debt_time - ((const struct pt_lock_thread *)link->data)->counted_until;
}

void pt_blame_exact_release(struct pt_timed_lock *contest, struct pt_lock_thread *party,
                            const struct pt_lock_hold *hold, uint64_t unreported)
{
    uint64_t since = MAX(hold->end - hold->length, contest->paid_until);

    accrue(contest, hold->end);
    if (!contest->is_lock)
        become_lock(contest);
    if (hold->length >= contest->culprit.length || is_outdated(contest))
        contest->culprit = *hold;
    if (hold->length >= PT_LOCK_WAKING_TIME)
        contest->notable = *hold;

    uint64_t amount = waiting_since(contest, since) + unreported * contest->waiters.length;
    amount = pay_by_samples(contest, party, since, MIN(amount, contest->debt));
    pay(contest, party, hold->context, since, amount);
    /* A longer hold of a shared lock may still be going on. */
    if (!contest->shared || !contest->waiters.length)
        pay_by_culprit(contest, 0);
    contest->paid_until = hold->end;
    contest->holder = 0;
}

void pt_blame_exact_resume(struct pt_timed_lock *contest, struct pt_lock_thread *party,
                           pt_agent_context_id context, uint64_t since)
{
    const struct pt_lock_hold *hold = &contest->notable;
    const struct pt_lock_thread *holder = find_party(contest, hold->tid);

    if (!holder || holder == party || hold->end < since + PT_LOCK_WAKING_TIME)
        return;

    uint64_t length = MIN(hold->length, hold->end - since);
    book(contest, party,
         (struct pt_agent_value){contest->books->wait, context, 0, hold->end, length, length});
    book(contest, holder,
         (struct pt_agent_value){contest->books->blame, hold->context, 0, hold->end, length,
                                 length});
}

/* A holder that runs or waits shows where it is. One that sleeps answers when it lets go. */
static void blame_present_holder(struct pt_timed_lock *contest)
{
    const struct pt_lock_thread *holder = find_party(contest, contest->holder);
    const struct pt_lock_thread *oldest = g_queue_peek_head(&contest->waiters);
    uint64_t since = MAX(contest->paid_until, oldest->wait_start);

    if (!holder || contest->debt_time - since < LONG_HOLD)
        return;

    uint64_t rest = pay_by_samples(contest, holder, since, waiting_since(contest, since));
    if (holder->waiting)
        pay(contest, holder, holder->wait_context, since, rest);
    contest->paid_until = contest->debt_time;
}

bool pt_blame_exact_review(struct pt_timed_lock *contest, uint64_t time)
{
    if (!contest->waiters.length) {
        if (time < contest->debt_time + (contest->debt ? MEMORY_OF_DEBT : MEMORY))
            return true;
        pt_blame_exact_write_off(contest, time);
        return false;
    }
    if (!contest->is_lock)
        return true;

    accrue(contest, time);
    for (const GList *link = contest->waiters.head; link; link = link->next)
        count_wait(contest, link->data, time);
    blame_present_holder(contest);
    return true;
}
