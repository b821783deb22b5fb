/* Reasons, histories and ledgers, on inputs that a real run cannot be made to give. */
#include <linux/futex.h>
#include <sys/syscall.h>

#include "agents/lib/locks/blame_weights.h"
#include "agents/lib/locks/metrics.h"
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

static double weight_of(const GArray *spans, pt_agent_context_id context)
{
    double weight = 0;

    for (uint32_t i = 0; i < spans->len; i++) {
        const struct pt_stack_span *span = &g_array_index(spans, struct pt_stack_span, i);

        weight += span->context == context ? span->weight : 0;
    }
    return weight;
}

TEST(a_history_stays_small_and_keeps_its_beginning)
{
    struct pt_holder_history history = {0};
    g_autoptr(GArray) spans = g_array_new(false, false, sizeof(struct pt_stack_span));

    g_random_set_seed(1);
    for (uint64_t time = 1; time <= 30000; time++)
        pt_holder_history_add(&history,
                              &(struct pt_stack_span){time, time, 1, time <= 10000 ? 1 : 2});
    pt_holder_history_since(&history, 0, spans);
    CHECK(spans->len <= 512);
    CHECK_NEAR(weight_of(spans, 1), 10000, 300);
    CHECK_NEAR(weight_of(spans, 2), 20000, 300);
    pt_holder_history_clear(&history);
}

static double blame_of(const GArray *entries, pt_agent_context_id context)
{
    double blame = 0;

    for (uint32_t i = 0; i < entries->len; i++) {
        const struct pt_lock_charge *entry = &g_array_index(entries, struct pt_lock_charge, i);

        blame += entry->blame && entry->context == context ? (double)entry->amount : 0;
    }
    return blame;
}

/* One waiter throughout, and a sampling period of 1,000. */
static void hold(struct pt_blame_weights *ledger, uint64_t length, pt_agent_context_id context,
                 int samples)
{
    g_autoptr(GArray) spans = g_array_new(false, false, sizeof(struct pt_stack_span));

    while (samples--)
        g_array_append_vals(spans, &(struct pt_stack_span){.weight = 1000, .context = context}, 1);
    pt_blame_weights_add_wait(ledger, 1, 9, length);
    pt_blame_weights_add_hold(ledger, 2, spans, length, length, 1000);
}

TEST(short_holds_weigh_as_much_as_one_long_one)
{
    struct pt_blame_weights *ledger =
        check_defer((GDestroyNotify)pt_blame_weights_destroy, pt_blame_weights_create());
    g_autoptr(GArray) entries = g_array_new(false, false, sizeof(struct pt_lock_charge));

    hold(ledger, 10000, 3, 10);
    for (int i = 0; i < 100; i++)
        hold(ledger, 100, 4, i % 10 == 0);
    CHECK(!pt_blame_weights_settle(ledger, 0, false, entries));
    CHECK_NEAR(blame_of(entries, 3), 10000, 1);
    CHECK_NEAR(blame_of(entries, 4), 10000, 1);
}

TEST(a_holder_that_was_never_seen_is_unknown)
{
    struct pt_blame_weights *ledger =
        check_defer((GDestroyNotify)pt_blame_weights_destroy, pt_blame_weights_create());
    g_autoptr(GArray) entries = g_array_new(false, false, sizeof(struct pt_lock_charge));

    hold(ledger, 100, 4, 0);
    CHECK(pt_blame_weights_settle(ledger, 0, false, entries));
    CHECK_EQUAL(blame_of(entries, 0), 0);
    CHECK(!pt_blame_weights_settle(ledger, 0, true, entries));
    CHECK_EQUAL(blame_of(entries, 0), 100);
}

static bool warned;

static void hear_note(struct pt_agent_host *host, bool warning, const char *note,
                      const char *remedy)
{
    warned |= warning;
}

static pt_agent_datum_id number_by_address(struct pt_agent_host *host,
                                           const struct pt_agent_process *process, uint64_t address,
                                           const char *kind)
{
    return address;
}

TEST(past_the_limit_only_new_locks_go_unnamed)
{
    struct pt_agent_host host = {.note = hear_note, .intern_datum = number_by_address};
    struct pt_lock_names *names = pt_lock_names_create(&host);

    for (uint64_t address = 1; address <= PT_MAX_NAMED_LOCKS; address++)
        pt_lock_names_intern(names, NULL, address, "lock");
    CHECK(!warned);
    CHECK_EQUAL(pt_lock_names_intern(names, NULL, PT_MAX_NAMED_LOCKS + 1, "lock"), 0);
    CHECK(warned);
    CHECK_EQUAL(pt_lock_names_intern(names, NULL, 7, "lock"), 7);
    pt_lock_names_destroy(names);
}
