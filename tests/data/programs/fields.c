/* Touches fields of every kind, each with a page fault. Two threads, and then two processes, take
 * turns at one cache line. */
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "fault.h"

struct {
    atomic_long hits;
    atomic_long misses;
} OWN_PAGES stats;

struct slot {
    volatile int key;
    volatile int count;
};

struct {
    long header;
    struct slot slots[4][8];
    union {
        volatile int number;
        float real;
    } either;
    struct {
        volatile unsigned low : 8;
        unsigned high : 8;
    };
} OWN_PAGES nested;

struct node {
    struct node *next;
    volatile long value;
    volatile short tail[];
};

typedef struct {
    volatile long sent;
    volatile long received;
} channel;

struct owner {
    long id;
    channel *channel;
};

void use_library(void);

SEPARATE void set_value(struct node *node)
{
    node->value = 1;
}

SEPARATE void set_tail(struct node *node, long index)
{
    node->tail[index] = 1;
}

SEPARATE void set_count(struct slot *slots, long index)
{
    slots[index].count = 1;
}

SEPARATE void set_sample(volatile long *samples, long index)
{
    samples[index] = 1;
}

SEPARATE void set_received(struct owner *owner)
{
    owner->channel->received = 1;
    getppid(); /* a leaf keeps its variables below the stack pointer, where no sample has them */
}

SEPARATE void set_sent(channel *shared)
{
    shared->sent = 1;
}

/* What lies past the slot is no second slot. */
SEPARATE void set_payload(struct slot *header)
{
    ((volatile int *)header)[3] = 1;
}

SEPARATE static void set_static(void)
{
    static struct {
        long first;
        volatile long second;
    } OWN_PAGES calls;

    drop(&calls);
    calls.second = 1;
}

static int pipes[2][2];

static void pass_turn(int to)
{
    if (write(pipes[to][1], "", 1) != 1)
        abort();
}

static void take_turns(int own, void (*step)(int own))
{
    for (int turn = 0; turn < 3; turn++) {
        if (read(pipes[own][0], &(char){0}, 1) != 1)
            abort();
        step(own);
        pass_turn(!own);
    }
}

static void count(int own)
{
    drop(&stats);
    if (own)
        stats.misses++;
    else
        stats.hits++;
}

static void *count_misses(void *unused)
{
    take_turns(1, count);
    return NULL;
}

static channel *between_processes;

static void exchange(int own)
{
    drop(between_processes);
    if (own)
        set_received(&(struct owner){0, between_processes});
    else
        set_sent(between_processes);
}

static void share(void)
{
    pthread_t other;

    if (pipe(pipes[0]) || pipe(pipes[1]))
        abort();
    pass_turn(0);
    pthread_create(&other, NULL, count_misses, NULL);
    take_turns(0, count);
    pthread_join(other, NULL);

    between_processes = fresh_pages(MAP_SHARED);
    pid_t child = fork();
    take_turns(child == 0, exchange);
    if (child == 0)
        _exit(0);
    wait(NULL);
}

int main(int argc, char **argv)
{
    await_go();
    drop(&nested);
    nested.slots[2][argc + 2].count = 1;
    drop(&nested);
    (void)nested.slots[2][argc + 2].count;
    drop(&nested);
    nested.either.number = 1;
    drop(&nested);
    nested.low = 1;
    set_static();
    use_library();
    set_value(fresh_pages(MAP_PRIVATE));
    set_tail(fresh_pages(MAP_PRIVATE), argc + 20);
    set_count(fresh_pages(MAP_PRIVATE), argc + 20);
    set_sample(fresh_pages(MAP_PRIVATE), argc + 20);
    set_payload(fresh_pages(MAP_PRIVATE));
    share();
}
