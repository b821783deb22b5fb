/*
 * Targets for prof-top's bad days.
 *
 *   steady sum ROUNDS     threads, a lock and a child compute; prints "ready" and then the result
 *   steady churn          for each line "THREADS PROCESSES" on stdin, runs that many short ones
 */
#include <pthread.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/workloads/burn.h"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static uint64_t total;

static FRAME uint64_t mix(uint64_t value, int depth)
{
    for (int turn = 0; turn < 5000; turn++)
        value = value * UINT64_C(6364136223846793005) + (value >> 40);
    return depth ? mix(value, depth - 1) ^ value : value;
}

static void *add_up(void *rounds)
{
    for (long round = 1; round <= (long)rounds; round++) {
        uint64_t value = mix(round, 20);

        pthread_mutex_lock(&lock);
        total += mix(value, 5);
        pthread_mutex_unlock(&lock);
    }
    return NULL;
}

static int in_child(long rounds)
{
    int status = -1;
    pid_t child = fork();

    if (child == 0) {
        add_up((void *)rounds);
        _exit((int)(total % 100));
    }
    waitpid(child, &status, 0);
    return status;
}

static int sum(long rounds)
{
    pthread_t thread;

    puts("ready");
    fflush(stdout);
    for (int part = 0; part < 4; part++) {
        if (pthread_create(&thread, NULL, add_up, (void *)rounds))
            return 1;
        add_up((void *)rounds);
        pthread_join(thread, NULL);
        total += in_child(rounds);
    }
    printf("%llx\n", (unsigned long long)total);
    return 0;
}

static int churn(void)
{
    char line[64];
    pthread_t thread;

    puts("ready");
    for (int batch = 1; !fflush(stdout) && fgets(line, sizeof(line), stdin); batch++) {
        char *rest;

        for (long threads = strtol(line, &rest, 10); threads > 0; threads--) {
            if (pthread_create(&thread, NULL, add_up, (void *)1) || pthread_join(thread, NULL))
                return 1;
        }
        for (long processes = strtol(rest, NULL, 10); processes > 0; processes--)
            in_child(4);
        printf("batch %d is done\n", batch);
    }
    return 0;
}

int main(int argc, char **argv)
{
    if (argc == 3 && strcmp(argv[1], "sum") == 0)
        return sum(strtol(argv[2], NULL, 10));
    return argc == 2 && strcmp(argv[1], "churn") == 0 ? churn() : 2;
}
