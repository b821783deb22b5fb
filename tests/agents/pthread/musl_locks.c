/* The locks of musl, whose conditions and joins sleep as glibc's mutex does. */
#include <semaphore.h>

#include "tests/agents/pthread/contest.h"

static pthread_mutex_t musl_plain = PTHREAD_MUTEX_INITIALIZER, guard = PTHREAD_MUTEX_INITIALIZER;
static pthread_rwlock_t musl_shared = PTHREAD_RWLOCK_INITIALIZER;
static pthread_cond_t never = PTHREAD_COND_INITIALIZER;

CONTEST(musl_plain, pthread_mutex_lock(&musl_plain), pthread_mutex_unlock(&musl_plain))
CONTEST(musl_shared, pthread_rwlock_wrlock(&musl_shared), pthread_rwlock_unlock(&musl_shared))

IDLE(musl_condition, pthread_mutex_lock(&guard); pthread_cond_wait(&never, &guard))
IDLE(musl_semaphore, sem_t empty; sem_init(&empty, 0, 0); sem_wait(&empty))
IDLE(musl_join, pthread_join(begin(idle_musl_semaphore), NULL))

int main(void)
{
    await_go();
}
