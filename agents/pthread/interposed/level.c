#include "agents/pthread/interposed/level.h"

#include "agents/pthread/interposed/reports.h"
#include "src/base/clock.h"
#include "src/base/locate.h"

#define REVIEW_GAP (50 * PT_MILLISECOND)
#define LOADING_PATIENCE (2 * PT_SECOND)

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

    struct pt_interposed *level = g_new0(struct pt_interposed, 1);
    level->core = core;
    level->host = host;
    level->books.sums = pt_sums_create(host);
    level->books.wait = host->add_metric(host, "lock-wait", PT_AGENT_NANOSECONDS);
    level->books.blame = host->add_metric(host, "lock-blame", PT_AGENT_NANOSECONDS);
    level->books.unknown_holder = host->extend_context(
        host, 0, host->intern_frame(host, &(struct pt_agent_frame){.name = "[unknown holder]"}));
    level->names = pt_lock_names_create(host);
    level->processes = g_hash_table_new(NULL, NULL);
    return level;
}

static void finish(void *self)
{
    struct pt_interposed *level = self;

    pt_sums_destroy(level->books.sums);
    pt_lock_names_destroy(level->names);
    g_hash_table_unref(level->processes);
    g_free(level);
}

static void sample(void *self, struct pt_agent_thread *thread, struct pt_agent_sample *taken)
{
    struct pt_lock_thread *party = party_of(thread);

    advance(self, taken->time);
    if (party && taken->of_first_event)
        pt_lock_thread_add_sample(party, taken);
}

static void end_waits(struct pt_interposed *level, const struct pt_interposed_process *process)
{
    GHashTableIter parties;
    void *party;

    g_hash_table_iter_init(&parties, process->parties);
    while (g_hash_table_iter_next(&parties, NULL, &party))
        pt_interposed_end_wait(level, party, false);
}

static gboolean write_off(void *address, void *contest, void *level)
{
    pt_blame_exact_write_off(contest, ((struct pt_interposed *)level)->time);
    return true;
}

static void check_loaded(struct pt_interposed *level, struct pt_interposed_process *process)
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
    struct pt_interposed *level = self;
    struct pt_interposed_process *process = g_new(struct pt_interposed_process, 1);

    /* Until it execs, it has what its parent had. The first is met only after its exec. */
    *process = (struct pt_interposed_process){
        shown, g_hash_table_new(NULL, NULL),
        g_hash_table_new_full(g_int64_hash, g_int64_equal, NULL, g_free),
        .loaded = shown->parent ? process_of(shown->parent)->loaded : level->any_loaded};
    *pt_pthread_process_slot(shown) = process;
    g_hash_table_add(level->processes, process);
}

static void process_exec(void *self, struct pt_agent_process *shown, uint64_t time)
{
    struct pt_interposed_process *process = process_of(shown);

    advance(self, time);
    check_loaded(self, process);
    end_waits(self, process);
    g_hash_table_foreach_remove(process->contests, write_off, self);
    process->loaded = false;
    process->threaded_at = 0;
}

static void process_end(void *self, struct pt_agent_process *shown)
{
    struct pt_interposed *level = self;
    struct pt_interposed_process *process = process_of(shown);

    check_loaded(level, process);
    g_hash_table_remove(level->processes, process);
    g_hash_table_unref(process->contests);
    g_hash_table_unref(process->parties);
    g_free(process);
}

static void thread_start(void *self, struct pt_agent_thread *thread, uint64_t time)
{
    struct pt_interposed_process *process = process_of(thread->process);
    struct pt_lock_thread *party = g_new0(struct pt_lock_thread, 1);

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
    struct pt_lock_thread *party = party_of(thread);

    if (!party)
        return;
    pt_lock_thread_switch(party, event, advance(self, time));
    if (event == PT_AGENT_EXITED)
        pt_interposed_end_wait(self, party, false);
}

static void thread_end(void *self, struct pt_agent_thread *thread)
{
    struct pt_interposed *level = self;
    struct pt_interposed_process *process = process_of(thread->process);
    struct pt_lock_thread *party = party_of(thread);

    pt_interposed_end_wait(level, party, false);
    if (g_hash_table_size(process->parties) == 1)
        g_hash_table_foreach_remove(process->contests, write_off, level);
    g_hash_table_remove(process->parties, GUINT_TO_POINTER(thread->tid));
    pt_sums_flush(level->books.sums);
    g_free(party);
}

/* The end of a wait may be among what was lost. If it is not, it still tells the wait's length. */
static void lost(void *self, uint64_t time)
{
    struct pt_interposed *level = self;
    GHashTableIter processes;
    void *process;

    advance(level, time);
    g_hash_table_iter_init(&processes, level->processes);
    while (g_hash_table_iter_next(&processes, &process, NULL))
        end_waits(level, process);
}

static gboolean is_over(void *address, void *contest, void *level)
{
    return !pt_blame_exact_review(contest, ((struct pt_interposed *)level)->time);
}

static void review_process(void *key, void *unused, void *self)
{
    struct pt_interposed *level = self;
    struct pt_interposed_process *process = key;

    g_hash_table_foreach_remove(process->contests, is_over, level);
    if (process->threaded_at + LOADING_PATIENCE < level->time)
        check_loaded(level, process);
}

static void after_batch(void *self, uint64_t time)
{
    struct pt_interposed *level = self;

    if (advance(level, time) < level->next_review)
        return;
    level->next_review = level->time + REVIEW_GAP;
    g_hash_table_foreach(level->processes, review_process, level);
    pt_sums_flush(level->books.sums);
}

const struct pt_pthread_level pt_interposed_level = {
    .number = 3,
    .summary = "locks, with exact times",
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
              .message = pt_interposed_take_report},
};
