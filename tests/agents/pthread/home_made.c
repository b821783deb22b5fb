/* Locks of no library. Each can be known for one in a single way. */
#include <stdbool.h>

#include "tests/agents/pthread/contest.h"
#include "tests/agents/pthread/futexes.h"

static atomic_uint by_value, table_lock, by_conduct;

CONTEST(by_value, seize(&by_value, 2), let_go(&by_value))
CONTEST(table_lock, seize(&table_lock, 1), let_go(&table_lock))
CONTEST(by_conduct, seize(&by_conduct, 1), let_go(&by_conduct))

static struct tickets {
    atomic_uint next;
    atomic_uint served;
} by_function;

static FRAME void ticket_lock(struct tickets *tickets)
{
    for (unsigned own = tickets->next++, served; (served = tickets->served) != own;)
        sleep_on(&tickets->served, served);
}

CONTEST(by_function, ticket_lock(&by_function), by_function.served++;
        rouse(&by_function.served, INT32_MAX))

static struct gate {
    pthread_mutex_t *guard;
    pthread_cond_t *opened;
    bool is_shut;
} on_condition = {&(pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER,
                  &(pthread_cond_t)PTHREAD_COND_INITIALIZER, false};

static FRAME void gate_lock(struct gate *gate)
{
    pthread_mutex_lock(gate->guard);
    while (gate->is_shut)
        pthread_cond_wait(gate->opened, gate->guard);
    gate->is_shut = true;
    pthread_mutex_unlock(gate->guard);
}

static void gate_unlock(struct gate *gate)
{
    pthread_mutex_lock(gate->guard);
    gate->is_shut = false;
    pthread_mutex_unlock(gate->guard);
    pthread_cond_signal(gate->opened);
}

CONTEST(on_condition, gate_lock(&on_condition), gate_unlock(&on_condition))

/* These sleep on the values that locks do. */
static atomic_uint news = 2, flag = 1;

static FRAME void event_wait(atomic_uint *event)
{
    sleep_on(event, 2);
    NO_TAIL_CALL();
}

IDLE(event, event_wait(&news))
IDLE(parked, atomic_uint own = 2; sleep_on(&own, 2))
IDLE(first_at_flag, sleep_on(&flag, 1))
IDLE(second_at_flag, sleep_on(&flag, 1))

int main(void)
{
    await_go();
}
