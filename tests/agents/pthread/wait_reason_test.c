/* Why a thread blocks, on inputs that a real run cannot be made to give. */
#include <linux/futex.h>
#include <sys/syscall.h>

#include "agents/pthread/futex/wait_reason.h"
#include "tests/support/check.h"

#define LIBC "libc.so.6"
#define WAIT FUTEX_WAIT_PRIVATE
#define WAIT_UNTIL (FUTEX_WAIT_BITSET_PRIVATE | FUTEX_CLOCK_REALTIME)

/* The frames are those of libraries without debug information. */
TEST(each_primitive_has_its_reason)
{
    static const struct {
        enum pt_wait_reason reason;
        uint32_t operation;
        uint32_t value;
        struct pt_agent_native_frame frames[3];
    } cases[] = {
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

    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        struct pt_futex_call call = {0x1000, cases[i].operation, cases[i].value, SYS_futex};
        size_t count = 0;

        while (count < G_N_ELEMENTS(cases[i].frames) && cases[i].frames[count].module)
            count++;
        CHECK_THAT(pt_futex_reason_of(&call, cases[i].frames, count).wait == cases[i].reason,
                   "case %zu", i);
    }
}
