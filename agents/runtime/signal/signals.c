#include "agents/runtime/signal/signals.h"

#include <dlfcn.h>
#include <errno.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "agents/runtime/signal/sampling.h"

/* Both do nothing where the handler is gone. The second is taken only once a thread needs it. */
static struct claim {
    int number;
    atomic_bool held;
    /* What the program has asked for. There are two, so that the handler never sees half of one. */
    struct sigaction actions[2];
    atomic_uint current;
} claims[] = {{.number = SIGURG}, {.number = SIGWINCH}};

#define CLAIMS (sizeof(claims) / sizeof(*claims))

static PT_THREAD_LOCAL unsigned choice; /* the claim that brings this thread's samples, if any */
static PT_THREAD_LOCAL bool thinks_blocked; /* the program blocked that one, and we kept it open */

static uint64_t signal_bit(int number)
{
    return UINT64_C(1) << (number - 1);
}

static uint64_t mask_of(const sigset_t *set)
{
    uint64_t mask;

    memcpy(&mask, set, sizeof(mask));
    return mask;
}

static bool is_shared(const struct claim *claim)
{
    sighandler_t handler = claim->actions[claim->current].sa_handler;

    return handler != SIG_DFL && handler != SIG_IGN;
}

static struct claim *claim_on(int number)
{
    for (struct claim *claim = claims; claim < claims + CLAIMS; claim++) {
        if (claim->number == number && claim->held)
            return claim;
    }
    return NULL;
}

int pt_signals_number(void)
{
    return choice < CLAIMS ? claims[choice].number : 0;
}

uint64_t pt_signals_kept_open(void)
{
    return thinks_blocked && choice < CLAIMS ? signal_bit(claims[choice].number) : 0;
}

static int next_sigaction(int number, const struct sigaction *action, struct sigaction *previous)
{
    return PT_NEXT(sigaction)(number, action, previous);
}

static void handle(int number, siginfo_t *info, void *context);

/* Samples never interrupt a system call, so the program decides whether those are restarted. */
static void install(const struct claim *claim)
{
    struct sigaction ours = {.sa_sigaction = handle, .sa_flags = SA_SIGINFO | SA_ONSTACK};

    ours.sa_flags |=
        is_shared(claim) ? claim->actions[claim->current].sa_flags & SA_RESTART : SA_RESTART;
    memset(&ours.sa_mask, 0xff, sizeof(ours.sa_mask));
    next_sigaction(claim->number, &ours, NULL);
}

static void hold(struct claim *claim)
{
    if (atomic_exchange(&claim->held, true))
        return;
    next_sigaction(claim->number, NULL, &claim->actions[claim->current]);
    install(claim);
}

void pt_signals_start(void)
{
    hold(claims);
}

/* The kernel lets a thread name another sender only in what it addresses by its own id. */
static void send_again(siginfo_t *info)
{
    if (info->si_code == SI_TKILL)
        syscall(SYS_rt_tgsigqueueinfo, getpid(), gettid(), info->si_signo, info);
    else
        syscall(SYS_rt_sigqueueinfo, gettid(), info->si_signo, info);
}

static void discard_pending_sample(int number)
{
    uint64_t wanted = signal_bit(number);
    siginfo_t info;

    if (syscall(SYS_rt_sigtimedwait, &wanted, &info, &(struct timespec){0}, sizeof(wanted)) > 0 &&
        !pt_counters_sent(&info))
        send_again(&info);
}

/* Leaves the thread's signal to the program, and goes on with the next. */
static void step_aside(void)
{
    struct pt_sampled_thread *thread = pt_sampled_thread;
    int saved_errno = errno;

    if (thread) {
        pt_counters_stop(&thread->counters);
        discard_pending_sample(claims[choice].number);
    }
    if (++choice < CLAIMS)
        hold(&claims[choice]);
    else
        pt_signal_complain(PT_SIGNAL_NO_SIGNAL, 0);
    if (thread)
        pt_counters_start(&thread->counters, pt_signals_number());
    errno = saved_errno;
}

/* A pending sample swallows a SIGURG that is sent to its thread, and Go then waits for ever.
 * SIGWINCH is sent to whole processes, whose signals are kept apart. */
static bool is_in_the_way(void)
{
    return choice == 0 && is_shared(claims);
}

uint64_t pt_signals_admit(uint64_t mask)
{
    if (is_in_the_way())
        step_aside();
    thinks_blocked =
        choice < CLAIMS && !is_shared(&claims[choice]) && mask & signal_bit(claims[choice].number);
    return mask & ~pt_signals_kept_open();
}

static void admit_on_return(ucontext_t *context)
{
    uint64_t mask = pt_signals_admit(mask_of(&context->uc_sigmask) | pt_signals_kept_open());

    memcpy(&context->uc_sigmask, &mask, sizeof(mask));
}

/* The program may be about to read it, from a signalfd or with sigwait(), as PostgreSQL does. */
static void leave_pending(siginfo_t *info, ucontext_t *context)
{
    uint64_t mask = mask_of(&context->uc_sigmask) | pt_signals_kept_open();
    int saved_errno = errno;

    step_aside();
    mask = pt_signals_admit(mask);
    memcpy(&context->uc_sigmask, &mask, sizeof(mask));
    send_again(info);
    errno = saved_errno;
}

static void pass_on(struct claim *claim, siginfo_t *info, ucontext_t *context)
{
    struct sigaction *action = &claim->actions[claim->current];
    /* The kernel too passes all three arguments to either kind of handler. */
    void (*handler)(int, siginfo_t *, void *) = action->sa_sigaction;

    if (!is_shared(claim))
        return;
    if (action->sa_flags & SA_RESETHAND)
        action->sa_handler = SIG_DFL;
    pt_signals_set_mask(mask_of(&context->uc_sigmask) | mask_of(&action->sa_mask) |
                        (action->sa_flags & SA_NODEFER ? 0 : signal_bit(claim->number)));
    handler(claim->number, info, context);
}

static bool is_own_process(void)
{
    return pt_signal_engine.pid == (uint32_t)getpid();
}

static void handle(int number, siginfo_t *info, void *context)
{
    struct claim *claim = claim_on(number);

    if (pt_counters_sent(info))
        pt_sampling_interrupt(context);
    else if (thinks_blocked && number == pt_signals_number() && is_own_process())
        leave_pending(info, context);
    else if (claim)
        pass_on(claim, info, context);
    if (pt_counters_sent(info) && is_in_the_way())
        admit_on_return(context);
}

/* Judges anew what the program believes its mask to be. */
static void readmit(void)
{
    uint64_t mask = pt_signals_block_all();

    pt_signals_set_mask(pt_signals_admit(mask | pt_signals_kept_open()));
}

PT_EXPORTED int sigaction(int sig, const struct sigaction *act, struct sigaction *oact)
{
    struct claim *claim = claim_on(sig);

    if (!claim || !is_own_process())
        return next_sigaction(sig, act, oact);

    struct sigaction previous = claim->actions[claim->current];
    if (act) {
        claim->actions[!claim->current] = *act;
        claim->current = !claim->current;
        install(claim);
        readmit();
    }
    if (oact)
        *oact = previous;
    return 0;
}

static sighandler_t set_handler(int number, sighandler_t handler, unsigned flags)
{
    struct sigaction action = {.sa_handler = handler, .sa_flags = (int)flags};

    return sigaction(number, &action, &action) ? SIG_ERR : action.sa_handler;
}

static sighandler_t next_signal(int number, sighandler_t handler)
{
    return PT_NEXT(signal)(number, handler);
}

PT_EXPORTED sighandler_t signal(int sig, sighandler_t handler)
{
    return claim_on(sig) ? set_handler(sig, handler, SA_RESTART) : next_signal(sig, handler);
}

PT_EXPORTED sighandler_t sysv_signal(int sig, sighandler_t handler)
{
    return set_handler(sig, handler, SA_RESETHAND | SA_NODEFER);
}

/* This is what signal() becomes in a program that is compiled as standard C. */
PT_EXPORTED sighandler_t standard_signal(int sig, sighandler_t handler) __asm__("__sysv_signal");
sighandler_t standard_signal(int sig, sighandler_t handler)
{
    return sysv_signal(sig, handler);
}

/* Many programs block every signal in their worker threads, and mean no harm to ours. */
static int change_mask(__typeof__(sigprocmask) *next, int how, const sigset_t *set, sigset_t *old)
{
    int number = pt_signals_number();
    const struct claim *claim = claim_on(number);

    /* The child of a vfork() must leave its parent's thread as it is. */
    if (!claim || !is_own_process())
        return next(how, set, old);

    bool was_kept_open = thinks_blocked;
    bool named = set && sigismember(set, number);
    bool blocks = named && how != SIG_UNBLOCK;
    sigset_t spared;

    if (set && (named || how == SIG_SETMASK))
        thinks_blocked = blocks;
    if (blocks) {
        spared = *set;
        sigdelset(&spared, number);
    }

    int result = next(how, blocks ? &spared : set, old);
    if (result)
        thinks_blocked = was_kept_open;
    else if (old && was_kept_open)
        sigaddset(old, number);
    if (!result && blocks && is_shared(claim))
        readmit();
    return result;
}

PT_EXPORTED int sigprocmask(int how, const sigset_t *set, sigset_t *oset)
{
    return change_mask(PT_NEXT(sigprocmask), how, set, oset);
}

PT_EXPORTED int pthread_sigmask(int how, const sigset_t *newmask, sigset_t *oldmask)
{
    return change_mask(PT_NEXT(pthread_sigmask), how, newmask, oldmask);
}

/* A signal handler of the program's may be the first to call one of these, too late for dlsym(). */
__attribute__((constructor)) static void find_next_definitions(void)
{
    sigprocmask(SIG_BLOCK, NULL, NULL);
    pthread_sigmask(SIG_BLOCK, NULL, NULL);
    next_sigaction(SIGURG, NULL, NULL);

    int saved_errno = errno;
    next_signal(0, SIG_DFL);
    errno = saved_errno;
}
