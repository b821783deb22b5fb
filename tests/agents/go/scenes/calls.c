// go:build cgo

#include "calls.h"

#include <pthread.h>

#define FRAME __attribute__((noipa))

void goMiddle(void);
void goInnermost(void);
void goOnThread(void);

static volatile int sink;

static FRAME void c_spin(int turns)
{
    for (int i = 0; i < turns; i++)
        sink += i;
}

FRAME void c_shared(int turns)
{
    c_spin(turns);
}

FRAME void c_first(int turns)
{
    c_spin(turns);
}

FRAME void c_second(int turns)
{
    c_spin(turns);
}

/* An array of unknown size makes a frame that only the frame pointer can find. */
FRAME void c_outer(void)
{
    volatile char room[1 + (sink & 63)];

    room[0] = 0;
    goMiddle();
    sink += room[0];
}

FRAME void c_inner(void)
{
    c_spin(20000);
    goInnermost();
}

static FRAME void *c_thread(void *unused)
{
    goOnThread();
    return NULL;
}

FRAME void c_run_thread(void)
{
    pthread_t thread;

    if (!pthread_create(&thread, NULL, c_thread, NULL))
        pthread_join(thread, NULL);
}
