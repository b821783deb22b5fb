#include "agents/pthread/interposed/level.h"

#include "agents/pthread/interposed/contest.h"
#include "src/base/clock.h"
#include "src/base/locate.h"

#define REVIEW_GAP (50 * PT_MILLISECOND)
#define LOADING_PATIENCE (2 * PT_SECOND)
#define MAX_CONTESTS 65536 /* at a time, in one process */
#define MAX_DATUM 100000

struct process {
    struct pt_agent_process *shown;
    GHashTable *parties;  /* by thread id */
    GHashTable *contests; /* by address */
    bool loaded;          /* has the library */
    uint64_t threaded_at; /* when it got a second thread, or 0 */
};

struct level {
    struct pt_pthread *core;
    struct pt_agent_host *host;
    struct pt_lock_books books;
    GHashTable *processes; /* a set */
    pt_agent_datum_id highest_datum;
    uint64_t time; /* never goes back, whatever a target claims */
    uint64_t next_review;
};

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

static struct pt_party *party_of(const struct pt_agent_thread *thread)
{
    return thread->tid ? *pt_pthread_thread_slot(thread) : NULL;
}

static struct process *process_of(const struct pt_agent_process *process)
{
    return *pt_pthread_process_slot(process);
}

static uint64_t advance(struct level *level, uint64_t time)
{
    return level->time = MAX(level->time, time);
}

static bool preload(struct pt_agent_host *host)
{
    g_autofree char *library = pt_agent_file(PT_LOCKS_LIBRARY);

    if (!library || strpbrk(library, ": ")) {
        host->note(host, true,
                   library ? "cannot preload " PT_LOCKS_LIBRARY ": its path has a space or a colon"
                           : "cannot preload " PT_LOCKS_LIBRARY ": it is missing",
                   "install prof-top again, in a folder with a plain name");
        return false;
    }
    if (!host->open_channel(host, PT_LOCKS_VARIABLE,
                            PT_LOCKS_STACK_LIMIT + sizeof(struct pt_lock_report)))
        return false;
    host->set_environment(host, "LD_PRELOAD", library, ":");
    /* AddressSanitizer would otherwise refuse to start behind another library. */
    host->set_environment(host, "ASAN_OPTIONS", "verify_asan_link_order=0", ":");
    return true;
}

static void *start(struct pt_pthread *core, struct pt_agent_host *host)
{
    if (host->requested && !host->launching) {
        host->note(host, true, "--agent pthread adds nothing to a program that is already running",
                   "launch it: prof-top --agent pthread -- COMMAND");
    }
    if (!host->requested || !host->launching || !preload(host))
        return NULL;

    struct level *level = g_new0(struct level, 1);
    level->core = core;
    level->host = host;
    level->books.sums = pt_sums_create(host);
    level->books.wait = host->add_metric(host, "lock-wait", PT_AGENT_NANOSECONDS);
    level->books.blame = host->add_metric(host, "lock-blame", PT_AGENT_NANOSECONDS);
    level->books.unknown_holder = host->extend_context(
        host, 0, host->intern_frame(host, &(struct pt_agent_frame){.name = "[unknown holder]"}));
    level->processes = g_hash_table_new(NULL, NULL);
    return level;
}

static void finish(void *self)
{
    struct level *level = self;

    pt_sums_destroy(level->books.sums);
    g_hash_table_unref(level->processes);
    g_free(level);
}

/* Reports */

static pt_agent_datum_id name_lock(struct level *level, const struct process *process,
                                   const struct pt_lock_report *report)
{
    struct pt_agent_host *host = level->host;

    if (level->highest_datum >= MAX_DATUM) {
        host->note(host, true, "there are too many contended locks, so further ones go unnamed",
                   NULL);
        return 0;
    }

    pt_agent_datum_id datum =
        host->intern_datum(host, process->shown, report->lock, kinds[report->kind].name);
    level->highest_datum = MAX(level->highest_datum, datum);
    return datum;
}

/* NULL for what nobody can hold. */
static struct pt_contest *contest_of(struct level *level, const struct pt_party *party,
                                     const struct pt_lock_report *report)
{
    const struct process *process = process_of(party->thread->process);

    if (!kinds[report->kind].name)
        return NULL;

    struct pt_contest *contest = g_hash_table_lookup(process->contests, &report->lock);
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
    contest = g_new(struct pt_contest, 1);
    *contest = (struct pt_contest){.address = report->lock,
                                   .books = &level->books,
                                   .parties = process->parties,
                                   .datum = name_lock(level, process, report),
                                   .shared = report->kind == PT_LOCK_READ_WRITE ||
                                             report->kind == PT_LOCK_SEMAPHORE,
                                   .is_lock = report->kind != PT_LOCK_SEMAPHORE};
    g_hash_table_insert(process->contests, &contest->address, contest);
    return contest;
}

static void end_wait(struct level *level, struct pt_party *party, bool acquired)
{
    if (party->waiting)
        pt_pthread_end_wait(level->core, party->thread, level->time);
    party->waiting = false;
    if (party->contest)
        pt_contest_leave(party, level->time, acquired);
}

static void begin_wait(struct level *level, struct pt_party *party,
                       const struct pt_lock_report *report)
{
    struct pt_contest *contest = contest_of(level, party, report);
    struct pt_wait wait = {.reason = kinds[report->kind].reason,
                           .context = pt_party_locate(party, level->host, &report->site),
                           .spinning = report->kind == PT_LOCK_SPIN,
                           .lasting = true};

    end_wait(level, party, false);
    party->waiting = true;
    party->wait_context = wait.context;
    party->wait_start = level->time;
    pt_pthread_begin_wait(level->core, party->thread, &wait, level->time);
    if (contest)
        pt_contest_join(contest, party, report->holder);
}

static void add_wait(struct level *level, struct pt_party *party,
                     const struct pt_lock_report *report, uint64_t length)
{
    struct pt_contest *contest = length ? contest_of(level, party, report) : NULL;

    if (contest)
        pt_contest_add_wait(contest, party, pt_party_locate(party, level->host, &report->site),
                            level->time, length);
}

/* The wait's own measure counts, where its beginning was heard of late or not at all. */
static void wake(struct level *level, struct pt_party *party, const struct pt_lock_report *report)
{
    uint64_t missed = party->waiting
                          ? report->length - MIN(report->length, level->time - party->wait_start)
                          : MIN(report->length, level->time - party->counted_until);

    end_wait(level, party, report->acquired);
    add_wait(level, party, report, missed);
}

static void release(struct level *level, struct pt_party *party,
                    const struct pt_lock_report *report)
{
    struct pt_contest *contest = contest_of(level, party, report);
    struct pt_contest_hold hold = {party->thread->tid,
                                   pt_party_locate_hold(party, level->host, report), report->length,
                                   level->time};

    if (contest)
        pt_contest_release(contest, party, &hold, report->unreported);
}

static void message(void *self, struct pt_agent_thread *thread,
                    const struct pt_agent_message *posted)
{
    struct level *level = self;
    struct pt_party *party = party_of(thread);
    struct pt_lock_report report;

    if (!party || posted->size != sizeof(report))
        return;
    memcpy(&report, posted->bytes, sizeof(report));
    if (report.kind >= PT_LOCK_KINDS)
        return;

    uint64_t lifetime = advance(level, posted->time) - party->start_time;
    report.length = MIN(report.length, lifetime);
    report.unreported = MIN(report.unreported, lifetime);
    process_of(thread->process)->loaded = true;
    if (report.event == PT_LOCK_WAITING)
        begin_wait(level, party, &report);
    else if (report.event == PT_LOCK_WOKEN)
        wake(level, party, &report);
    else if (report.event == PT_LOCK_WAITED)
        add_wait(level, party, &report, report.length);
    else if (report.event == PT_LOCK_RELEASED)
        release(level, party, &report);
}

static void sample(void *self, struct pt_agent_thread *thread, struct pt_agent_sample *taken)
{
    struct pt_party *party = party_of(thread);

    advance(self, taken->time);
    if (party && taken->of_first_event)
        pt_party_add_sample(party, taken);
}

/* Processes and threads */

static void end_waits(struct level *level, const struct process *process)
{
    GHashTableIter parties;
    void *party;

    g_hash_table_iter_init(&parties, process->parties);
    while (g_hash_table_iter_next(&parties, NULL, &party))
        end_wait(level, party, false);
}

static gboolean write_off(void *address, void *contest, void *level)
{
    pt_contest_write_off(contest, ((struct level *)level)->time);
    return true;
}

static void check_loaded(struct level *level, struct process *process)
{
    if (process->loaded || !process->threaded_at)
        return;
    level->host->note(
        level->host, true,
        "the locks of a program with threads are missing: it did not load the pthread "
        "agent, so it is static or 32-bit, or its user or environment was changed",
        "as root, and without --agent pthread, locks are followed from outside");
}

static void process_start(void *self, struct pt_agent_process *shown, uint64_t time)
{
    struct level *level = self;
    struct process *process = g_new(struct process, 1);

    /* Until it execs, it has what its parent had. */
    *process = (struct process){shown, g_hash_table_new(NULL, NULL),
                                g_hash_table_new_full(g_int64_hash, g_int64_equal, NULL, g_free),
                                .loaded = true};
    *pt_pthread_process_slot(shown) = process;
    g_hash_table_add(level->processes, process);
}

static void process_exec(void *self, struct pt_agent_process *shown, uint64_t time)
{
    struct process *process = process_of(shown);

    advance(self, time);
    check_loaded(self, process);
    end_waits(self, process);
    g_hash_table_foreach_remove(process->contests, write_off, self);
    process->loaded = false;
    process->threaded_at = 0;
}

static void process_end(void *self, struct pt_agent_process *shown)
{
    struct level *level = self;
    struct process *process = process_of(shown);

    check_loaded(level, process);
    g_hash_table_remove(level->processes, process);
    g_hash_table_unref(process->contests);
    g_hash_table_unref(process->parties);
    g_free(process);
}

static void thread_start(void *self, struct pt_agent_thread *thread, uint64_t time)
{
    struct process *process = process_of(thread->process);
    struct pt_party *party = g_new0(struct pt_party, 1);

    party->thread = thread;
    party->start_time = party->counted_until = advance(self, time);
    *pt_pthread_thread_slot(thread) = party;
    g_hash_table_insert(process->parties, GUINT_TO_POINTER(thread->tid), party);
    if (thread->tid != thread->process->pid && !process->threaded_at)
        process->threaded_at = party->start_time;
}

static void thread_event(void *self, struct pt_agent_thread *thread,
                         enum pt_agent_thread_event event, uint64_t time)
{
    if (event != PT_AGENT_EXITED || !party_of(thread))
        return;
    advance(self, time);
    end_wait(self, party_of(thread), false);
}

static void thread_end(void *self, struct pt_agent_thread *thread)
{
    struct level *level = self;
    struct process *process = process_of(thread->process);
    struct pt_party *party = party_of(thread);
    void *tid = GUINT_TO_POINTER(thread->tid);

    end_wait(level, party, false);
    /* A newer thread may have its id by now. */
    if (g_hash_table_lookup(process->parties, tid) == party) {
        if (g_hash_table_size(process->parties) == 1)
            g_hash_table_foreach_remove(process->contests, write_off, level);
        g_hash_table_remove(process->parties, tid);
    }
    pt_sums_flush(level->books.sums);
    g_free(party);
}

/* The end of a wait may be among what was lost. If it is not, it still tells the wait's length. */
static void lost(void *self, uint64_t time)
{
    struct level *level = self;
    GHashTableIter processes;
    void *process;

    advance(level, time);
    g_hash_table_iter_init(&processes, level->processes);
    while (g_hash_table_iter_next(&processes, &process, NULL))
        end_waits(level, process);
}

static gboolean is_over(void *address, void *contest, void *level)
{
    return !pt_contest_review(contest, ((struct level *)level)->time);
}

static void review_process(void *key, void *unused, void *self)
{
    struct level *level = self;
    struct process *process = key;

    g_hash_table_foreach_remove(process->contests, is_over, level);
    if (process->threaded_at + LOADING_PATIENCE < level->time)
        check_loaded(level, process);
}

static void after_batch(void *self, uint64_t time)
{
    struct level *level = self;

    if (advance(level, time) < level->next_review)
        return;
    level->next_review = level->time + REVIEW_GAP;
    g_hash_table_foreach(level->processes, review_process, level);
    pt_sums_flush(level->books.sums);
}

const struct pt_pthread_level pt_interposed_level = {
    .number = 3,
    .summary = "a preloaded library times every wait, and names the holders of locks",
    .start = start,
    .hooks = {.finish = finish,
              .process_start = process_start,
              .process_exec = process_exec,
              .process_end = process_end,
              .thread_start = thread_start,
              .thread_event = thread_event,
              .thread_end = thread_end,
              .lost = lost,
              .after_batch = after_batch,
              .sample = sample,
              .message = message},
};
