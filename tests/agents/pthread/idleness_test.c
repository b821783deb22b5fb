/* The arithmetic of idleness, for more CPUs than the machine has. */
#include "agents/pthread/idleness.h"
#include "tests/support/check.h"

static void add_threads(struct pt_machine_idleness *machine, struct pt_process_idleness *process,
                        int working, int waiting)
{
    process->machine = machine;
    pt_idleness_set_cpus(process, 8);
    for (int i = 0; i < working + waiting; i++)
        pt_idleness_move(process, PT_ROLE_NONE, i < working ? PT_ROLE_WORKING : PT_ROLE_WAITING);
}

static double share_on_eight(int working, int waiting)
{
    struct pt_machine_idleness machine = {.cpus = 64};
    struct pt_process_idleness process = {0};

    add_threads(&machine, &process, working, waiting);
    return pt_idleness_share(&process);
}

TEST(working_threads_share_the_idle_cores)
{
    CHECK_NEAR(share_on_eight(1, 3), 3, 1e-9);
    CHECK_NEAR(share_on_eight(1, 30), 7, 1e-9);
    CHECK_NEAR(share_on_eight(2, 30), 3, 1e-9);
    CHECK_NEAR(share_on_eight(9, 30), 0, 1e-9);
    CHECK_NEAR(share_on_eight(3, 0), 0, 1e-9);
}

static uint64_t real_stall(struct pt_process_idleness *process)
{
    pt_idleness_judge_stall(process, true);

    uint64_t stalled = (uint64_t)process->stalled;
    process->stalled = 0;
    return stalled;
}

TEST(processes_together_leave_no_more_idle_than_the_machine_has)
{
    struct pt_machine_idleness machine = {.cpus = 8};
    struct pt_process_idleness stalled = {0}, serial = {0}, busy = {0};

    pt_idleness_advance(&machine, 5000);
    add_threads(&machine, &stalled, 0, 4);
    pt_idleness_advance(&machine, 6000);
    CHECK_EQUAL(real_stall(&stalled), 4000);

    add_threads(&machine, &serial, 1, 4);
    add_threads(&machine, &busy, 3, 0);
    pt_idleness_advance(&machine, 7000);
    CHECK_EQUAL(real_stall(&stalled), 2000);
    CHECK_EQUAL(real_stall(&serial), 0);
    CHECK_NEAR(pt_idleness_share(&serial), 2, 1e-9);
}

TEST(a_preempted_spinner_waits_but_proves_no_stall)
{
    struct pt_machine_idleness machine = {.cpus = 8};
    struct pt_process_idleness process = {0};

    pt_idleness_advance(&machine, 5000);
    add_threads(&machine, &process, 0, 2);
    pt_idleness_move(&process, PT_ROLE_WAITING, PT_ROLE_PREEMPTED_SPINNER);
    pt_idleness_advance(&machine, 6000);
    CHECK_EQUAL(real_stall(&process), 0);
    pt_idleness_move(&process, PT_ROLE_NONE, PT_ROLE_WORKING);
    CHECK_NEAR(pt_idleness_share(&process), 2, 1e-9);
}

TEST(waits_with_a_timeout_prove_no_stall_by_themselves)
{
    struct pt_machine_idleness machine = {.cpus = 8};
    struct pt_process_idleness process = {0};

    pt_idleness_advance(&machine, 5000);
    add_threads(&machine, &process, 0, 0);
    pt_idleness_move(&process, PT_ROLE_NONE, PT_ROLE_TIMED_WAIT);
    pt_idleness_advance(&machine, 6000);
    CHECK_EQUAL(real_stall(&process), 0);
    pt_idleness_move(&process, PT_ROLE_NONE, PT_ROLE_WAITING);
    pt_idleness_advance(&machine, 7000);
    CHECK_EQUAL(real_stall(&process), 2000);
    pt_idleness_move(&process, PT_ROLE_WAITING, PT_ROLE_WORKING);
    CHECK_NEAR(pt_idleness_share(&process), 1, 1e-9);
}
