#include "agents/pthread/preload/wait_tracking.h"

#include <errno.h>

/* In a count of waiters: the holder must also answer for one that gave up or was signalled. */
#define UNCOUNTED (UINT32_C(1) << 31)
/* Below that, those are counted apart who will want the mutex when their condition times out. */
#define TIMED_SLEEPER (UINT32_C(1) << 16)
#define TIMED_SLEEPERS (UNCOUNTED - TIMED_SLEEPER)
/* This much waiting or holding is always reported. */
#define NOTABLE (50 * PT_MICROSECOND)

struct pt_queues *pt_queues;
PT_THREAD_LOCAL struct pt_hold pt_holds[1 << PT_HOLD_BITS];

/* What the thread could not afford to report singly. */
static PT_THREAD_LOCAL struct {
    struct pt_lock_report waits;
    uint64_t held_lock;
    uint64_t held;
} unreported;

__attribute__((constructor)) static void start_tracking(void)
{
    int saved_errno = errno;

    if (pt_reporter_open())
        __atomic_store_n(&pt_queues, pt_reporter_map_private(sizeof(*pt_queues)), __ATOMIC_RELEASE);
    errno = saved_errno;
}

static bool can_be_held(const struct pt_tracked_wait *wait)
{
    return wait->report.kind < PT_LOCK_CONDITION;
}

static _Atomic uint32_t *waiters_of(uint64_t lock)
{
    return &pt_queues->waiters[pt_lock_hash(lock, PT_QUEUE_BITS)];
}

static bool is_awaited(uint64_t lock)
{
    return *waiters_of(lock) & ~TIMED_SLEEPERS;
}

static _Atomic uint32_t *open_queue(uint64_t lock, uint64_t now)
{
    if (!is_awaited(lock))
        atomic_store_explicit(&pt_queues->since[pt_lock_hash(lock, PT_QUEUE_BITS)], now,
                              memory_order_relaxed);
    return waiters_of(lock);
}

void pt_track_release(enum pt_lock_kind kind, uint64_t lock, struct pt_lock_site site)
{
    const struct pt_hold *hold = pt_track_hold_of(lock);
    struct pt_lock_report report = {
        .event = PT_LOCK_RELEASED, .kind = kind, .lock = lock, .site = site};
    uint64_t since = pt_queues->since[pt_lock_hash(lock, PT_QUEUE_BITS)];
    uint64_t now = pt_now();

    if (hold->lock == lock) {
        report.taken = hold->site;
        since = hold->since > since ? hold->since : since;
    }
    if (!is_awaited(lock) && now < since + PT_LOCK_WAKING_TIME)
        return;
    if (*waiters_of(lock) & UNCOUNTED)
        *waiters_of(lock) &= ~UNCOUNTED;
    report.length = now > since ? now - since : 0;
    report.unreported = unreported.held_lock == lock ? unreported.held : 0;
    unreported.held_lock = lock;
    unreported.held = report.unreported + report.length;
    if (unreported.held >= NOTABLE || pt_reporter_admits(now)) {
        unreported.held = 0;
        pt_reporter_send(&report, now, true);
    }
}

void pt_track_join(struct pt_tracked_wait *wait, enum pt_lock_kind kind, uint64_t lock,
                   struct pt_lock_site site)
{
    *wait = (struct pt_tracked_wait){.report = {.kind = kind, .lock = lock, .site = site}};
    if (!__atomic_load_n(&pt_queues, __ATOMIC_ACQUIRE))
        return;

    uint64_t now = pt_now();
    if (!pt_reporter_is_heard(now))
        return;
    wait->since = now;
    if (can_be_held(wait))
        ++*open_queue(lock, now);
}

void pt_track_leave(struct pt_tracked_wait *wait)
{
    if (wait->since && can_be_held(wait))
        --*waiters_of(wait->report.lock);
}

static void report_unreported_waits(uint64_t now, bool at_site)
{
    struct pt_lock_report report = unreported.waits;

    unreported.waits.length = 0;
    if (report.length)
        pt_reporter_send(&report, now, at_site);
}

void pt_track_begin(struct pt_tracked_wait *wait, uint32_t holder)
{
    if (!wait->since || !pt_reporter_admits(wait->since))
        return;
    report_unreported_waits(wait->since, false);
    wait->report.event = PT_LOCK_WAITING;
    wait->report.holder = holder;
    wait->announced = pt_reporter_send(&wait->report, wait->since, true);
}

static void add_unreported_wait(const struct pt_lock_report *report, uint64_t now)
{
    if (unreported.waits.lock != report->lock ||
        pt_lock_site_key(&unreported.waits.site) != pt_lock_site_key(&report->site))
        report_unreported_waits(now, false);

    uint64_t sum = unreported.waits.length + report->length;
    unreported.waits = *report;
    unreported.waits.event = PT_LOCK_WAITED;
    unreported.waits.length = sum;
    if (sum >= NOTABLE)
        report_unreported_waits(now, true);
}

static struct pt_condition *condition_at(uint64_t address)
{
    return &pt_queues->conditions[pt_lock_hash(address, PT_CONDITION_BITS)];
}

void pt_track_sleep(struct pt_tracked_wait *wait, uint64_t mutex, bool timed)
{
    if (!wait->since)
        return;
    if (timed) {
        wait->timed_mutex = mutex;
        *open_queue(mutex, wait->since) += TIMED_SLEEPER;
    }

    struct pt_condition *condition = condition_at(wait->report.lock);
    atomic_store_explicit(&condition->address, wait->report.lock, memory_order_relaxed);
    atomic_store_explicit(&condition->mutex, mutex, memory_order_relaxed);
    condition->sleepers++;
}

void pt_track_signal(uint64_t address, bool all)
{
    if (!__atomic_load_n(&pt_queues, __ATOMIC_ACQUIRE))
        return;

    struct pt_condition *condition = condition_at(address);
    int32_t sleepers = condition->sleepers;
    if (condition->address != address || condition->signalled >= sleepers)
        return;

    uint64_t now = pt_now();
    condition->signalled_at = now;
    condition->signalled = all ? sleepers : condition->signalled + 1;
    *open_queue(condition->mutex, now) |= UNCOUNTED;
}

static void report_resumed(const struct pt_tracked_wait *wait, uint64_t mutex, uint64_t length,
                           uint64_t now)
{
    if (length < PT_LOCK_WAKING_TIME)
        return;
    pt_reporter_send(&(struct pt_lock_report){.event = PT_LOCK_RESUMED,
                                              .kind = PT_LOCK_MUTEX,
                                              .lock = mutex,
                                              .length = length,
                                              .site = wait->report.site},
                     now, false);
}

/* A condition does not tell its clock, but @limit has passed: if not by one, then by the other. */
void pt_track_time_out(const struct pt_tracked_wait *wait, const struct timespec *limit)
{
    if (!wait->timed_mutex)
        return;

    uint64_t now = pt_now();
    uint64_t due = limit->tv_sec < 0 ? 0 : (uint64_t)limit->tv_sec * PT_SECOND + limit->tv_nsec;
    uint64_t late = now - due;
    if (due > now) {
        uint64_t wall = pt_clock_read(CLOCK_REALTIME);
        late = wall > due ? wall - due : 0;
    }
    report_resumed(wait, wait->timed_mutex, late < now - wait->since ? late : now - wait->since,
                   now);
}

static void resume(const struct pt_tracked_wait *wait, uint64_t now)
{
    struct pt_condition *condition = condition_at(wait->report.lock);
    uint64_t signalled_at = condition->signalled_at;

    condition->sleepers--;
    if (condition->signalled > 0)
        condition->signalled--;
    if (wait->timed_mutex)
        *waiters_of(wait->timed_mutex) -= TIMED_SLEEPER;
    if (wait->report.acquired && condition->address == wait->report.lock &&
        signalled_at >= wait->since && signalled_at <= now)
        report_resumed(wait, condition->mutex, now - signalled_at, now);
}

void pt_track_end(struct pt_tracked_wait *wait, bool acquired)
{
    if (!wait->since)
        return;

    uint64_t now = pt_now();
    if (!acquired && can_be_held(wait))
        *waiters_of(wait->report.lock) |= UNCOUNTED;
    pt_track_leave(wait);
    wait->report.event = PT_LOCK_WOKEN;
    wait->report.acquired = acquired;
    wait->report.length = now - wait->since;
    if (wait->announced)
        pt_reporter_send(&wait->report, now, false);
    else if (can_be_held(wait))
        add_unreported_wait(&wait->report, now);
    if (wait->report.kind == PT_LOCK_CONDITION)
        resume(wait, now);
}
