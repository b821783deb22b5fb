/* Both ends of the in-target channel. */
#include <signal.h>
#include <sys/mman.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#include "agents/runtime/channel.h"
#include "src/base/channel_reader.h"
#include "src/base/clock.h"
#include "tests/support/check.h"
#include "tests/support/process.h"

#define VARIABLE "TEST_CHANNEL"
#define MIB (1u << 20)

static struct pt_channel channel;
static struct pt_channel_reader *reader;

static struct tally {
    uint64_t messages;
    uint64_t damaged; /* whose bytes are not what send_pattern() writes */
    uint64_t early;   /* before the horizon */
    uint64_t lost;
    uint64_t horizon;
    struct pt_agent_message last;
} heard;

static void post(struct pt_agent_outbox *outbox, const struct pt_agent_message *message)
{
    const uint8_t *bytes = message->bytes;
    uint8_t difference = 0;

    for (uint32_t i = 0; i < message->size; i++)
        difference |= bytes[i] ^ (uint8_t)message->size;
    heard.messages++;
    heard.damaged += difference != 0;
    heard.early += message->time < heard.horizon;
    heard.last = *message;
}

static void lost(struct pt_agent_outbox *outbox, uint64_t time, uint64_t count)
{
    heard.lost += count;
}

static struct tally drain(void)
{
    heard.horizon = pt_channel_reader_drain(reader, &(struct pt_agent_outbox){post, lost});
    return heard;
}

static void close_reader(void *unused)
{
    g_clear_pointer(&reader, pt_channel_reader_destroy);
}

static void open_both(size_t largest)
{
    heard = (struct tally){0};
    REQUIRE_OK(pt_channel_reader_create(largest, &reader));
    check_defer(close_reader, NULL);
    g_setenv(VARIABLE, pt_channel_reader_address(reader), true);
    REQUIRE(pt_channel_open(&channel, VARIABLE));
}

static bool send_pattern(uint32_t size)
{
    struct pt_channel_draft draft;

    if (!pt_channel_begin(&channel, &(struct pt_channel_message){.size = size}, &draft))
        return false;
    memset(draft.bytes, (uint8_t)size, size);
    pt_channel_commit(&draft);
    return true;
}

static void send_from_handler(int number)
{
    send_pattern(100);
}

static pid_t fork_writer(uint32_t count)
{
    pid_t child = fork();

    if (child)
        return child;
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = send_from_handler}, NULL);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 200}, {0, 200}}, NULL);
    for (uint32_t i = 0; i < count; i++)
        send_pattern(101 + i * 7919 % 3000);
    signal(SIGALRM, SIG_IGN);
    _exit(0);
}

TEST(records_of_racing_writers_and_their_handlers_arrive_whole_or_are_counted)
{
    open_both(4096);
    for (int i = 0; i < 3; i++)
        REQUIRE(fork_writer(20000) > 0);
    while (waitpid(-1, NULL, WNOHANG) >= 0) {
        drain();
        g_usleep(500);
    }
    drain();
    CHECK(heard.messages > 0 && heard.messages + heard.lost >= 3 * 20000);
    CHECK_EQUAL(heard.damaged, 0);
    CHECK_EQUAL(heard.early, 0);
}

static void refill(struct pt_agent_outbox *outbox, const struct pt_agent_message *message)
{
    post(outbox, message);
    send_pattern(message->size + 1);
}

TEST(a_ring_that_is_never_empty_wraps_round)
{
    open_both(MIB);
    send_pattern(300001);
    for (int turn = 0; turn < 40; turn++)
        pt_channel_reader_drain(reader, &(struct pt_agent_outbox){refill, lost});
    CHECK_EQUAL(heard.messages, 40);
    CHECK_EQUAL(heard.damaged + heard.lost, 0);
    CHECK_EQUAL(channel.header->lanes[1].head, 0);
}

TEST(a_full_channel_drops_and_counts)
{
    uint32_t sent = 0;

    open_both(8 * MIB);
    CHECK(!send_pattern(64 * MIB));
    while (send_pattern(8 * MIB))
        sent++;
    CHECK_EQUAL(drain().lost, 2);
    CHECK(sent > 0 && heard.messages == sent && !heard.damaged);
    CHECK(send_pattern(8 * MIB));
}

TEST(a_writer_that_stops_or_dies_in_a_record_holds_up_nobody)
{
    struct pt_channel_draft draft;

    open_both(100);
    pid_t child = fork();
    if (!child) {
        pt_channel_begin(&channel, &(struct pt_channel_message){.size = 8}, &draft);
        raise(SIGSTOP);
        _exit(0);
    }
    waitpid(child, NULL, WUNTRACED);

    uint64_t stopped = pt_now();
    CHECK(send_pattern(5));
    WAIT_UNTIL(drain().horizon > stopped);
    CHECK(heard.messages == 1 && !heard.lost && channel.header->lanes[0].writer);

    kill(child, SIGKILL);
    waitpid(child, NULL, 0);
    WAIT_UNTIL(drain().lost == 1);
    CHECK_EQUAL(channel.header->lanes[0].writer, 0);
}

TEST(times_are_kept_between_the_horizon_and_now)
{
    open_both(100);
    uint64_t horizon = drain().horizon;
    pt_channel_send(&channel, &(struct pt_channel_message){.time = 1});
    CHECK_EQUAL(drain().last.time, horizon);
    CHECK(heard.last.pid == (uint32_t)getpid() && heard.last.tid == (uint32_t)gettid());
    pt_channel_send(&channel, &(struct pt_channel_message){.time = pt_now() + PT_SECOND});
    drain();
    CHECK(heard.messages == 2 && heard.last.time <= pt_now());
}

TEST(records_wait_for_a_reader_that_is_held_up)
{
    open_both(100);
    channel.header->heard_until = 1;
    CHECK(send_pattern(5));
    CHECK(drain().messages == 1 && !heard.lost);
}

TEST(writers_go_quiet_without_a_reader)
{
    struct pt_channel other = {0};

    open_both(100);
    CHECK(!pt_channel_is_gone(&channel));
    CHECK(!pt_channel_is_heard(&channel, pt_now() + 10 * PT_SECOND));

    g_setenv(VARIABLE, text("%s1", pt_channel_reader_address(reader)), true);
    CHECK(!pt_channel_open(&other, VARIABLE));
    CHECK(!pt_channel_send(&other, &(struct pt_channel_message){0}));

    close_reader(NULL);
    CHECK(pt_channel_is_gone(&channel));
    CHECK(!send_pattern(1));
}

TEST(the_reader_survives_any_contents)
{
    g_autoptr(GRand) dice = g_rand_new_with_seed(1);

    open_both(100);
    uint32_t *words = (uint32_t *)((char *)channel.header + PT_CHANNEL_RINGS_OFFSET);
    struct pt_channel_lane *lane = channel.header->lanes;
    for (int turn = 0; turn < 20000; turn++) {
        _Atomic uint64_t *fields[] = {&lane->head, &lane->restart, &lane->tail};
        uint32_t rubbish = g_rand_int(dice) >> g_rand_int_range(dice, 0, 32);

        send_pattern(20);
        send_pattern(30);
        words[g_rand_int_range(dice, 0, 34)] = rubbish;
        if (turn % 4 == 0)
            *fields[turn % 3] += turn % 8 ? rubbish : -(uint64_t)rubbish;
        channel.header->lane_size = rubbish;
        drain();
    }
    CHECK(heard.lost > 0 && heard.messages > 0);
    CHECK_EQUAL(heard.early, 0);
}

static uint32_t send_stack_from(const void *sp, uint32_t limit)
{
    struct pt_registers registers = {.valid = UINT64_C(1) << PT_REGISTER_SP};

    registers.value[PT_REGISTER_SP] = (uint64_t)sp;
    pt_channel_send(&channel,
                    &(struct pt_channel_message){.registers = &registers, .stack_limit = limit});
    return drain().last.stack_size;
}

static void *measure_deep_stack(void *unused)
{
    char *bottom = alloca(3 * MIB);
    struct pt_stack_extent extent = pt_stack_measure((uint64_t)bottom, 8 * MIB);

    CHECK(extent.own && extent.start + extent.size > (uint64_t)__builtin_frame_address(0));
    CHECK(extent.size < 4 * MIB);
    memset(bottom, 7, 3 * MIB);
    CHECK_EQUAL(send_stack_from(bottom, 3 * MIB), 3 * MIB);
    CHECK(memcmp(heard.last.stack, bottom, 3 * MIB) == 0);
    return NULL;
}

TEST(a_stack_is_copied_to_its_root_and_never_beyond_its_memory)
{
    size_t page = getpagesize();
    char *foreign = mmap(NULL, 2 * page, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    open_both(8 * MIB);
    measure_deep_stack(NULL);
    g_thread_join(g_thread_new("deep", measure_deep_stack, NULL));

    mprotect(foreign + page, page, PROT_NONE);
    CHECK_EQUAL(send_stack_from(foreign + page - 64, MIB), 64);
    CHECK_EQUAL(send_stack_from(foreign + page, MIB), 0);
    munmap(foreign, 2 * page);
}
