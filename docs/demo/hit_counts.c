/* Something to profile: two threads that share no variable, and still slow each other down. */
#include <pthread.h>
#include <stdatomic.h>

#define REQUESTS 100000000

static struct {
    atomic_long hits;
    atomic_long misses;
} stats;

static void *serve_from_cache(void *unused)
{
    for (long i = 0; i < REQUESTS; i++)
        stats.hits++;
    return NULL;
}

static void *serve_from_disk(void *unused)
{
    for (long i = 0; i < REQUESTS; i++)
        stats.misses++;
    return NULL;
}

int main(void)
{
    pthread_t other;

    pthread_create(&other, NULL, serve_from_disk, NULL);
    serve_from_cache(NULL);
    return pthread_join(other, NULL);
}
