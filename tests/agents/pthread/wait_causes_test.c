/* Which blocks a poll explains, and what the kernel's names say. */
#include "agents/pthread/wait_causes.h"

#include <sys/stat.h>
#include <sys/syscall.h>

#include "agents/pthread/call_reason.h"
#include "src/base/clock.h"
#include "tests/support/check.h"

#define STACK 7

static struct pt_agent_wait told;

static void explain_wait(struct pt_agent_host *host, struct pt_agent_thread *thread,
                         const struct pt_agent_wait *wait)
{
    told = *wait;
}

static struct pt_agent_host host = {.explain_wait = explain_wait};
static struct pt_pthread agent = {.host = &host};

static void poll_at(struct pt_pthread_thread *thread, int milliseconds, enum pt_wait_reason reason)
{
    thread->polled_cause = (struct pt_polled_cause){reason, STACK, milliseconds * PT_MILLISECOND,
                                                    .ended = (milliseconds + 1) * PT_MILLISECOND};
}

/* What the host believes of the block at its end. */
static struct pt_agent_wait block(struct pt_pthread_thread *thread, int from, int to)
{
    told = (struct pt_agent_wait){.state = PT_AGENT_UNCLASSIFIED};
    agent.machine.time = from * PT_MILLISECOND;
    thread->sched = PT_ON_CPU;
    pt_causes_catch_up(&agent, thread);
    pt_causes_begin_block(&agent, thread);
    thread->sched = PT_BLOCKED;
    agent.machine.time = to * PT_MILLISECOND;
    pt_causes_catch_up(&agent, thread);
    pt_causes_end_block(&agent, thread);
    return told;
}

TEST(a_poll_explains_the_block_that_it_fell_within_and_no_earlier_one)
{
    struct pt_pthread_thread thread = {.process = &(struct pt_pthread_process){0}};

    poll_at(&thread, 100, PT_WAIT_PIPE);
    CHECK_EQUAL(block(&thread, 10, 60).state, PT_AGENT_UNCLASSIFIED);
    CHECK_EQUAL(block(&thread, 70, 3000).state, PT_AGENT_ON_PIPE);
    CHECK_EQUAL(told.context, STACK);
    CHECK_EQUAL(block(&thread, 3010, 3900).state, PT_AGENT_UNCLASSIFIED);
}

TEST(a_short_block_stands_for_later_ones_like_it)
{
    struct pt_pthread_thread thread = {.process = &(struct pt_pthread_process){0}};

    poll_at(&thread, 100, PT_WAIT_SLEEP);
    block(&thread, 90, 130);
    CHECK_EQUAL(block(&thread, 140, 170).state, PT_AGENT_SLEEPING);
    CHECK_EQUAL(block(&thread, 180, 181).state, PT_AGENT_UNCLASSIFIED);
    CHECK_EQUAL(block(&thread, 5000, 5040).state, PT_AGENT_UNCLASSIFIED);
}

TEST(a_stack_that_was_read_while_the_thread_ran_is_dropped)
{
    struct pt_pthread_thread thread = {.process = &(struct pt_pthread_process){0}};

    poll_at(&thread, 100, PT_WAIT_SOCKET);
    CHECK_EQUAL(block(&thread, 90, 100).state, PT_AGENT_ON_SOCKET);
    CHECK_EQUAL(told.context, 0);
}

TEST(a_stack_that_was_unwound_before_its_code_was_known_is_dropped)
{
    struct pt_pthread_process process = {.mapped_at = 50 * PT_MILLISECOND};
    struct pt_pthread_thread thread = {.process = &process};

    poll_at(&thread, 100, PT_WAIT_PIPE);
    CHECK_EQUAL(block(&thread, 90, 900).state, PT_AGENT_ON_PIPE);
    CHECK_EQUAL(told.context, 0);
}

TEST(a_read_is_named_after_its_descriptor)
{
    CHECK_EQUAL(pt_call_reason(SYS_read, pt_descriptor_reason_of_mode(S_IFIFO)), PT_WAIT_PIPE);
    CHECK_EQUAL(pt_call_reason(SYS_write, pt_descriptor_reason_of_link("/a")), PT_WAIT_FILE);
    CHECK_EQUAL(pt_call_reason(SYS_read, pt_descriptor_reason_of_link("anon_inode:")), PT_WAIT_IO);
    CHECK_EQUAL(pt_call_reason(SYS_ioctl, PT_WAIT_UNKNOWN), PT_WAIT_UNKNOWN);
}

TEST(a_place_in_the_kernel_that_is_not_known_is_no_sleep)
{
    CHECK_EQUAL(pt_wchan_reason("hrtimer_nanosleep"), PT_WAIT_SLEEP);
    CHECK_EQUAL(pt_wchan_reason("anon_pipe_write"), PT_WAIT_PIPE);
    CHECK_EQUAL(pt_wchan_reason("folio_wait_bit_common"), PT_WAIT_FILE);
    CHECK_EQUAL(pt_wchan_reason("rwsem_down_write_slowpath"), PT_WAIT_OTHER);
}
