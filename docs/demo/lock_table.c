/* Something to profile: one thread keeps a table locked for long, while three others need it.
 * It runs for 15 seconds. */
#include <pthread.h>
#include <time.h>
#include <unistd.h>

#define ENTRIES 4096
#define READERS 3

static pthread_mutex_t table_lock = PTHREAD_MUTEX_INITIALIZER;
static volatile unsigned table[ENTRIES];

static __attribute__((noinline)) void rebuild_index(void)
{
    pthread_mutex_lock(&table_lock);
    for (unsigned i = 0; i < 5000 * ENTRIES; i++)
        table[i % ENTRIES] += i;
    pthread_mutex_unlock(&table_lock);
}

static __attribute__((noinline)) unsigned look_up(unsigned key)
{
    pthread_mutex_lock(&table_lock);
    unsigned value = table[key % ENTRIES];
    pthread_mutex_unlock(&table_lock);
    return value;
}

static void *serve(void *unused)
{
    for (unsigned key = 0;; key = look_up(key))
        usleep(1000);
    return NULL;
}

int main(void)
{
    pthread_t reader;
    time_t end = time(NULL) + 15;

    for (int i = 0; i < READERS; i++)
        pthread_create(&reader, NULL, serve, NULL);
    while (time(NULL) < end) {
        rebuild_index();
        usleep(1000);
    }
}
