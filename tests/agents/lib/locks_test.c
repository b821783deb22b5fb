/* The rules of blame, driven as by the agent of any runtime. */
#include "agents/lib/locks/blame_estimate.h"
#include "agents/lib/locks/blame_exact.h"
#include "agents/lib/locks/blame_weights.h"
#include "src/base/clock.h"
#include "tests/support/check.h"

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
                              (struct pt_stack_span){time, time, 1, time <= 10000 ? 1 : 2}, 0);
    pt_holder_history_since(&history, 0, spans);
    CHECK(spans->len <= 512);
    CHECK_NEAR(weight_of(spans, 1), 10000, 300);
    CHECK_NEAR(weight_of(spans, 2), 20000, 300);
    pt_holder_history_clear(&history);
}

static double blame_of(const GArray *charges, pt_agent_context_id context)
{
    double blame = 0;

    for (uint32_t i = 0; i < charges->len; i++) {
        const struct pt_lock_charge *charge = &g_array_index(charges, struct pt_lock_charge, i);

        blame += charge->blame && charge->context == context ? (double)charge->amount : 0;
    }
    return blame;
}

/* One waiter throughout, and a sampling period of 1,000. */
static void hold(struct pt_blame_weights *weights, uint64_t length, pt_agent_context_id context,
                 int samples)
{
    g_autoptr(GArray) spans = g_array_new(false, false, sizeof(struct pt_stack_span));

    while (samples--)
        g_array_append_vals(spans, &(struct pt_stack_span){.weight = 1000, .context = context}, 1);
    pt_blame_weights_add_wait(weights, 1, 9, length);
    pt_blame_weights_add_hold(weights, 2, spans, length, length, 1000);
}

TEST(short_holds_weigh_as_much_as_one_long_one)
{
    struct pt_blame_weights *weights =
        check_defer((GDestroyNotify)pt_blame_weights_destroy, pt_blame_weights_create());
    g_autoptr(GArray) charges = g_array_new(false, false, sizeof(struct pt_lock_charge));

    hold(weights, 10000, 3, 10);
    for (int i = 0; i < 100; i++)
        hold(weights, 100, 4, i % 10 == 0);
    CHECK(!pt_blame_weights_share_out(weights, 0, false, charges));
    CHECK_NEAR(blame_of(charges, 3), 10000, 1);
    CHECK_NEAR(blame_of(charges, 4), 10000, 1);
}

TEST(a_holder_that_was_never_seen_is_unknown)
{
    struct pt_blame_weights *weights =
        check_defer((GDestroyNotify)pt_blame_weights_destroy, pt_blame_weights_create());
    g_autoptr(GArray) charges = g_array_new(false, false, sizeof(struct pt_lock_charge));

    hold(weights, 100, 4, 0);
    CHECK(pt_blame_weights_share_out(weights, 0, false, charges));
    CHECK_EQUAL(blame_of(charges, 0), 0);
    CHECK(!pt_blame_weights_share_out(weights, 0, true, charges));
    CHECK_EQUAL(blame_of(charges, 0), 100);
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

enum {
    UNKNOWN_HOLDER = 1,
    EARLIER,
    COMPUTING,
    PREEMPTED,
    RELEASING,
    WAITING,
    CONTEXTS
};

static double blamed[CONTEXTS];

static pt_agent_metric_id add_metric(struct pt_agent_host *host, const char *name,
                                     enum pt_agent_unit unit)
{
    return g_str_equal(name, "lock-blame");
}

static pt_agent_frame_id intern_frame(struct pt_agent_host *host,
                                      const struct pt_agent_frame *frame)
{
    return 1;
}

static pt_agent_context_id extend_context(struct pt_agent_host *host, pt_agent_context_id caller,
                                          pt_agent_frame_id frame)
{
    return UNKNOWN_HOLDER;
}

static void emit(struct pt_agent_host *host, struct pt_agent_thread *thread,
                 const struct pt_agent_value *value)
{
    blamed[value->context] += value->metric ? (double)value->value / PT_MILLISECOND : 0;
}

static const char *fact(struct pt_agent_host *host, const char *key)
{
    return "known";
}

static struct pt_agent_host stand_in = {.note = hear_note,
                                        .fact = fact,
                                        .intern_datum = number_by_address,
                                        .add_metric = add_metric,
                                        .intern_frame = intern_frame,
                                        .extend_context = extend_context,
                                        .emit = emit};

TEST(past_the_limit_only_new_locks_go_unnamed)
{
    struct pt_lock_metrics metrics;

    pt_lock_metrics_init(&metrics, &stand_in);
    for (uint64_t address = 1; address <= PT_MAX_NAMED_LOCKS; address++)
        pt_lock_metrics_name(&metrics, NULL, address, "lock");
    CHECK(!warned);
    CHECK_EQUAL(pt_lock_metrics_name(&metrics, NULL, PT_MAX_NAMED_LOCKS + 1, "lock"), 0);
    CHECK(warned);
    CHECK_EQUAL(pt_lock_metrics_name(&metrics, NULL, 7, "lock"), 7);
    pt_lock_metrics_deinit(&metrics);
}

static void run(struct pt_exact_thread *thread, pt_agent_context_id context, int milliseconds,
                uint64_t *time)
{
    while (milliseconds--) {
        *time += PT_MILLISECOND;
        pt_blame_exact_sample(thread, &(struct pt_agent_sample){.time = *time,
                                                                .run_time = PT_MILLISECOND,
                                                                .context = context});
    }
}

TEST(a_timed_hold_is_shared_among_running_being_preempted_and_sleeping)
{
    struct pt_exact_thread holder = {.handle = &(struct pt_agent_thread){.tid = 1}};
    struct pt_exact_thread waiter = {.handle = &(struct pt_agent_thread){.tid = 2}};
    struct pt_lock_metrics metrics;
    uint64_t time = PT_SECOND;

    memset(blamed, 0, sizeof(blamed));
    g_random_set_seed(1);
    pt_lock_metrics_init(&metrics, &stand_in);

    struct pt_blame_exact *exact = pt_blame_exact_create(&metrics, 0);
    struct pt_exact_lock *gil =
        pt_blame_exact_lock(exact, &waiter, 8, &(struct pt_lock_type){.name = "GIL"});
    pt_blame_exact_add_thread(exact, &holder, time);
    pt_blame_exact_add_thread(exact, &waiter, time);
    run(&holder, EARLIER, 60000, &time);
    pt_blame_exact_begin_wait(gil, &waiter, WAITING, 0, time);
    run(&holder, COMPUTING, 300, &time);
    pt_blame_exact_switch(&holder, true, time);
    pt_blame_exact_switch(&holder, false, time += 199 * PT_MILLISECOND);
    run(&holder, PREEMPTED, 1, &time);
    time += 100 * PT_MILLISECOND;
    pt_blame_exact_release(gil, &holder, RELEASING, 600 * PT_MILLISECOND, 0, time);
    pt_blame_exact_end_wait(&waiter, true, time);
    pt_blame_exact_remove_thread(exact, &holder, time);
    pt_blame_exact_remove_thread(exact, &waiter, time);
    pt_blame_exact_destroy(exact);
    pt_lock_metrics_deinit(&metrics);

    CHECK_NEAR(blamed[COMPUTING], 300, 15);
    CHECK_NEAR(blamed[PREEMPTED], 200, 1);
    CHECK_NEAR(blamed[RELEASING], 100, 15);
    CHECK_NEAR(blamed[EARLIER] + blamed[UNKNOWN_HOLDER], 0, 15);
}

TEST(a_woken_holder_is_blamed_although_another_blocked_before_it_ran)
{
    struct pt_agent_process process = {.pid = 1};
    struct pt_agent_thread handles[] = {{.tid = 1, .process = &process},
                                        {.tid = 2, .process = &process}};
    struct pt_blame_estimate *estimate = pt_blame_estimate_create(&stand_in);
    struct pt_estimated_thread *reader = pt_blame_estimate_add_thread(estimate, &handles[0]);
    struct pt_estimated_thread *writer = pt_blame_estimate_add_thread(estimate, &handles[1]);
    const struct pt_lock_wait wait = {.address = 8};
    uint64_t time = PT_SECOND;

    memset(blamed, 0, sizeof(blamed));
    pt_blame_estimate_block(reader, WAITING, time);
    pt_blame_estimate_wait(reader, &wait, time);
    pt_blame_estimate_wake(reader, handles[1].tid, time);
    pt_blame_estimate_block(writer, WAITING, time);
    pt_blame_estimate_wait(writer, &wait, time);
    pt_blame_estimate_run(reader, time += 2 * PT_MILLISECOND);
    pt_blame_estimate_block(reader, RELEASING, time);
    pt_blame_estimate_run(reader, time += 20 * PT_MILLISECOND);
    pt_blame_estimate_wake(writer, handles[0].tid, time);
    pt_blame_estimate_run(writer, time);
    pt_blame_estimate_flush(estimate, time, true);
    pt_blame_estimate_remove_thread(reader);
    pt_blame_estimate_remove_thread(writer);
    pt_blame_estimate_destroy(estimate);

    CHECK_NEAR(blamed[RELEASING], 2 + 2 + 20, 0.3);
    CHECK_EQUAL(blamed[UNKNOWN_HOLDER], 0);
}
