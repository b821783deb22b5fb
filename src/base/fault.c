#include "src/base/fault.h"

#include <glib.h>
#include <signal.h>
#include <ucontext.h>

static const int faults[] = {SIGSEGV, SIGILL, SIGFPE};
static struct sigaction displaced[NSIG];
static _Thread_local struct pt_recovery *current;

static uintptr_t faulting_instruction(const ucontext_t *context)
{
#ifdef __x86_64__
    return context->uc_mcontext.gregs[REG_RIP];
#else
    return context->uc_mcontext.pc;
#endif
}

void pt_faults_recover(int number, const void *context)
{
    uintptr_t pc = faulting_instruction(context);
    sigset_t blocked;

    if (!current || pc < current->code_start || pc >= current->code_end)
        return;
    sigemptyset(&blocked);
    sigaddset(&blocked, number);
    pthread_sigmask(SIG_UNBLOCK, &blocked, NULL);
    siglongjmp(current->point, 1);
}

static void on_fault(int number, siginfo_t *info, void *context)
{
    pt_faults_recover(number, context);
    sigaction(number, &displaced[number], NULL);
    displaced[number] = (struct sigaction){.sa_handler = SIG_DFL};
    /* A real fault comes again by itself, and then with its true place. */
    if (info->si_code <= 0)
        raise(number);
}

void pt_faults_catch(void)
{
    struct sigaction ours = {.sa_sigaction = on_fault, .sa_flags = SA_SIGINFO | SA_ONSTACK};
    struct sigaction theirs;

    for (size_t i = 0; i < G_N_ELEMENTS(faults); i++) {
        if (sigaction(faults[i], &ours, &theirs) == 0 && theirs.sa_sigaction != on_fault)
            displaced[faults[i]] = theirs;
    }
}

void pt_recovery_enter(struct pt_recovery *recovery, uintptr_t code_start, uintptr_t code_end)
{
    recovery->code_start = code_start;
    recovery->code_end = code_end;
    recovery->outer = current;
    current = recovery;
}

void pt_recovery_leave(const struct pt_recovery *recovery)
{
    current = recovery->outer;
}
