/* A holder that does nothing but take and release another lock, which nobody else wants. */
#include "tests/agents/pthread/contest.h"

static pthread_mutex_t outer = PTHREAD_MUTEX_INITIALIZER, inner = PTHREAD_MUTEX_INITIALIZER;

static void *pass(void *unused)
{
    pthread_mutex_lock(&outer);
    pthread_mutex_unlock(&outer);
    return unused;
}

static FRAME pthread_t hold_outer(void)
{
    pthread_mutex_lock(&outer);

    pthread_t waiter = begin(pass);
    while (__atomic_load_n(&outer.__data.__lock, __ATOMIC_RELAXED) != 2)
        usleep(1000);
    for (double end = thread_milliseconds() + 100; thread_milliseconds() < end;) {
        for (int turn = 0; turn < 10000; turn++) {
            pthread_mutex_lock(&inner);
            pthread_mutex_unlock(&inner);
        }
    }
    pthread_mutex_unlock(&outer);
    return waiter;
}

int main(void)
{
    return pthread_join(hold_outer(), NULL);
}
