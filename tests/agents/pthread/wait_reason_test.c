/* Why a thread blocks, on inputs that a real run cannot be made to give. */
#include <linux/futex.h>
#include <sys/syscall.h>

#include "agents/pthread/futex/wait_reason.h"
#include "tests/support/check.h"

#define LIBC "libc.so.6"
#define SYSCALL                                                                                    \
    {                                                                                              \
        LIBC, "syscall"                                                                            \
    }
#define WAIT FUTEX_WAIT_PRIVATE
#define WAIT_UNTIL (FUTEX_WAIT_BITSET_PRIVATE | FUTEX_CLOCK_REALTIME)
#define FUTEX 0x700008
#define ARGUMENT 0x500000 /* the first of every function */

struct made_up_wait {
    enum pt_wait_reason reason;
    uint32_t operation;
    uint32_t value;
    struct pt_agent_native_frame frames[5];
};

static const struct made_up_wait *present;

static bool message_frame(struct pt_agent_host *host, uint32_t depth,
                          struct pt_agent_native_frame *frame)
{
    *frame = present->frames[MIN(depth, G_N_ELEMENTS(present->frames) - 1)];
    return depth < G_N_ELEMENTS(present->frames) && frame->module;
}

static bool frame_argument(struct pt_agent_host *host, uint32_t depth, uint32_t index,
                           uint64_t *value)
{
    *value = ARGUMENT;
    return index == 0;
}

static const char *find_variable(struct pt_agent_host *host, const struct pt_agent_process *process,
                                 uint64_t address)
{
    return NULL;
}

static struct pt_futex_reason reason_of(const struct made_up_wait *wait)
{
    struct pt_agent_host host = {.message_frame = message_frame,
                                 .frame_argument = frame_argument,
                                 .find_variable = find_variable};
    struct pt_futex_judge *judge = pt_futex_judge_create(&host);
    struct pt_futex_call call = {FUTEX, wait->operation, wait->value, .number = SYS_futex};

    present = wait;

    struct pt_futex_reason reason = pt_futex_reason_of(judge, NULL, &call, 1);
    pt_futex_judge_destroy(judge);
    return reason;
}

static void check_reasons(const struct made_up_wait *cases, size_t count)
{
    for (size_t i = 0; i < count; i++)
        CHECK_THAT(reason_of(&cases[i]).wait == cases[i].reason, "case %zu gives %d", i,
                   reason_of(&cases[i]).wait);
}

/* The frames are those of libraries without debug information. */
TEST(each_primitive_has_its_reason)
{
    static const struct made_up_wait cases[] = {
        {PT_WAIT_LOCK, WAIT, 2, {{LIBC, NULL}, {LIBC, "pthread_mutex_lock"}}},
        {PT_WAIT_LOCK, WAIT, 2, {{LIBC, NULL}, {LIBC, NULL}, {LIBC, "pthread_cond_wait"}}},
        {PT_WAIT_LOCK, WAIT, 2, {{LIBC, "__lll_lock_wait_private"}, {LIBC, "malloc"}}},
        {PT_WAIT_LOCK, WAIT_UNTIL, 2, {{LIBC, NULL}, {LIBC, NULL}}},
        {PT_WAIT_LOCK, WAIT_UNTIL, 3, {{LIBC, NULL}, {LIBC, "pthread_rwlock_wrlock"}}},
        {PT_WAIT_LOCK, FUTEX_WAIT, FUTEX_WAITERS | 4711, {{LIBC, NULL}}},
        {PT_WAIT_LOCK, FUTEX_LOCK_PI_PRIVATE, 0, {{LIBC, NULL}}},
        {PT_WAIT_CONDITION, WAIT_UNTIL, 0, {{LIBC, NULL}, {LIBC, "pthread_cond_wait"}}},
        {PT_WAIT_CONDITION, WAIT_UNTIL, 2, {{LIBC, NULL}, {LIBC, "pthread_cond_timedwait"}}},
        {PT_WAIT_CONDITION, WAIT, 3, {{LIBC, NULL}, {LIBC, "pthread_cond_signal"}}},
        {PT_WAIT_BARRIER, WAIT, 2, {{LIBC, "pthread_barrier_wait"}}},
        {PT_WAIT_SEMAPHORE, WAIT_UNTIL, 0, {{LIBC, NULL}, {LIBC, NULL}}},
        {PT_WAIT_JOIN, WAIT_UNTIL & ~FUTEX_PRIVATE_FLAG, 2, {{LIBC, NULL}, {LIBC, NULL}}},
        {PT_WAIT_BARRIER, WAIT, 2, {{"libgomp.so.1", NULL}}},
        {PT_WAIT_LOCK, WAIT, UINT32_MAX, {{"libgomp.so.1", NULL}}},
        {PT_WAIT_BARRIER,
         WAIT_UNTIL,
         0,
         {{LIBC, NULL}, {LIBC, "pthread_cond_wait"}, {"libomp.so.5", NULL}}},
        {PT_WAIT_BARRIER,
         WAIT_UNTIL,
         2,
         {{LIBC, "syscall"},
          {"app", "_ZN3std3sys7Condvar4wait17h0E"},
          {"app", "_ZN3std4sync7barrier7Barrier4wait17h0E"}}},
        {PT_WAIT_FUTEX, WAIT, 0, {{LIBC, "syscall"}, {"app", NULL}}},
    };

    check_reasons(cases, G_N_ELEMENTS(cases));
}

TEST(functions_tell_locks_from_other_waits)
{
    static const struct made_up_wait cases[] = {
        {PT_WAIT_LOCK,
         WAIT,
         1,
         {SYSCALL, {"app", "_ZN11parking_lot9raw_mutex8RawMutex9lock_slow17h0123456789abcdefE"}}},
        {PT_WAIT_LOCK,
         WAIT,
         7,
         {SYSCALL, {"app", "_ZN3std3sys5locks6RwLock15write_contended17h0123456789abcdefE"}}},
        {PT_WAIT_LOCK,
         WAIT_UNTIL,
         0,
         {SYSCALL, {"app", "nsync_mu_semaphore_p"}, {"app", "nsync_mu_lock_slow_"}}},
        {PT_WAIT_LOCK,
         WAIT,
         9,
         {SYSCALL,
          {"app", "_ZN5folly6detail13futexWaitImplEv"},
          {"app", "_ZN5folly15SharedMutexImplILb0EE17lockExclusiveImplEv"}}},
        {PT_WAIT_LOCK, WAIT, 1, {SYSCALL, {"app", "_ZN8SpinLock7acquireEv"}}},
        {PT_WAIT_LOCK, WAIT, 1, {SYSCALL, {"app", "_ZN5Queue4lockEv"}}},
        {PT_WAIT_LOCK, WAIT, 257, {SYSCALL, {"libstdc++.so.6", "__cxa_guard_acquire"}}},
        {PT_WAIT_LOCK,
         WAIT_UNTIL,
         0,
         {{LIBC, NULL},
          {LIBC, "pthread_cond_wait"},
          {"libc++.so.1", "_ZNSt3__118condition_variable4waitEv"},
          {"libc++.so.1", "_ZNSt3__119__shared_mutex_base11lock_sharedEv"}}},
        {PT_WAIT_LOCK, WAIT_UNTIL, 0, {{LIBC, NULL}, {LIBC, NULL}, {"app", "take_lock"}}},
        /* A condition ends by taking its mutex back. */
        {PT_WAIT_LOCK,
         WAIT,
         1,
         {SYSCALL,
          {"app", "mutex_lock"},
          {"app", "_ZN3std4sync7Condvar4wait17h0123456789abcdefE"}}},

        {PT_WAIT_CONDITION, WAIT, 2, {SYSCALL, {"app", "futex_wait"}, {"app", "my_cond_wait"}}},
        {PT_WAIT_CONDITION, WAIT, 2, {SYSCALL, {"libtbb.so.12", NULL}}},
        {PT_WAIT_CONDITION,
         WAIT_UNTIL,
         0,
         {{LIBC, NULL}, {LIBC, "pthread_cond_wait"}, {"app", "_ZN5Mutex4waitEv"}}},
        {PT_WAIT_CONDITION,
         WAIT_UNTIL,
         0,
         {{LIBC, NULL}, {LIBC, "pthread_cond_wait"}, {"app", "lock_holder"}}},
        {PT_WAIT_CONDITION,
         WAIT_UNTIL,
         0,
         {{LIBC, NULL}, {LIBC, "pthread_cond_wait"}, {"app", "consume_with_lock"}}},
        {PT_WAIT_CONDITION,
         WAIT_UNTIL,
         0,
         {{LIBC, NULL}, {LIBC, "pthread_cond_wait"}, {"app", "read_block"}}},
        {PT_WAIT_CONDITION,
         WAIT_UNTIL,
         0,
         {{LIBC, NULL}, {LIBC, "pthread_cond_wait"}, {"app", "get_job"}, {"app", "table_lock"}}},
        {PT_WAIT_SEMAPHORE, WAIT, 2, {SYSCALL, {"app", "_ZN9Semaphore7acquireEv"}}},
        /* Python's events and queues are built on this too. */
        {PT_WAIT_SEMAPHORE,
         WAIT_UNTIL,
         0,
         {{LIBC, NULL}, {LIBC, NULL}, {"uwsgi", "PyThread_acquire_lock_timed"}}},
        {PT_WAIT_FUTEX, WAIT, 2, {SYSCALL, {"app", "_ZN5folly5BatonILb1EE11tryWaitSlowEv"}}},
        {PT_WAIT_FUTEX, WAIT, 5, {SYSCALL, {"app", "_ZN13LockFreeQueue3popEv"}}},
        {PT_WAIT_FUTEX,
         WAIT,
         2,
         {SYSCALL, {"libpool.so.1", NULL}, {"libpool.so.1", NULL}, {LIBC, NULL}}},
    };

    check_reasons(cases, G_N_ELEMENTS(cases));
}

TEST(a_lock_is_its_functions_argument_unless_it_is_the_futex)
{
    struct made_up_wait wait = {PT_WAIT_LOCK, WAIT, 1, {SYSCALL, {"app", "bucket_lock"}}};
    struct pt_futex_reason parked = reason_of(&wait);

    wait.value = 2;

    struct pt_futex_reason of_three_states = reason_of(&wait);
    CHECK_EQUAL(pt_futex_lock_address(&parked, FUTEX), ARGUMENT);
    CHECK_EQUAL(pt_futex_lock_address(&of_three_states, FUTEX), FUTEX);
}

TEST(only_a_lock_that_names_its_holder_has_one)
{
    static const struct {
        uint32_t holder;
        enum pt_futex_layout layout;
        uint32_t offset; /* of the futex */
        uint32_t words[PT_FUTEX_WORDS];
    } cases[] = {
        {7, PT_FUTEX_MUTEX, 0, {2, 0, 7, 1}},
        {7, PT_FUTEX_MUTEX, 0, {FUTEX_WAITERS | 7}},
        {7, PT_FUTEX_MUTEX, 4, {1, FUTEX_WAITERS | 7, 1}},
        {0, PT_FUTEX_MUTEX, 4, {0, FUTEX_WAITERS | 16, 1}},
        {7, PT_FUTEX_RWLOCK, 4, {3, 3, 0, 0, 7}},
        {7, PT_FUTEX_PLAIN, 0, {2, 0, 7, 1}},
        {0, PT_FUTEX_PLAIN, 0, {2, 0, 7, 0}},
        {0, PT_FUTEX_PLAIN, 0, {FUTEX_WAITERS | 3}},
        {4711, PT_FUTEX_PLAIN, 0, {FUTEX_WAITERS | 4711}},
        {0, PT_FUTEX_PARKED, 0, {2, 0, 7, 1}},
    };

    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        struct pt_futex_reason reason = {.wait = PT_WAIT_LOCK, .layout = cases[i].layout};
        struct pt_futex_call call = {.address = FUTEX + cases[i].offset, .operation = WAIT};

        CHECK_THAT(pt_futex_holder(&reason, &call, cases[i].words) == cases[i].holder, "case %zu",
                   i);
    }
}
