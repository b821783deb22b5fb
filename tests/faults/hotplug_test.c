/* Takes a CPU offline, so it runs only in the emulated guest, and there with two CPUs. */
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

#include "tests/support/folded.h"

static void set_second_cpu(bool online)
{
    FILE *file = fopen("/sys/devices/system/cpu/cpu1/online", "we");

    REQUIRE(file);
    fprintf(file, "%d\n", online);
    REQUIRE(fclose(file) == 0);
}

/* Waits until the recording has gained samples of the target on @cpu. */
static void await_samples_on(pid_t pid, int cpu)
{
    cpu_set_t only;

    CPU_ZERO(&only);
    CPU_SET(cpu, &only);
    REQUIRE(sched_setaffinity(pid, sizeof(only), &only) == 0);

    /* A second's worth may still be on its way from before. */
    double before = folded_sum(folded_of("out.prof", NULL), ";main;endless;");
    WAIT_UNTIL((g_usleep(G_USEC_PER_SEC / 2),
                folded_sum(folded_of("out.prof", NULL), ";main;endless;") > before + 1.1e9));
}

static void check_hotplug(const char *cpu_wide)
{
    if (!strstr(file_text("/proc/1/cmdline"), "/bin/busybox") || access("/job.sh", F_OK))
        check_skip("runs only in the emulated guest");
    set_second_cpu(false);

    struct child *target = child_start(ARGV(built("tests/workloads/scenes"), "endless"), NULL);
    child_await_output(target, "ready");
    struct child *recorder = record_process(
        target->pid, "out.prof", ARGV("-ecpu-clock", "-F99", "--cpu-wide", cpu_wide), NULL);

    for (int turn = 1; turn <= 3; turn++) {
        set_second_cpu(turn % 2);
        await_samples_on(target->pid, turn % 2);
    }
    /* Too briefly for the list of CPUs to show it. */
    kill(recorder->pid, SIGSTOP);
    set_second_cpu(false);
    set_second_cpu(true);
    kill(recorder->pid, SIGCONT);
    await_samples_on(target->pid, 1);
    kill(recorder->pid, SIGINT);
    child_wait(recorder);
    CHECK_CONTAINS(child_stderr(recorder), "wrote ");
}

TEST(sampling_goes_on_while_a_cpu_is_away_and_returns_to_it)
{
    check_hotplug("never");
}

TEST(so_does_sampling_on_every_cpu)
{
    check_hotplug("always");
}
