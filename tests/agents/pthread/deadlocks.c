/* deadlocks SCENE: says "ready" once its threads are about to wait, and ends with stdin unless its
 * main thread is stuck too. It is built without optimisation, so its frames need a frame pointer.
 */
#include <string.h>

#include "tests/agents/pthread/contest.h"
#include "tests/agents/pthread/futexes.h"

static pthread_mutex_t accounts = PTHREAD_MUTEX_INITIALIZER, journal = PTHREAD_MUTEX_INITIALIZER;
static pthread_rwlock_t prices = PTHREAD_RWLOCK_INITIALIZER;
static atomic_uint left, right;
static pthread_barrier_t all_hold;

#define CROWD 200 /* more threads than one poll takes stacks of */

#define PARTY(name, first, second)                                                                 \
    static FRAME void *name(void *unused)                                                          \
    {                                                                                              \
        pthread_setname_np(pthread_self(), #name);                                                 \
        first;                                                                                     \
        pthread_barrier_wait(&all_hold);                                                           \
        second;                                                                                    \
        return NULL;                                                                               \
    }

PARTY(transfer, pthread_mutex_lock(&accounts), pthread_mutex_lock(&journal))
PARTY(audit, pthread_mutex_lock(&journal), pthread_rwlock_rdlock(&prices))
PARTY(reprice, pthread_rwlock_wrlock(&prices), pthread_mutex_lock(&accounts))
PARTY(bystander, (void)0, pthread_mutex_lock(&accounts))

PARTY(joiner, pthread_mutex_lock(&accounts);
      pthread_t other = begin(bystander), pthread_join(other, NULL))

PARTY(leftist, seize(&left, 2), seize(&right, 2))
PARTY(rightist, seize(&right, 2), seize(&left, 2))

/* It closes a circle that its time limit will open. */
PARTY(patient, pthread_mutex_lock(&journal),
      pthread_mutex_timedlock(&accounts, &(struct timespec){time(NULL) + 1000, 0}))
PARTY(sleeper, pthread_mutex_lock(&journal); seize(&left, 2), pause())
PARTY(queuer, (void)0, seize(&left, 2))

/* Any thread that can still run may unlock it. */
PARTY(repeater, pthread_mutex_lock(&journal), pthread_mutex_lock(&journal))

static void *idle(void *unused)
{
    sleep_on(&right, 0);
    return unused;
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        unsigned count; /* of threads that come to the barrier */
        void *(*parties[4])(void *);
    } scenes[] = {{"circle", 4, {transfer, audit, reprice, bystander}},
                  {"join", 2, {joiner}},
                  {"ownerless", 2, {leftist, rightist}},
                  {"twice", 1, {repeater}},
                  {"twice-joined", 1, {repeater}},
                  {"timed", 2, {transfer, patient}},
                  {"chain", 4, {sleeper, transfer, bystander, queuer}}};
    size_t scene = 0;
    pthread_t last = 0;

    while (argc == 2 && strcmp(argv[1], scenes[scene].name) != 0 &&
           scene + 1 < sizeof(scenes) / sizeof(*scenes))
        scene++;
    pthread_barrier_init(&all_hold, NULL, scenes[scene].count + 1);
    for (size_t i = 0; i < 4 && scenes[scene].parties[i]; i++)
        last = begin(scenes[scene].parties[i]);
    for (int i = 0; scenes[scene].parties[0] == joiner && i < CROWD; i++)
        begin(idle);
    pthread_barrier_wait(&all_hold);
    if (scenes[scene].parties[0] == leftist || scenes[scene].parties[0] == sleeper ||
        strstr(scenes[scene].name, "joined")) {
        puts("ready");
        fflush(stdout);
        pthread_join(last, NULL);
    }
    await_go();
}
