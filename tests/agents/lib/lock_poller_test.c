/* Made-up polls, and what the host is told of them. */
#include "agents/lib/lock_poller.h"

#include <unistd.h>

#include "src/base/clock.h"
#include "tests/support/check.h"

#define ANN 1
#define BOB 2
#define CID 3
#define STRANGER 9 /* is not profiled */

typedef bool script_fn(struct pt_lock_poll *poll);

static struct bench {
    struct pt_agent_host host;
    struct pt_agent_outbox outbox;
    struct pt_agent_process process;
    struct pt_agent_thread threads[CID + 1];
    struct pt_lock_poller *poller;
    script_fn *script;
    uint64_t polled_at;
    uint64_t steady_time; /* of the messages, which the machine's load must not stretch */
    struct pt_agent_lock_wait waits[4];
    size_t wait_count;
} bench;

static struct pt_agent_thread *find_thread(struct pt_agent_host *host,
                                           struct pt_agent_process *process, uint32_t tid)
{
    return tid < G_N_ELEMENTS(bench.threads) ? &bench.threads[tid] : NULL;
}

static pt_agent_datum_id name_lock(struct pt_agent_host *host, const char *name, const char *place)
{
    return (uint8_t)*name;
}

static void add_lock_wait(struct pt_agent_host *host, const struct pt_agent_lock_wait *wait)
{
    REQUIRE(bench.wait_count < G_N_ELEMENTS(bench.waits));
    bench.waits[bench.wait_count++] = *wait;
}

static void follow_locks(struct pt_agent_host *host, const struct pt_agent_process *process,
                         const char *runtime, bool followed)
{
}

static void start_listening(struct pt_agent_host *host)
{
}

static void deliver(struct pt_agent_outbox *outbox, const struct pt_agent_message *message)
{
    struct pt_agent_message steady = *message;

    steady.time = bench.steady_time;
    CHECK(pt_lock_poller_message(bench.poller, &bench.process, &steady));
}

static bool run_script(void *state, struct pt_lock_poll *poll)
{
    bench.polled_at = poll->time;
    return bench.script(poll);
}

static pt_agent_context_id context_of(void *state, const void *bytes, size_t size)
{
    return size ? *(const uint8_t *)bytes : 0;
}

static void tear_down(void *unused)
{
    pt_lock_poller_remove(bench.poller, &bench.process);
    pt_lock_poller_destroy(bench.poller);
}

static void set_up(void)
{
    static const struct pt_polled_runtime runtime = {"toy", run_script, context_of, g_free};

    bench = (struct bench){.host = {.find_thread = find_thread,
                                    .name_lock = name_lock,
                                    .add_lock_wait = add_lock_wait,
                                    .follow_locks = follow_locks,
                                    .start_listening = start_listening},
                           .outbox.post = deliver,
                           .process.pid = getpid()};
    for (uint32_t tid = 0; tid < G_N_ELEMENTS(bench.threads); tid++)
        bench.threads[tid] = (struct pt_agent_thread){.tid = tid, .process = &bench.process};
    bench.poller = pt_lock_poller_create(&bench.host);
    pt_lock_poller_add(bench.poller, &bench.process, &runtime, NULL);
    check_defer(tear_down, &bench);
}

/* Gives the time of the poll's messages. */
static uint64_t poll_with(script_fn *script)
{
    bench.script = script;
    bench.steady_time += 20 * PT_MILLISECOND;
    bench.wait_count = bench.polled_at = 0;
    while (!bench.polled_at)
        pt_lock_poller_listen(bench.poller, &bench.outbox);
    return bench.steady_time;
}

/* A context is the letter in @where, or 0 if that is empty. */
static void hold(struct pt_lock_poll *poll, const char *name, uint32_t tid, const char *where)
{
    pt_lock_poll_post_lock(
        poll, &(struct pt_polled_lock){(uint8_t)*name, name, "toy", .is_free = !tid},
        &(struct pt_agent_message){.tid = tid, .bytes = where, .size = strlen(where)});
}

static bool wait_for(struct pt_lock_poll *poll, const char *name, uint32_t tid)
{
    pt_lock_poll_post_waiter(poll, (uint8_t)*name, 0,
                             &(struct pt_agent_message){.tid = tid, .bytes = "w", .size = 1});
    return true;
}

static bool two_locks(struct pt_lock_poll *poll)
{
    hold(poll, "L", ANN, "a");
    hold(poll, "M", STRANGER, "s");
    wait_for(poll, "L", BOB);
    wait_for(poll, "L", STRANGER);
    return wait_for(poll, "M", CID);
}

static bool declined(struct pt_lock_poll *poll)
{
    return false;
}

static bool running_holder(struct pt_lock_poll *poll)
{
    hold(poll, "L", CID, "");
    return wait_for(poll, "L", BOB);
}

static bool handed_over(struct pt_lock_poll *poll)
{
    hold(poll, "L", 0, "");
    return wait_for(poll, "L", BOB);
}

static bool unknown_holder(struct pt_lock_poll *poll)
{
    pt_lock_poll_post_lock(poll, &(struct pt_polled_lock){'L', "L", .place = "toy"}, NULL);
    return wait_for(poll, "L", BOB);
}

static void check_holder(size_t index, uint32_t tid, pt_agent_context_id context)
{
    REQUIRE(index < bench.wait_count);
    CHECK(bench.waits[index].holder.thread == &bench.threads[tid]);
    CHECK(bench.waits[index].holder.context == context);
}

TEST(each_profiled_waiter_gets_its_locks_holder_and_the_time_since_the_last_poll)
{
    set_up();

    poll_with(two_locks);

    uint64_t first = bench.polled_at;
    poll_with(declined);
    poll_with(two_locks);
    REQUIRE(bench.wait_count == 2);
    check_holder(0, ANN, 'a');
    check_holder(1, 0, 's');
    CHECK(bench.waits[0].lock == 'L' && bench.waits[1].lock == 'M');
    CHECK(bench.waits[0].waiter.thread->tid == BOB && bench.waits[0].waiter.context == 'w');
    CHECK(bench.waits[0].flags == PT_AGENT_LOCK_POLLED);
    CHECK(bench.waits[0].length == MIN(bench.polled_at - first, PT_SECOND));
}

TEST(a_free_lock_is_blamed_on_where_its_previous_holder_was_and_is_no_deadlock)
{
    set_up();
    poll_with(handed_over);
    CHECK(bench.wait_count == 1 && !bench.waits[0].holder.thread);
    poll_with(two_locks);
    poll_with(handed_over);
    check_holder(0, ANN, 'a');
    CHECK(bench.waits[0].flags & PT_AGENT_LOCK_MAY_END);
    poll_with(unknown_holder);
    CHECK(bench.wait_count == 1 && !bench.waits[0].holder.thread);
}

static bool nobody_waits(struct pt_lock_poll *poll)
{
    return true;
}

TEST(only_a_wait_that_goes_on_from_the_previous_poll_can_be_a_deadlock)
{
    set_up();
    for (int turn = 0; turn < 2; turn++) {
        poll_with(two_locks);
        CHECK(bench.waits[0].flags & PT_AGENT_LOCK_MAY_END);
        poll_with(two_locks);
        CHECK(!(bench.waits[0].flags & PT_AGENT_LOCK_MAY_END));
        poll_with(nobody_waits);
    }
}

static void sample_cid(uint64_t time, pt_agent_context_id context)
{
    pt_lock_poller_sample(bench.poller, &bench.threads[CID],
                          &(struct pt_agent_sample){.time = time, .context = context});
}

TEST(a_running_holder_is_remembered_by_its_next_sample_unless_that_is_late)
{
    set_up();
    poll_with(two_locks);
    sample_cid(poll_with(running_holder) + PT_SECOND, 'y');
    poll_with(handed_over);
    check_holder(0, ANN, 'a');

    uint64_t time = poll_with(running_holder);
    check_holder(0, CID, 0);
    sample_cid(time + 1, 'c');
    sample_cid(time + 2, 'x');
    poll_with(handed_over);
    check_holder(0, CID, 'c');
}

TEST(a_holder_that_is_still_running_is_blamed_at_its_latest_sample)
{
    set_up();

    uint64_t time = poll_with(running_holder);
    sample_cid(time + 1, 'c');
    sample_cid(time + 2, 'd');
    poll_with(running_holder);
    check_holder(0, CID, 'd');
}

static bool finds_threads(struct pt_lock_poll *poll)
{
    CHECK(pt_lock_poll_find_tid(poll, getpid()) == (uint32_t)getpid());
    CHECK(pt_lock_poll_find_tid(poll, getppid()) == 0);
    return true;
}

TEST(an_id_that_is_of_another_process_is_no_thread)
{
    set_up();
    poll_with(finds_threads);
}

TEST(what_a_target_makes_up_is_no_wait)
{
    uint64_t bytes[64];

    set_up();
    memset(bytes, 0xff, sizeof(bytes));
    for (uint32_t size = 0; size <= sizeof(bytes); size++)
        pt_lock_poller_message(bench.poller, &bench.process,
                               &(struct pt_agent_message){.bytes = bytes, .size = size});
    CHECK(bench.wait_count == 0);
}
