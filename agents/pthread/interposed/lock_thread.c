#include "agents/pthread/interposed/lock_thread.h"

static const struct {
    enum pt_wait_reason reason;
    struct pt_lock_type type; /* has no name if nobody can hold it */
} kinds[PT_LOCK_KINDS] = {
    [PT_LOCK_MUTEX] = {PT_WAIT_LOCK, {.name = "mutex"}},
    [PT_LOCK_READ_WRITE] = {PT_WAIT_LOCK, {.name = "rwlock", .shared = true}},
    [PT_LOCK_SPIN] = {PT_WAIT_LOCK, {.name = "spinlock"}},
    [PT_LOCK_SEMAPHORE] = {PT_WAIT_SEMAPHORE, {"semaphore", .shared = true, .is_semaphore = true}},
    [PT_LOCK_CONDITION] = {.reason = PT_WAIT_CONDITION},
    [PT_LOCK_BARRIER] = {.reason = PT_WAIT_BARRIER},
    [PT_LOCK_JOIN] = {.reason = PT_WAIT_JOIN},
};

static pt_agent_frame_id frame_of(const struct pt_lock_thread *thread,
                                  const struct pt_lock_site *site, uint64_t *callers_sp)
{
    return thread->host->call_frame(thread->host, thread->blame.handle->process,
                                    site->return_address, site->sp, site->frame_pointer,
                                    callers_sp);
}

/* From this message, or else what the earlier stacks of @site have in common. Without any it is the
 * site's own frame, marked as truncated. */
static pt_agent_context_id stack_of(struct pt_lock_thread *thread, const struct pt_lock_site *site)
{
    struct pt_agent_host *host = thread->host;
    uint64_t key = pt_lock_site_key(site);
    __auto_type known = &thread->sites[pt_lock_hash(key, PT_LOCK_SITE_BITS)];
    pt_agent_context_id context = host->message_context(host);

    if (context) {
        known->context =
            host->either_context(host, known->key == key ? known->context : 0, context);
        known->key = key;
        return context;
    }
    if (known->key == key && known->context)
        return known->context;

    pt_agent_frame_id cut =
        host->intern_frame(host, &(struct pt_agent_frame){.name = "[truncated]"});
    return host->extend_context(host, host->extend_context(host, 0, cut),
                                frame_of(thread, site, &(uint64_t){0}));
}

/* Likewise for a release, but with the holder's frame put back if a tail call has removed it. */
static pt_agent_context_id stack_of_hold(struct pt_lock_thread *thread,
                                         const struct pt_lock_report *release)
{
    pt_agent_context_id context = stack_of(thread, &release->site);
    uint64_t callers_sp;

    if (!release->taken.sp || release->taken.sp >= release->site.sp)
        return context;

    /* The function that took the lock is gone. It belongs here if it was called from this frame. */
    pt_agent_frame_id taker = frame_of(thread, &release->taken, &callers_sp);
    return callers_sp == release->site.sp
               ? thread->host->extend_context(thread->host, context, taker)
               : context;
}

static struct pt_exact_lock *lock_of(struct pt_lock_thread *thread,
                                     const struct pt_lock_report *report)
{
    const struct pt_lock_type *type = &kinds[report->kind].type;

    return type->name ? pt_blame_exact_lock(thread->locks, &thread->blame, report->lock, type)
                      : NULL;
}

void pt_lock_thread_end_wait(struct pt_lock_thread *thread, bool acquired, uint64_t time)
{
    if (thread->blame.waiting)
        pt_pthread_end_wait(thread->agent, thread->blame.handle, time);
    pt_blame_exact_end_wait(&thread->blame, acquired, time);
}

static void begin_wait(struct pt_lock_thread *thread, const struct pt_lock_report *report,
                       uint64_t time)
{
    struct pt_wait wait = {.reason = kinds[report->kind].reason,
                           .context = stack_of(thread, &report->site),
                           .spinning = report->kind == PT_LOCK_SPIN,
                           .lasting = true};

    pt_lock_thread_end_wait(thread, false, time);
    pt_pthread_begin_wait(thread->agent, thread->blame.handle, &wait, time);
    pt_blame_exact_begin_wait(lock_of(thread, report), &thread->blame, wait.context, report->holder,
                              time);
}

static void add_wait(struct pt_lock_thread *thread, const struct pt_lock_report *report,
                     uint64_t length, uint64_t time)
{
    struct pt_exact_lock *lock = length ? lock_of(thread, report) : NULL;

    if (lock)
        pt_blame_exact_add_wait(lock, &thread->blame, stack_of(thread, &report->site), length,
                                time);
}

/* The wait's own measure counts, where its beginning was heard of late or not at all. */
static void wake(struct pt_lock_thread *thread, const struct pt_lock_report *report, uint64_t time)
{
    uint64_t missed = thread->blame.waiting
                          ? report->length - MIN(report->length, time - thread->blame.wait_start)
                          : MIN(report->length, time - thread->blame.counted_until);

    pt_lock_thread_end_wait(thread, report->acquired, time);
    add_wait(thread, report, missed, time);
}

static void release(struct pt_lock_thread *thread, const struct pt_lock_report *report,
                    uint64_t time)
{
    struct pt_exact_lock *lock = lock_of(thread, report);
    pt_agent_context_id context = stack_of_hold(thread, report);

    if (lock)
        pt_blame_exact_release(lock, &thread->blame, context, report->length, report->unreported,
                               time);
}

static void resume(struct pt_lock_thread *thread, const struct pt_lock_report *report,
                   uint64_t time)
{
    struct pt_exact_lock *lock =
        pt_blame_exact_lock(thread->locks, &thread->blame, report->lock, NULL);

    if (lock)
        pt_blame_exact_resume(lock, &thread->blame, stack_of(thread, &report->site),
                              time - report->length);
}

bool pt_lock_thread_take_report(struct pt_lock_thread *thread,
                                const struct pt_agent_message *message, uint64_t time)
{
    struct pt_lock_report report;

    if (message->size != sizeof(report))
        return false;
    memcpy(&report, message->bytes, sizeof(report));
    if (report.kind >= PT_LOCK_KINDS)
        return false;

    report.length = MIN(report.length, time - thread->start_time);
    report.unreported = MIN(report.unreported, time - thread->start_time);
    if (report.event == PT_LOCK_WAITING)
        begin_wait(thread, &report, time);
    else if (report.event == PT_LOCK_WOKEN)
        wake(thread, &report, time);
    else if (report.event == PT_LOCK_WAITED)
        add_wait(thread, &report, report.length, time);
    else if (report.event == PT_LOCK_RELEASED)
        release(thread, &report, time);
    else if (report.event == PT_LOCK_RESUMED)
        resume(thread, &report, time);
    return true;
}
