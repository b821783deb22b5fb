/*
 *   hazards ROUNDS STRIDE SCENE...
 *
 * Plays each scene ROUNDS times. With a STRIDE above 0 it steps through them, and has a sample
 * taken after so many instructions. Linked with throws.cc it is a C++ program; without, it is a C
 * program that loads that as a plugin, from beside itself.
 */
#include <dlfcn.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdlib.h>
#include <string.h>

#include "tests/agents/runtime/programs/scenes.h"

#define CHURNING_THREADS 4
#define CHURNS 50

/* Only a call from this program finds the file, and here dlopen() inherits a marked return. */
static FRAME void *open_beside(const char *name)
{
    sample();
    return dlopen(name, RTLD_NOW);
}

static void *find(void *library, const char *name)
{
    void *function = library ? dlsym(library, name) : NULL;

    if (!function) {
        puts(dlerror());
        exit(1);
    }
    return function;
}

#ifdef WITH_THROWS
#define CXX(name) name
#else
#define CXX(name) ((__typeof__(name) *)find(open_beside("$ORIGIN/throws.so"), #name))
#endif

static void scene_throws(void)
{
    CXX(throw_scenes)();
    NO_TAIL_CALL();
}

static void say(void *text)
{
    sample();
    puts(text);
}

static FRAME void *exit_through_handler(void *unused)
{
    pthread_cleanup_push(say, "cleaned up");
    sample();
    pthread_exit("exited from C");
    pthread_cleanup_pop(0);
}

static void print_end(void *(*body)(void *), sem_t *ready)
{
    pthread_t thread;
    void *result = NULL;

    pthread_create(&thread, NULL, body, ready);
    if (ready && !sem_wait(ready))
        pthread_cancel(thread);
    pthread_join(thread, &result);
    puts(result == PTHREAD_CANCELED ? "cancelled" : result);
}

static void scene_threads(void)
{
    sem_t ready;

    sem_init(&ready, 0, 0);
    print_end(exit_through_handler, NULL);
    print_end(CXX(exit_through_destructors), NULL);
    print_end(CXX(wait_under_destructors), &ready);
}

static void *churn(void *unused)
{
    for (int i = 0; i < CHURNS; i++) {
        void *library = open_beside("$ORIGIN/throws.so");
        void *volatile memory = malloc((size_t)1 << i % 20);

        ((void (*)(void))find(library, "throw_scenes"))();
        free(memory);
        dlclose(library);
    }
    return NULL;
}

/* Its lines come in any order. */
static void scene_churn(void)
{
    pthread_t threads[CHURNING_THREADS];

    for (int i = 0; i < CHURNING_THREADS; i++)
        pthread_create(&threads[i], NULL, churn, NULL);
    for (int i = 0; i < CHURNING_THREADS; i++)
        pthread_join(threads[i], NULL);
}

static const struct {
    const char *name;
    void (*play)(void);
} scenes[] = {{"results", scene_results},  {"landings", scene_landings},
              {"jumps", scene_jumps},      {"coroutines", scene_coroutines},
              {"forks", scene_forks},      {"backtraces", scene_backtraces},
              {"signals", scene_signals},  {"throws", scene_throws},
              {"threads", scene_threads},  {"churn", scene_churn},
              {"unwinder", scene_unwinder}};

int main(int argc, char **argv)
{
    for (int word = 3; word < argc; word++) {
        int stride = (int)strtol(argv[2], NULL, 10);
        size_t i = 0;

        while (strcmp(argv[word], scenes[i].name) != 0) {
            if (++i == sizeof(scenes) / sizeof(*scenes))
                return 2;
        }
        for (long round = strtol(argv[1], NULL, 10); round > 0; round--) {
            /* The first round loads and binds, which would take long to step through. */
            scenes[i].play();
            if (stride)
                step_with_samples(stride);
        }
        if (stride)
            step_with_samples(0);
    }
    return 0;
}
