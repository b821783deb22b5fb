/*
 * Two callers, `left` and `right`, take turns above the same deep recursion. The stacks below them
 * are alike, down to their addresses. At the bottom, `left` has `left_work` run and `right` has
 * `right_work`, so a stack with one's caller and the other's work is a wrong one.
 *
 *   abyss SCENE MILLISECONDS [FRAMES [ROUND_MILLISECONDS]]
 *
 * It says "ready", and waits for a line or the end of stdin. Each round's work is three parts
 * `left` and then one part `right`. SCENE says where it runs:
 *   main      on the main thread
 *   thread    on two new threads at once
 *   child     in a child that a new thread forks
 *   hole      on the main thread, beneath an array whose pages are never touched
 *   array     on the main thread, beneath 6 MiB of locals; then again without them, at 3,000 frames
 *   faults    on the main thread, and the work is MILLISECONDS page faults
 */
#include <pthread.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/workloads/burn.h"

#define PADDING 256 /* which makes 3,000 frames about 800 KiB */

static int amount;
static int frames = 3000;
static int round_milliseconds = 20;
static bool faulting;
static __thread bool is_left;

static inline __attribute__((always_inline)) void work(int parts)
{
    int share = parts * round_milliseconds / 4;

    if (!faulting) {
        BURN(share);
        return;
    }
    for (int i = 0; i < share; i++) {
        char *page = mmap(NULL, 1, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

        *(volatile char *)page = 1;
        munmap(page, 1);
    }
}

static FRAME void left_work(void)
{
    work(3);
}

static FRAME void right_work(void)
{
    work(1);
}

/* Or a call from the work could be the first to reach a page of the stack, and fault. */
static FRAME void touch_stack_below(void)
{
    char below[PADDING];

    memset(below, 0, sizeof below);
    __asm__ volatile("" : : "r"(below) : "memory");
}

static FRAME void descend(int remaining) /* NOLINT(misc-no-recursion) */
{
    char padding[PADDING];

    __asm__ volatile("" : : "r"(padding) : "memory");
    if (remaining == 1 && faulting)
        touch_stack_below();
    if (remaining > 1)
        descend(remaining - 1);
    else if (is_left)
        left_work();
    else
        right_work();
    NO_TAIL_CALL();
}

static FRAME void left(void)
{
    is_left = true;
    descend(frames);
    NO_TAIL_CALL();
}

static FRAME void right(void)
{
    is_left = false;
    descend(frames);
    NO_TAIL_CALL();
}

static FRAME void *take_turns(void *unused)
{
    for (int done = 0; done < amount; done += round_milliseconds) {
        left();
        right();
    }
    return NULL;
}

static FRAME void beneath_hole(void)
{
    char untouched[40 * 1024];

    __asm__ volatile("" : : "r"(untouched) : "memory");
    /* The dynamic loader has been this deep before. */
    size_t page = getpagesize();
    madvise(untouched + (-(size_t)untouched & (page - 1)), 4 * page, MADV_DONTNEED);
    take_turns(NULL);
    NO_TAIL_CALL();
}

static FRAME void beneath_array(void)
{
    char array[6 << 20];

    memset(array, amount, sizeof(array));
    __asm__ volatile("" : : "r"(array) : "memory");
    take_turns(NULL);
    NO_TAIL_CALL();
}

/* Where the array has been, there are then frames. */
static FRAME void with_and_without_array(void)
{
    beneath_array();
    frames = 3000;
    take_turns(NULL);
    NO_TAIL_CALL();
}

static FRAME void *fork_child(void *unused)
{
    if (fork() == 0) {
        take_turns(NULL);
        _exit(0);
    }
    wait(NULL);
    return NULL;
}

static void run_threads(void *(*body)(void *), int count)
{
    pthread_t threads[2];

    for (int i = 0; i < count; i++)
        pthread_create(&threads[i], NULL, body, NULL);
    for (int i = 0; i < count; i++)
        pthread_join(threads[i], NULL);
}

int main(int argc, char **argv)
{
    if (argc < 3)
        return 2;
    amount = (int)strtol(argv[2], NULL, 10);
    if (argc > 3)
        frames = (int)strtol(argv[3], NULL, 10);
    if (argc > 4)
        round_milliseconds = (int)strtol(argv[4], NULL, 10);
    faulting = !strcmp(argv[1], "faults");

    await_go();
    if (!strcmp(argv[1], "thread"))
        run_threads(take_turns, 2);
    else if (!strcmp(argv[1], "child"))
        run_threads(fork_child, 1);
    else if (!strcmp(argv[1], "hole"))
        beneath_hole();
    else if (!strcmp(argv[1], "array"))
        with_and_without_array();
    else
        take_turns(NULL);
    return 0;
}
