/* Level 3: preloads a library into a launched program, which reports its waits exactly. */
#include "agents/pthread/interposed/lock_thread.h"
#include "src/base/clock.h"
#include "src/base/locate.h"

#define REVIEW_INTERVAL (50 * PT_MILLISECOND)
#define LOADING_TIMEOUT (2 * PT_SECOND)

struct interposed_process {
    struct pt_blame_exact *locks;
    bool loaded;          /* has the library */
    uint64_t threaded_at; /* when it got a second thread, or 0 */
};

struct interposed_level {
    struct pt_pthread *agent;
    struct pt_agent_host *host;
    struct pt_lock_metrics metrics;
    GHashTable *processes; /* a set */
    bool any_loaded;
    uint64_t time; /* never goes back, whatever a target claims */
    uint64_t next_review;
};

static struct interposed_process *process_of(const struct pt_agent_process *process)
{
    return *pt_pthread_process_slot(process, PT_INTERPOSED_SLOT);
}

static uint64_t advance(struct interposed_level *level, uint64_t time)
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

static void *start(struct pt_pthread *agent, struct pt_agent_host *host)
{
    if (host->requested && !host->launching) {
        host->note(host, true, "--agent pthread adds nothing to a program that is already running",
                   "launch it: prof-top --agent pthread -- COMMAND");
    }
    if (!host->requested || !host->launching || !preload(host))
        return NULL;

    struct interposed_level *level = g_new(struct interposed_level, 1);
    *level = (struct interposed_level){agent, host, .processes = g_hash_table_new(NULL, NULL)};
    pt_lock_metrics_init(&level->metrics, host);
    return level;
}

static void finish(void *self)
{
    struct interposed_level *level = self;

    pt_lock_metrics_deinit(&level->metrics);
    g_hash_table_unref(level->processes);
    g_free(level);
}

static void sample(void *self, struct pt_agent_thread *handle, struct pt_agent_sample *taken)
{
    struct pt_lock_thread *thread = pt_pthread_level_thread(handle, PT_INTERPOSED_SLOT);

    advance(self, taken->time);
    if (thread && taken->of_first_event)
        pt_blame_exact_sample(&thread->blame, taken);
}

static void message(void *self, struct pt_agent_thread *handle,
                    const struct pt_agent_message *posted)
{
    struct interposed_level *level = self;
    struct pt_lock_thread *thread = pt_pthread_level_thread(handle, PT_INTERPOSED_SLOT);

    if (thread && pt_lock_thread_take_report(thread, posted, advance(level, posted->time)))
        process_of(handle->process)->loaded = level->any_loaded = true;
}

static void end_wait(void *tid, void *thread, void *level)
{
    pt_lock_thread_end_wait(thread, false, ((struct interposed_level *)level)->time);
}

static void end_waits(void *process, void *unused, void *level)
{
    pt_blame_exact_foreach_thread(((struct interposed_process *)process)->locks, end_wait, level);
}

static void check_loaded(struct interposed_level *level, const struct interposed_process *process)
{
    if (process->loaded || !process->threaded_at)
        return;
    level->host->note(level->host, true,
                      "the locks of a program with threads are seen only from outside: it did not "
                      "load the pthread "
                      "agent, so it is static or 32-bit, or its user or environment was changed",
                      NULL);
}

static void process_start(void *self, struct pt_agent_process *handle, uint64_t time)
{
    struct interposed_level *level = self;
    struct interposed_process *process = g_new0(struct interposed_process, 1);

    process->locks = pt_blame_exact_create(&level->metrics, PT_LOCK_WAKING_TIME);
    /* Until it execs, it has what its parent had. The first is met only after its exec. */
    process->loaded = handle->parent ? process_of(handle->parent)->loaded : level->any_loaded;
    *pt_pthread_process_slot(handle, PT_INTERPOSED_SLOT) = process;
    g_hash_table_add(level->processes, process);
}

static void process_exec(void *self, struct pt_agent_process *handle, uint64_t time)
{
    struct interposed_process *process = process_of(handle);

    time = advance(self, time);
    check_loaded(self, process);
    end_waits(process, NULL, self);
    pt_blame_exact_forget_locks(process->locks, time);
    process->loaded = false;
    process->threaded_at = 0;
}

static void process_end(void *self, struct pt_agent_process *handle)
{
    struct interposed_level *level = self;
    struct interposed_process *process = process_of(handle);

    check_loaded(level, process);
    g_hash_table_remove(level->processes, process);
    pt_blame_exact_destroy(process->locks);
    g_free(process);
}

static void thread_start(void *self, struct pt_agent_thread *handle, uint64_t time)
{
    struct interposed_level *level = self;
    struct interposed_process *process = process_of(handle->process);
    struct pt_lock_thread *thread = g_new(struct pt_lock_thread, 1);

    *thread = (struct pt_lock_thread){{.handle = handle},
                                      level->agent,
                                      level->host,
                                      process->locks,
                                      .start_time = advance(level, time)};
    *pt_pthread_thread_slot(handle, PT_INTERPOSED_SLOT) = thread;
    pt_blame_exact_add_thread(process->locks, &thread->blame, level->time);
    if (handle->tid != handle->process->pid && !process->threaded_at)
        process->threaded_at = level->time;
}

static void thread_event(void *self, struct pt_agent_thread *handle,
                         enum pt_agent_thread_event event, uint64_t time)
{
    struct pt_lock_thread *thread = pt_pthread_level_thread(handle, PT_INTERPOSED_SLOT);

    if (!thread)
        return;
    time = advance(self, time);
    pt_blame_exact_switch(&thread->blame, event == PT_AGENT_PREEMPTED, time);
    if (event == PT_AGENT_EXITED)
        pt_lock_thread_end_wait(thread, false, time);
}

static void thread_end(void *self, struct pt_agent_thread *handle)
{
    struct interposed_level *level = self;
    struct pt_lock_thread *thread = pt_pthread_level_thread(handle, PT_INTERPOSED_SLOT);

    pt_lock_thread_end_wait(thread, false, level->time);
    pt_blame_exact_remove_thread(thread->locks, &thread->blame, level->time);
    g_free(thread);
}

/* The end of a wait may be among what was lost. If it is not, it still tells the wait's length. */
static void lost(void *self, uint64_t time)
{
    struct interposed_level *level = self;

    advance(level, time);
    g_hash_table_foreach(level->processes, end_waits, level);
}

static void review_process(void *key, void *unused, void *self)
{
    struct interposed_level *level = self;
    struct interposed_process *process = key;

    pt_blame_exact_review(process->locks, level->time);
    if (process->threaded_at + LOADING_TIMEOUT < level->time)
        check_loaded(level, process);
}

static void after_batch(void *self, uint64_t time)
{
    struct interposed_level *level = self;

    if (advance(level, time) < level->next_review)
        return;
    level->next_review = level->time + REVIEW_INTERVAL;
    g_hash_table_foreach(level->processes, review_process, level);
}

const struct pt_pthread_level pt_interposed_level = {
    .number = 3,
    .summary = "timed inside the program, as are holders; idleness is an estimate",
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
