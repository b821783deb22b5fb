#include "src/base/thread.h"

#include <glib.h>
#include <signal.h>

pthread_t pt_thread_start(const char *name, void *(*run)(void *), void *data)
{
    static const int faults[] = {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGTRAP, SIGABRT};
    sigset_t blocked;
    sigset_t before;
    pthread_t thread;

    sigfillset(&blocked);
    for (size_t i = 0; i < G_N_ELEMENTS(faults); i++)
        sigdelset(&blocked, faults[i]);
    pthread_sigmask(SIG_BLOCK, &blocked, &before);
    int failure = pthread_create(&thread, NULL, run, data);
    pthread_sigmask(SIG_SETMASK, &before, NULL);

    if (failure)
        g_error("cannot start a thread: %s; check ulimit -u and -v", g_strerror(failure));
    pthread_setname_np(thread, name);
    return thread;
}
