/* Starts the engine in each program, thread and child process, and takes it down with a thread. */
#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <threads.h>
#include <unistd.h>

#include "agents/runtime/signal/mappings.h"
#include "agents/runtime/signal/sampling.h"
#include "agents/runtime/signal/signals.h"
#include "agents/runtime/signal/trampoline.h"

#define GUARD_SIZE ((size_t)64 << 10)
#define HANDLER_ENTRY_SIZE 1024 /* what the handler uses before it is on its own stack */

struct thread_memory {
    char guard[GUARD_SIZE];
    struct pt_sampled_thread thread;
};

struct thread_start {
    void *(*routine)(void *);
    void *argument;
    uint32_t parent_tid;
    uint64_t kept_open; /* the part of its parent's mask that the kernel does not pass on */
};

static pthread_key_t memory_key;

static void tell_of_task(enum pt_signal_kind kind, uint32_t parent_pid, uint32_t parent_tid)
{
    struct pt_signal_task record = {kind, parent_pid, parent_tid, ""};

    prctl(PR_GET_NAME, record.name);
    pt_signal_send(&record, sizeof(record));
}

static int next_sigaltstack(const stack_t *stack, stack_t *previous)
{
    return PT_NEXT(sigaltstack)(stack, previous);
}

static void use_handler_stack(struct pt_sampled_thread *thread)
{
    next_sigaltstack(
        &(stack_t){.ss_sp = thread->handler_stack, .ss_size = sizeof(thread->handler_stack)}, NULL);
}

/* The kernel accepts a stack that cannot hold this CPU's registers, and kills the program at the
 * first signal. Without samples, none might ever have come. */
PT_EXPORTED int sigaltstack(const stack_t *ss, stack_t *oss)
{
    struct pt_sampled_thread *thread = pt_sampled_thread;

    if (!thread || !ss || ss->ss_flags & SS_DISABLE ||
        ss->ss_size >= getauxval(AT_MINSIGSTKSZ) + HANDLER_ENTRY_SIZE)
        return next_sigaltstack(ss, oss);

    uint64_t mask = pt_signals_block_all();
    int result = next_sigaltstack(ss, oss);
    if (!result)
        use_handler_stack(thread);
    pt_signals_set_mask(mask);
    return result;
}

static struct thread_memory *map_thread_memory(void)
{
    struct thread_memory *memory =
        mmap(NULL, sizeof(*memory), PROT_READ | PROT_WRITE,
             MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK, -1, 0);
    stack_t stack;

    if (memory == MAP_FAILED) {
        pt_signal_complain(PT_SIGNAL_NO_COUNTER, errno);
        return NULL;
    }
    mprotect(memory->guard, GUARD_SIZE, PROT_NONE);
    if (!sigaltstack(NULL, &stack) && stack.ss_flags & SS_DISABLE)
        use_handler_stack(&memory->thread);
    return memory;
}

static void start_thread(uint32_t parent_tid, uint64_t kept_open)
{
    uint64_t mask = pt_signals_block_all();

    pt_signal_identify();
    if (parent_tid)
        tell_of_task(PT_SIGNAL_FORK, pt_signal_engine.pid, parent_tid);
    mask = pt_signals_admit(mask | kept_open);

    struct thread_memory *memory = map_thread_memory();
    if (memory) {
        pthread_setspecific(memory_key, memory);
        pt_sampled_thread = &memory->thread;
        pt_counters_start(&memory->thread.counters, pt_signals_number());
    }
    pt_signals_set_mask(mask);
}

static void end_thread(void *data)
{
    static PT_THREAD_LOCAL bool waited;
    struct thread_memory *memory = data;
    stack_t stack;

    /* One more round, so that the program's own destructors are sampled. */
    if (!waited) {
        waited = true;
        pthread_setspecific(memory_key, memory);
        return;
    }
    if (pt_signal_engine.pid != (uint32_t)getpid())
        return;

    uint64_t mask = pt_signals_block_all();
    pt_sampled_thread = NULL;
    pt_counters_stop(&memory->thread.counters);
    tell_of_task(PT_SIGNAL_EXIT, 0, 0);
    sigaltstack(NULL, &stack);
    if (stack.ss_sp != memory->thread.handler_stack ||
        !sigaltstack(&(stack_t){.ss_flags = SS_DISABLE}, NULL))
        munmap(memory, sizeof(*memory));
    pt_signals_set_mask(mask);
}

static bool shares_pid_namespace(void)
{
    struct stat status;

    if (stat("/proc/self/ns/pid", &status) ||
        status.st_ino == pt_signal_engine.settings.pid_namespace)
        return true;
    pt_signal_complain(PT_SIGNAL_PID_NAMESPACE, 0);
    return false;
}

static void start_child(void)
{
    struct pt_sampled_thread *thread = pt_sampled_thread;
    uint32_t parent_pid = pt_signal_engine.pid;
    uint32_t parent_tid = pt_signal_tid;
    int saved_errno = errno;
    uint64_t mask = pt_signals_block_all();

    pt_sampled_thread = NULL;
    pthread_setspecific(memory_key, NULL);
    pt_signal_engine.pid = 0;
    if (parent_pid && !pt_channel_is_gone(&pt_signal_engine.channel) && shares_pid_namespace()) {
        pt_signal_identify();
        tell_of_task(PT_SIGNAL_FORK, parent_pid, parent_tid);
        pt_mappings_forget();
        if (thread) {
            pt_pages_forget(&thread->pages);
            thread->trust = 0;
            *thread->name = 0;
            pthread_setspecific(memory_key,
                                (char *)thread - offsetof(struct thread_memory, thread));
            pt_sampled_thread = thread;
            pt_counters_start(&thread->counters, pt_signals_number());
        }
    }
    pt_signals_set_mask(mask);
    errno = saved_errno;
}

static bool read_settings(struct pt_signal_settings *settings)
{
    const char *text = secure_getenv(PT_SIGNAL_SETTINGS_VARIABLE);
    size_t size = text ? strlen(text) / 2 : 0;

    for (size_t i = 0; i < size && i < sizeof(*settings); i++)
        ((uint8_t *)settings)[i] = strtoul((char[]){text[2 * i], text[2 * i + 1], 0}, NULL, 16);
    return settings->event_count <= PT_SIGNAL_MAX_EVENTS &&
           size == (size_t)((char *)&settings->events[settings->event_count] - (char *)settings);
}

static void start_program(void)
{
    int saved_errno = errno;

    if (read_settings(&pt_signal_engine.settings) &&
        pt_channel_open(&pt_signal_engine.channel, PT_SIGNAL_CHANNEL_VARIABLE) &&
        !pt_channel_is_gone(&pt_signal_engine.channel) && shares_pid_namespace() &&
        !pthread_key_create(&memory_key, end_thread)) {
        pt_signal_identify();
        /* A child of posix_spawn() or vfork() has not been heard of yet. */
        tell_of_task(PT_SIGNAL_FORK, getppid(), getppid());
        tell_of_task(PT_SIGNAL_EXEC, 0, 0);
        pt_mappings_start();
        pt_trampoline_start();
        pt_signals_start();
        pthread_atfork(NULL, NULL, start_child);
        start_thread(0, 0);
    }
    errno = saved_errno;
}

/* The constructors of other libraries run before ours, and may start threads. */
__attribute__((constructor)) static void start_once(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;

    pthread_once(&once, start_program);
}

/* Leaves by a jump, so that it is in no stack. */
static void *run_thread(void *data)
{
    struct thread_start start = *(struct thread_start *)data;

    munmap(data, sizeof(start));
    start_thread(start.parent_tid, start.kept_open);
    errno = 0;
    return start.routine(start.argument);
}

/* Not from malloc(), which would give each new thread an arena as it freed this. */
static struct thread_start *prepare_start(void *(*routine)(void *), void *argument)
{
    start_once();
    if (pt_signal_engine.pid != (uint32_t)getpid() || pt_channel_is_gone(&pt_signal_engine.channel))
        return NULL;

    struct thread_start *start =
        mmap(NULL, sizeof(*start), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (start == MAP_FAILED)
        return NULL;
    *start = (struct thread_start){routine, argument, gettid(), pt_signals_kept_open()};
    return start;
}

PT_EXPORTED int pthread_create(pthread_t *newthread, const pthread_attr_t *attr,
                               void *(*start_routine)(void *), void *arg)
{
    struct thread_start *start = prepare_start(start_routine, arg);
    int failure = PT_NEXT(pthread_create)(newthread, attr, start ? run_thread : start_routine,
                                          start ? start : arg);

    if (failure && start)
        munmap(start, sizeof(*start));
    return failure;
}

/* The two kinds of routine differ only in how much of one register is their result. */
PT_EXPORTED int thrd_create(thrd_t *thr, thrd_start_t func, void *arg)
{
    struct thread_start *start = prepare_start((void *(*)(void *))(void (*)(void))func, arg);
    int result = PT_NEXT(thrd_create)(thr, start ? (thrd_start_t)(void (*)(void))run_thread : func,
                                      start ? start : arg);

    if (result != thrd_success && start)
        munmap(start, sizeof(*start));
    return result;
}
