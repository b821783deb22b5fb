#include "agents/runtime/signal/signals.h"

#include <dlfcn.h>
#include <errno.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "agents/runtime/signal/sampling.h"

/* What the program has asked for. There are two, so that the handler never sees half of one. */
static struct sigaction actions[2];
static atomic_uint current;

static uint64_t exchange_mask(uint64_t mask)
{
    uint64_t previous = 0;

#if defined(__x86_64__)
    register long size __asm__("r10") = sizeof(mask);
    long number = SYS_rt_sigprocmask;

    __asm__ volatile("syscall"
                     : "+a"(number)
                     : "D"(SIG_SETMASK), "S"(&mask), "d"(&previous), "r"(size)
                     : "rcx", "r11", "memory");
#elif defined(__aarch64__)
    register long how __asm__("x0") = SIG_SETMASK;
    register uint64_t *wanted __asm__("x1") = &mask;
    register uint64_t *old __asm__("x2") = &previous;
    register long size __asm__("x3") = sizeof(mask);
    register long number __asm__("x8") = SYS_rt_sigprocmask;

    __asm__ volatile("svc 0"
                     : "+r"(how)
                     : "r"(wanted), "r"(old), "r"(size), "r"(number)
                     : "memory");
#endif
    return previous;
}

uint64_t pt_signals_block_all(void)
{
    return exchange_mask(UINT64_MAX);
}

void pt_signals_set_mask(uint64_t mask)
{
    exchange_mask(mask);
}

static uint64_t mask_of(const sigset_t *set)
{
    uint64_t mask;

    memcpy(&mask, set, sizeof(mask));
    return mask;
}

bool pt_signals_are_shared(void)
{
    sighandler_t handler = actions[current].sa_handler;

    return handler != SIG_DFL && handler != SIG_IGN;
}

static void pass_on(int number, siginfo_t *info, ucontext_t *context)
{
    struct sigaction *action = &actions[current];
    /* The kernel too passes all three arguments to either kind of handler. */
    void (*handler)(int, siginfo_t *, void *) = action->sa_sigaction;

    if (!pt_signals_are_shared())
        return;
    if (action->sa_flags & SA_RESETHAND)
        action->sa_handler = SIG_DFL;
    pt_signals_set_mask(mask_of(&context->uc_sigmask) | mask_of(&action->sa_mask) |
                        (action->sa_flags & SA_NODEFER ? 0 : pt_signal_bit(number)));
    handler(number, info, context);
}

static void handle(int number, siginfo_t *info, void *context)
{
    if (pt_counters_sent(info))
        pt_sampling_interrupt(context);
    else
        pass_on(number, info, context);
}

static int next_sigaction(int number, const struct sigaction *action, struct sigaction *previous)
{
    return PT_NEXT(sigaction)(number, action, previous);
}

/* Samples never interrupt a system call, so the program decides whether those are restarted. */
static void install(void)
{
    struct sigaction ours = {.sa_sigaction = handle, .sa_flags = SA_SIGINFO | SA_ONSTACK};

    ours.sa_flags |= pt_signals_are_shared() ? actions[current].sa_flags & SA_RESTART : SA_RESTART;
    memset(&ours.sa_mask, 0xff, sizeof(ours.sa_mask));
    next_sigaction(PT_SAMPLE_SIGNAL, &ours, NULL);
}

void pt_signals_start(void)
{
    next_sigaction(PT_SAMPLE_SIGNAL, NULL, &actions[current]);
    install();
}

static bool is_ours(int number)
{
    return number == PT_SAMPLE_SIGNAL && pt_signal_engine.pid == (uint32_t)getpid();
}

PT_EXPORTED int sigaction(int sig, const struct sigaction *act, struct sigaction *oact)
{
    if (!is_ours(sig))
        return next_sigaction(sig, act, oact);

    struct sigaction previous = actions[current];
    if (act) {
        actions[!current] = *act;
        current = !current;
        install();
    }
    if (oact)
        *oact = previous;
    return 0;
}

static sighandler_t next_signal(int number, sighandler_t handler)
{
    return PT_NEXT(signal)(number, handler);
}

PT_EXPORTED sighandler_t signal(int sig, sighandler_t handler)
{
    struct sigaction action = {.sa_handler = handler, .sa_flags = SA_RESTART};

    if (!is_ours(sig))
        return next_signal(sig, handler);
    sigaction(sig, &action, &action);
    return action.sa_handler;
}

/* Many programs block every signal in their worker threads, and mean no harm to ours. */
static const sigset_t *sparing_ours(int how, const sigset_t *set, sigset_t *spared)
{
    if (!set || how == SIG_UNBLOCK || !pt_signal_engine.pid || pt_signals_are_shared())
        return set;
    *spared = *set;
    sigdelset(spared, PT_SAMPLE_SIGNAL);
    return spared;
}

PT_EXPORTED int sigprocmask(int how, const sigset_t *set, sigset_t *oset)
{
    sigset_t spared;

    return PT_NEXT(sigprocmask)(how, sparing_ours(how, set, &spared), oset);
}

PT_EXPORTED int pthread_sigmask(int how, const sigset_t *newmask, sigset_t *oldmask)
{
    sigset_t spared;

    return PT_NEXT(pthread_sigmask)(how, sparing_ours(how, newmask, &spared), oldmask);
}

/* A signal handler of the program's may be the first to call one of these, too late for dlsym(). */
__attribute__((constructor)) static void find_next_definitions(void)
{
    sigprocmask(SIG_BLOCK, NULL, NULL);
    pthread_sigmask(SIG_BLOCK, NULL, NULL);
    next_sigaction(PT_SAMPLE_SIGNAL, NULL, NULL);

    int saved_errno = errno;
    next_signal(0, SIG_DFL);
    errno = saved_errno;
}
