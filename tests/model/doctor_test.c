/* doctor --check-counters, on counters that are right and on some that are not. */
#include <signal.h>
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <unistd.h>

#include "counters/check/judgement.h"
#include "counters/check/loops.h"
#include "tests/model/rig.h"

static struct child *check_counters(const char *cpu, const char *setting)
{
    need_root(); /* the modelled workloads spend their time in system calls */
    return model_run(cpu, ARGV("doctor", "--check-counters"),
                     &(struct model_options){.settings = ARGV(setting)});
}

/* The three lines on @event in the part that starts with @heading. */
static const char *finding(const struct child *doctor, const char *heading, const char *event)
{
    const char *part = strstr(child_stdout(doctor), heading);
    const char *name = part ? strstr(part, text("  %s  ", event)) : NULL;

    REQUIRE_THAT(name, "no %s under %s in:\n%s", event, heading, child_stdout(doctor));

    g_auto(GStrv) lines = g_strsplit(name - strlen("limited"), "\n", 4);
    REQUIRE(g_strv_length(lines) == 4);
    return text("%s\n%s\n%s", lines[0], lines[1], lines[2]);
}

TEST(right_counters_pass)
{
    struct child *doctor = check_counters("skylake", "PMU_MODEL_WATCHDOG=1");
    const char *output = child_stdout(doctor);

    CHECK_THAT(!doctor->status, "%s%s", output, child_stderr(doctor));
    CHECK_CONTAINS(output, "\n17 right, 0 wrong.");
    CHECK_CONTAINS(output, "GenuineIntel");
    CHECK_CONTAINS(output, "\nkernel ");
    CHECK_CONTAINS(finding(doctor, "The default", "instructions"), "type 0, config 0x1\n");
    CHECK_CONTAINS(finding(doctor, "-e tlb", "iTLB-load-misses"), "not checked");
}

TEST(a_silent_counter_fails_and_no_other)
{
    struct child *doctor = check_counters("zen4", "PMU_MODEL_SILENT=branch-misses");

    CHECK_EQUAL(doctor->status, 1);
    CHECK_CONTAINS(finding(doctor, "-e branch", "branch-misses"), "total WRONG: 0.000");
    CHECK_CONTAINS(child_stdout(doctor), "branch-misses stayed at zero");
    CHECK_CONTAINS(child_stdout(doctor), " right, 1 wrong.");
}

TEST(swapped_counters_fail)
{
    struct child *doctor = check_counters("neoverse", "PMU_MODEL_SWAP=l1d-miss,l1d-access");

    CHECK_EQUAL(doctor->status, 1);
    CHECK_CONTAINS(finding(doctor, "-e cache", "l1d_cache_refill"), "place WRONG");
    CHECK_CONTAINS(finding(doctor, "-e cache", "l1d_cache"), "place WRONG");
    CHECK_CONTAINS(child_stdout(doctor), " right, 2 wrong.");
}

/* Cycles that open but never overflow are what some virtual machines offer. */
TEST(a_machine_without_a_pmu_is_told_so)
{
    struct child *doctor = check_counters("apple", "PMU_MODEL_SILENT=cycles");

    CHECK_EQUAL(doctor->status, 1);
    CHECK_CONTAINS(child_stderr(doctor), "this machine has no hardware counters (PMU)");
    CHECK(!strstr(child_stdout(doctor), "right"));
}

static uint64_t instructions_in(pt_loop *loop, uint64_t mask, uint64_t steps)
{
    static const char memory[4096];
    uint64_t count = 0;
    int status;
    pid_t child = fork();

    if (!child) {
        ptrace(PTRACE_TRACEME, 0, NULL, NULL);
        raise(SIGSTOP);
        loop(&(struct pt_loop_state){.mask = mask, .memory = memory}, steps);
        _exit(0);
    }
    for (; waitpid(child, &status, 0) == child && WIFSTOPPED(status); count++)
        ptrace(PTRACE_SINGLESTEP, child, NULL, NULL);
    return count;
}

static double instructions_per_step(pt_loop *loop, uint64_t mask)
{
    return (double)(instructions_in(loop, mask, 110) - instructions_in(loop, mask, 10)) / 100;
}

/* The known answers rest on these. */
TEST(the_loops_have_the_instructions_that_they_claim)
{
    CHECK_NEAR(instructions_per_step(pt_loop_add, 0), PT_ARITHMETIC_INSTRUCTIONS, 0);
    CHECK_NEAR(instructions_per_step(pt_loop_multiply, 0), PT_ARITHMETIC_INSTRUCTIONS, 0);
    CHECK_NEAR(instructions_per_step(pt_loop_branch, 0), PT_BRANCH_INSTRUCTIONS, 0);
    CHECK_NEAR(instructions_per_step(pt_loop_branch, UINT64_C(1) << 63), PT_BRANCH_INSTRUCTIONS, 0);
    CHECK_NEAR(instructions_per_step(pt_loop_chase, 4095), PT_CHASE_INSTRUCTIONS, 0);
}

/* The model has no caches. On a real CPU the chase evicts these lines in every turn. */
TEST(the_cached_loop_has_few_lines_to_miss)
{
    const struct pt_workload_part *parts = pt_workload_memory.parts;
    double lines = (double)(parts[1].mask + 1) / 64;

    CHECK(lines < 0.01 * (double)parts[0].steps);
}

TEST(misses_may_include_the_kernels_but_not_be_blurred)
{
    struct pt_workload_answer answer = {.amounts[0][PT_QUANTITY_FAR_LOADS] = 1000};
    struct pt_measured with_kernel = {.amounts = {1130, 130}, .samples = 600};
    struct pt_measured blurred = {.amounts = {650, 350}, .samples = 600};

    CHECK(pt_judge("l1d-misses", &with_kernel, &answer).share_is_right);
    CHECK(!pt_judge("l1d-misses", &blurred, &answer).share_is_right);
}
