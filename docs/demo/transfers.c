/* A demo that soon hangs: two threads take the same two locks in opposite orders. */
#include <pthread.h>
#include <unistd.h>

static pthread_mutex_t accounts_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_mutex_t journal_lock = PTHREAD_MUTEX_INITIALIZER;

static __attribute__((noinline)) void transfer(void)
{
    pthread_mutex_lock(&accounts_lock);
    usleep(1000);
    pthread_mutex_lock(&journal_lock);
    pthread_mutex_unlock(&journal_lock);
    pthread_mutex_unlock(&accounts_lock);
}

static __attribute__((noinline)) void audit(void)
{
    pthread_mutex_lock(&journal_lock);
    usleep(1000);
    pthread_mutex_lock(&accounts_lock);
    pthread_mutex_unlock(&accounts_lock);
    pthread_mutex_unlock(&journal_lock);
}

static void *keep_auditing(void *unused)
{
    pthread_setname_np(pthread_self(), "auditor");
    for (;;)
        audit();
    return NULL;
}

int main(void)
{
    pthread_t auditor;

    pthread_create(&auditor, NULL, keep_auditing, NULL);
    for (;;)
        transfer();
}
