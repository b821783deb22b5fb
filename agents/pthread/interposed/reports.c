#include "agents/pthread/interposed/reports.h"

#define MAX_CONTESTS 65536 /* at a time, in one process */

static const struct {
    const char *name;
    enum pt_wait_reason reason;
} kinds[PT_LOCK_KINDS] = {
    [PT_LOCK_MUTEX] = {"mutex", PT_WAIT_LOCK},
    [PT_LOCK_READ_WRITE] = {"rwlock", PT_WAIT_LOCK},
    [PT_LOCK_SPIN] = {"spinlock", PT_WAIT_LOCK},
    [PT_LOCK_SEMAPHORE] = {"semaphore", PT_WAIT_SEMAPHORE},
    [PT_LOCK_CONDITION] = {NULL, PT_WAIT_CONDITION},
    [PT_LOCK_BARRIER] = {NULL, PT_WAIT_BARRIER},
    [PT_LOCK_JOIN] = {NULL, PT_WAIT_JOIN},
};

/* NULL for what nobody can hold. */
static struct pt_timed_lock *contest_of(struct pt_interposed *level,
                                        const struct pt_lock_thread *party,
                                        const struct pt_lock_report *report)
{
    const struct pt_interposed_process *process = process_of(party->thread->process);

    if (!kinds[report->kind].name)
        return NULL;

    struct pt_timed_lock *contest = g_hash_table_lookup(process->contests, &report->lock);
    if (contest)
        return contest;
    if (g_hash_table_size(process->contests) == MAX_CONTESTS) {
        level->host->note(
            level->host, true,
            "more than " G_STRINGIFY(
                MAX_CONTESTS) " locks were contended at once, and the rest are left out",
            NULL);
        return NULL;
    }

    pt_agent_datum_id datum =
        pt_lock_names_intern(level->names, process->shown, report->lock, kinds[report->kind].name);
    contest = g_new(struct pt_timed_lock, 1);
    *contest = (struct pt_timed_lock){.address = report->lock,
                                      .books = &level->books,
                                      .parties = process->parties,
                                      .datum = datum,
                                      .shared = report->kind == PT_LOCK_READ_WRITE ||
                                                report->kind == PT_LOCK_SEMAPHORE,
                                      .is_lock = report->kind != PT_LOCK_SEMAPHORE};
    g_hash_table_insert(process->contests, &contest->address, contest);
    return contest;
}

void pt_interposed_end_wait(struct pt_interposed *level, struct pt_lock_thread *party,
                            bool acquired)
{
    if (party->waiting)
        pt_pthread_end_wait(level->core, party->thread, level->time);
    party->waiting = false;
    if (party->contest)
        pt_blame_exact_leave(party, level->time, acquired);
}

static void begin_wait(struct pt_interposed *level, struct pt_lock_thread *party,
                       const struct pt_lock_report *report)
{
    struct pt_timed_lock *contest = contest_of(level, party, report);
    struct pt_wait wait = {.reason = kinds[report->kind].reason,
                           .context = pt_lock_thread_locate(party, level->host, &report->site),
                           .spinning = report->kind == PT_LOCK_SPIN,
                           .lasting = true};

    pt_interposed_end_wait(level, party, false);
    party->waiting = true;
    party->wait_context = wait.context;
    party->wait_start = level->time;
    pt_pthread_begin_wait(level->core, party->thread, &wait, level->time);
    if (contest)
        pt_blame_exact_join(contest, party, report->holder);
}

static void add_wait(struct pt_interposed *level, struct pt_lock_thread *party,
                     const struct pt_lock_report *report, uint64_t length)
{
    struct pt_timed_lock *contest = length ? contest_of(level, party, report) : NULL;

    if (contest)
        pt_blame_exact_add_wait(contest, party,
                                pt_lock_thread_locate(party, level->host, &report->site),
                                level->time, length);
}

/* The wait's own measure counts, where its beginning was heard of late or not at all. */
static void wake(struct pt_interposed *level, struct pt_lock_thread *party,
                 const struct pt_lock_report *report)
{
    uint64_t missed = party->waiting
                          ? report->length - MIN(report->length, level->time - party->wait_start)
                          : MIN(report->length, level->time - party->counted_until);

    pt_interposed_end_wait(level, party, report->acquired);
    add_wait(level, party, report, missed);
}

static void release(struct pt_interposed *level, struct pt_lock_thread *party,
                    const struct pt_lock_report *report)
{
    struct pt_timed_lock *contest = contest_of(level, party, report);
    struct pt_lock_hold hold = {party->thread->tid,
                                pt_lock_thread_locate_hold(party, level->host, report),
                                report->length, level->time};

    if (contest)
        pt_blame_exact_release(contest, party, &hold, report->unreported);
}

static void resume(struct pt_interposed *level, struct pt_lock_thread *party,
                   const struct pt_lock_report *report)
{
    const struct pt_interposed_process *process = process_of(party->thread->process);
    struct pt_timed_lock *contest = g_hash_table_lookup(process->contests, &report->lock);

    if (contest)
        pt_blame_exact_resume(contest, party,
                              pt_lock_thread_locate(party, level->host, &report->site),
                              level->time - report->length);
}

void pt_interposed_take_report(void *self, struct pt_agent_thread *thread,
                               const struct pt_agent_message *posted)
{
    struct pt_interposed *level = self;
    struct pt_lock_thread *party = party_of(thread);
    struct pt_lock_report report;

    if (!party || posted->size != sizeof(report))
        return;
    memcpy(&report, posted->bytes, sizeof(report));
    if (report.kind >= PT_LOCK_KINDS)
        return;

    uint64_t lifetime = advance(level, posted->time) - party->start_time;
    report.length = MIN(report.length, lifetime);
    report.unreported = MIN(report.unreported, lifetime);
    process_of(thread->process)->loaded = level->any_loaded = true;
    if (report.event == PT_LOCK_WAITING)
        begin_wait(level, party, &report);
    else if (report.event == PT_LOCK_WOKEN)
        wake(level, party, &report);
    else if (report.event == PT_LOCK_WAITED)
        add_wait(level, party, &report, report.length);
    else if (report.event == PT_LOCK_RELEASED)
        release(level, party, &report);
    else if (report.event == PT_LOCK_RESUMED)
        resume(level, party, &report);
}
