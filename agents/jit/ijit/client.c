/* The library that JIT authors link: it finds a collector, and passes their events on. */
#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdlib.h>
#include <unistd.h>

#include "agents/jit/ijit/collector.h"
#include "agents/jit/ijit/jitprofiling.h"

/* Older collectors reserve the ids below 1000. */
#define FIRST_ID 1000
#define WATCH_MICROSECONDS 20000

static struct {
    __typeof__(NotifyEvent) *notify;
    __typeof__(prof_top_jit_mode) *mode; /* these two are NULL in another profiler's collector */
    __typeof__(prof_top_jit_end_thread) *end_thread;
    unsigned activity;
} collector;

static struct {
    pthread_mutex_t lock; /* held during a callback, which may itself register or finalize */
    iJIT_ModeChangedEx callback;
    void *user_data;
    unsigned flags;
    bool running;
} watch = {.lock = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP};

static atomic_bool finalized;

static void forget_watcher(void)
{
    watch.lock = (pthread_mutex_t)PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
    watch.running = false;
}

static void load_collector(void)
{
    const char *path = secure_getenv(PT_COLLECTOR_VARIABLE);
    void *library = path && *path ? dlopen(path, RTLD_NOW | RTLD_LOCAL) : NULL;
    __typeof__(Initialize) *initialize = library ? dlsym(library, "Initialize") : NULL;

    if (!initialize)
        return;
    collector.notify = dlsym(library, "NotifyEvent");
    collector.mode = dlsym(library, "prof_top_jit_mode");
    collector.end_thread = dlsym(library, "prof_top_jit_end_thread");
    collector.activity = collector.notify ? initialize() : iJIT_NOTHING_RUNNING;
    pthread_atfork(NULL, NULL, forget_watcher);
}

static bool is_active(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;

    pthread_once(&once, load_collector);
    return collector.activity && !finalized;
}

static unsigned current_flags(void)
{
    unsigned flags = iJIT_BE_NOTIFY_ON_LOAD | iJIT_BE_NOTIFY_ON_UNLOAD;

    if (!is_active())
        return iJIT_NO_NOTIFICATIONS;
    if (collector.activity == iJIT_CALLGRAPH_ON)
        flags |= iJIT_BE_NOTIFY_ON_METHOD_ENTRY | iJIT_BE_NOTIFY_ON_METHOD_EXIT;
    return collector.mode ? collector.mode() : flags;
}

int iJIT_NotifyEvent(iJIT_JVM_EVENT event, void *data)
{
    /* No tail call: the collector tells one space of ids from another by its caller. */
    return is_active() && collector.notify(event, data) != 0;
}

unsigned int iJIT_GetNewMethodID(void)
{
    static atomic_ullong next = FIRST_ID;
    unsigned long long id = next++;

    return id == (unsigned)id ? (unsigned)id : 0;
}

iJIT_IsProfilingActiveFlags iJIT_IsProfilingActive(void)
{
    if (!is_active())
        return iJIT_NOTHING_RUNNING;
    return current_flags() & iJIT_BE_NOTIFY_ON_METHOD_ENTRY ? iJIT_CALLGRAPH_ON : iJIT_SAMPLING_ON;
}

static void *run_watcher(void *unused)
{
    for (bool running = true; running;) {
        usleep(WATCH_MICROSECONDS);
        pthread_mutex_lock(&watch.lock);

        unsigned flags = current_flags();
        if (watch.callback && flags != watch.flags) {
            watch.flags = flags;
            watch.callback(watch.user_data, flags);
        }
        running = watch.running = watch.callback != NULL;
        pthread_mutex_unlock(&watch.lock);
    }
    return NULL;
}

/* It must not take the signals that the program's own threads wait for. */
static bool start_watcher(void)
{
    sigset_t all, before;
    pthread_t thread;

    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    bool started = pthread_create(&thread, NULL, run_watcher, NULL) == 0;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (started)
        pthread_detach(thread);
    return started;
}

void iJIT_RegisterCallbackEx(void *user_data, iJIT_ModeChangedEx callback)
{
    unsigned flags = callback ? current_flags() : iJIT_NO_NOTIFICATIONS;

    pthread_mutex_lock(&watch.lock);
    watch.callback = callback;
    watch.user_data = user_data;
    watch.flags = flags;
    if (callback && !watch.running && collector.mode && !finalized)
        watch.running = start_watcher();
    if (callback)
        callback(user_data, flags);
    pthread_mutex_unlock(&watch.lock);
}

void FinalizeThread(void)
{
    if (is_active() && collector.end_thread)
        collector.end_thread();
}

void FinalizeProcess(void)
{
    iJIT_RegisterCallbackEx(NULL, NULL);
    finalized = true;
}
