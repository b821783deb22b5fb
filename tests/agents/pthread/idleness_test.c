/* The agent's arithmetic and parsers, on inputs that two CPUs and one architecture cannot give. */
#include <linux/futex.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "agents/pthread/blocked_call.h"
#include "agents/pthread/idleness.h"
#include "agents/pthread/spin_loop.h"
#include "tests/support/check.h"
#include "tests/support/process.h"

static void hire(struct pt_machine_idleness *cores, struct pt_process_idleness *crew, int working,
                 int waiting)
{
    pt_idleness_set_cpus(cores, crew, 8);
    for (int i = 0; i < working + waiting; i++)
        pt_idleness_move(cores, crew, PT_ROLE_NONE,
                         i < working ? PT_ROLE_WORKING : PT_ROLE_WAITING);
}

static double share_on_eight(int working, int waiting)
{
    struct pt_machine_idleness cores = {.cpus = 64};
    struct pt_process_idleness crew = {0};

    hire(&cores, &crew, working, waiting);
    return pt_idleness_share(&cores, &crew);
}

TEST(working_threads_share_the_idle_cores)
{
    CHECK_NEAR(share_on_eight(1, 3), 3, 1e-9);
    CHECK_NEAR(share_on_eight(1, 30), 7, 1e-9);
    CHECK_NEAR(share_on_eight(2, 30), 3, 1e-9);
    CHECK_NEAR(share_on_eight(9, 30), 0, 1e-9);
    CHECK_NEAR(share_on_eight(3, 0), 0, 1e-9);
}

static uint64_t real_stall(const struct pt_machine_idleness *cores,
                           struct pt_process_idleness *crew)
{
    pt_idleness_judge_stall(cores, crew, true);
    return pt_idleness_take_stalled(crew);
}

TEST(processes_together_leave_no_more_idle_than_the_machine_has)
{
    struct pt_machine_idleness cores = {.cpus = 8};
    struct pt_process_idleness stalled = {0}, serial = {0}, busy = {0};

    pt_idleness_advance(&cores, 5000);
    hire(&cores, &stalled, 0, 4);
    pt_idleness_advance(&cores, 6000);
    CHECK_EQUAL(real_stall(&cores, &stalled), 4000);

    hire(&cores, &serial, 1, 4);
    hire(&cores, &busy, 3, 0);
    pt_idleness_advance(&cores, 7000);
    CHECK_EQUAL(real_stall(&cores, &stalled), 2000);
    CHECK_EQUAL(real_stall(&cores, &serial), 0);
    CHECK_NEAR(pt_idleness_share(&cores, &serial), 2, 1e-9);
}

TEST(a_preempted_spinner_waits_but_proves_no_stall)
{
    struct pt_machine_idleness cores = {.cpus = 8};
    struct pt_process_idleness crew = {0};

    pt_idleness_advance(&cores, 5000);
    hire(&cores, &crew, 0, 2);
    pt_idleness_move(&cores, &crew, PT_ROLE_WAITING, PT_ROLE_PREEMPTED_SPINNER);
    pt_idleness_advance(&cores, 6000);
    CHECK_EQUAL(real_stall(&cores, &crew), 0);
    pt_idleness_move(&cores, &crew, PT_ROLE_NONE, PT_ROLE_WORKING);
    CHECK_NEAR(pt_idleness_share(&cores, &crew), 2, 1e-9);
}

TEST(waits_with_a_timeout_prove_no_stall_by_themselves)
{
    struct pt_machine_idleness cores = {.cpus = 8};
    struct pt_process_idleness crew = {0};

    pt_idleness_advance(&cores, 5000);
    hire(&cores, &crew, 0, 0);
    pt_idleness_move(&cores, &crew, PT_ROLE_NONE, PT_ROLE_TIMED_WAIT);
    pt_idleness_advance(&cores, 6000);
    CHECK_EQUAL(real_stall(&cores, &crew), 0);
    pt_idleness_move(&cores, &crew, PT_ROLE_NONE, PT_ROLE_WAITING);
    pt_idleness_advance(&cores, 7000);
    CHECK_EQUAL(real_stall(&cores, &crew), 2000);
    pt_idleness_move(&cores, &crew, PT_ROLE_WAITING, PT_ROLE_WORKING);
    CHECK_NEAR(pt_idleness_share(&cores, &crew), 1, 1e-9);
}

static bool is_join_in(pid_t pid, int operation, int expected)
{
    struct pt_blocked_call call;

    REQUIRE(pt_blocked_call_parse(text("%d 0x7f00 0x%x 0x%x 0x0 0x0 0xffffffff 0x7ffc10 0x7f0123\n",
                                       SYS_futex, operation, expected),
                                  &call));
    CHECK(call.sp == 0x7ffc10 && call.pc == 0x7f0123);
    return pt_blocked_call_is_join(&call, pid);
}

static bool is_join(int operation, int expected)
{
    return is_join_in(getpid(), operation, expected);
}

TEST(in_another_pid_namespace_a_join_is_told_by_its_shape)
{
    need_root();

    struct child *container = child_start(
        ARGV(needed_program("unshare"), "--pid", "--fork", "sh", "-c", "echo ready; read line"),
        NULL);
    child_await_output(container, "ready");

    pid_t pid = atoi(file_text(text("/proc/%d/task/%d/children", container->pid, container->pid)));
    CHECK(is_join_in(pid, FUTEX_WAIT_BITSET | FUTEX_CLOCK_REALTIME, 7));
    CHECK(!is_join_in(pid, FUTEX_WAIT_BITSET | FUTEX_CLOCK_REALTIME, 0));
}

TEST(a_join_is_told_from_other_futex_waits)
{
    const unsigned shared_rwlock = 3;
    struct pt_blocked_call call;

    CHECK(is_join(FUTEX_WAIT, getpid()));
    CHECK(is_join(FUTEX_WAIT_BITSET | FUTEX_CLOCK_REALTIME, getpid()));
    CHECK(!is_join(FUTEX_WAIT_BITSET | FUTEX_CLOCK_REALTIME, shared_rwlock));
    CHECK(!is_join(FUTEX_WAIT_PRIVATE, getpid()));
    CHECK(!is_join(FUTEX_WAIT_BITSET | FUTEX_CLOCK_REALTIME, 0));
    CHECK(!is_join(FUTEX_WAIT, 0));
    CHECK(pt_blocked_call_parse("-1 0x10 0x20\n", &call) && call.pc == 0x20);
    CHECK(!pt_blocked_call_parse("running\n", &call));
    CHECK(!pt_blocked_call_parse("202 0x1 ", &call));
    CHECK(!pt_blocked_call_parse("", &call));
}

TEST(spin_loops_on_x86_64)
{
    /* xor; then a loop of load, compare, leave, pause, count, compare, repeat; then a move. */
    static const uint8_t code[] = {0x31, 0xc0, 0x8b, 0x33, 0x39, 0xf2, 0x75, 0x10,
                                   0xf3, 0x90, 0x48, 0x83, 0xc0, 0x01, 0x48, 0x39,
                                   0xc8, 0x75, 0xef, 0xbd, 0xca, 0,    0,    0};
    static const uint8_t counting[] = {0x48, 0x83, 0xc0, 0x01, 0x48, 0x39, 0xc8, 0x75, 0xf7};

    CHECK(!pt_spin_loop_x86_64(code, sizeof(code), 0));
    CHECK(pt_spin_loop_x86_64(code, sizeof(code), 2));
    CHECK(pt_spin_loop_x86_64(code, sizeof(code), 17));
    CHECK(!pt_spin_loop_x86_64(code, sizeof(code), 19));
    CHECK(!pt_spin_loop_x86_64(counting, sizeof(counting), 4));
}

TEST(spin_loops_on_aarch64)
{
    /* mov; then a loop of ldr, cmp, b.ne, add, cmp, b.ne; then ret. */
    uint32_t code[] = {0xd2800000, 0xb9400261, 0x6b01005f, 0x54000081,
                       0x91000400, 0xeb03001f, 0x54ffff61, 0xd65f03c0};

    CHECK(!pt_spin_loop_aarch64((uint8_t *)code, sizeof(code), 0));
    CHECK(pt_spin_loop_aarch64((uint8_t *)code, sizeof(code), 4));
    CHECK(pt_spin_loop_aarch64((uint8_t *)code, sizeof(code), 24));
    CHECK(!pt_spin_loop_aarch64((uint8_t *)code, sizeof(code), 28));
    code[4] = 0x91001273; /* moves the address */
    CHECK(!pt_spin_loop_aarch64((uint8_t *)code, sizeof(code), 4));
    code[4] = 0xb9000261; /* str */
    CHECK(!pt_spin_loop_aarch64((uint8_t *)code, sizeof(code), 4));
}
