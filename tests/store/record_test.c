/* Recordings that the real program makes. */
#include <signal.h>
#include <sys/resource.h>
#include <unistd.h>

#include "tests/support/check.h"
#include "tests/support/process.h"

#define PROF_TOP built("prof-top")
#define SPINNER built("tests/store/spinner")

static const char *report(const char *file)
{
    struct child *child = child_run(ARGV(PROF_TOP, "report", file), NULL);

    return text("%s%s", child_stdout(child), child_stderr(child));
}

TEST(names_outlast_the_binary_and_the_command_keeps_its_stdio_and_status)
{
    const char *copy = staged(SPINNER);
    struct child *child = child_start(
        ARGV(PROF_TOP, "record", "-o", "a", "--", "sh", "-c", "cat; exec $0 200", copy), NULL);

    child_send(child, "hello\n");
    CHECK_EQUAL(child_wait(child), 3);
    CHECK_TEXT(child_stdout(child), "hello\n");
    REQUIRE(unlink(copy) == 0);
    child_run(ARGV(PROF_TOP, "record", "-o", "a", "--", "./absent"), NULL);
    CHECK_CONTAINS(report("a"), "spin_here");
    CHECK(!strstr(report("a"), "incomplete"));
}

TEST(a_killed_recorder_leaves_its_samples_and_a_warning)
{
    struct child *target = child_start(ARGV(SPINNER, "60000"), NULL);
    struct child *child =
        child_start(ARGV(PROF_TOP, "record", "-o", "a", "-p", text("%d", target->pid)), NULL);

    WAIT_UNTIL(strstr(report("a"), "spin_here"));
    kill(child->pid, SIGKILL);
    child_wait(child);
    CHECK_CONTAINS(report("a"), "spin_here");
    CHECK_CONTAINS(report("a"), "incomplete");
}

static void limit_file_size(void)
{
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){12000, 12000});
}

TEST(a_full_disk_fails_the_run_and_leaves_what_fitted)
{
    struct child *target = child_start(ARGV(SPINNER, "60000"), NULL);
    struct child *child =
        child_run(ARGV(PROF_TOP, "record", "-F4000", "-o", "a", "-p", text("%d", target->pid)),
                  &(struct child_options){.setup = limit_file_size});

    CHECK_EQUAL(child->status, 1);
    CHECK_CONTAINS(child_stderr(child), "cannot write a");
    CHECK_CONTAINS(report("a"), "spin_here");
    CHECK_CONTAINS(report("a"), "incomplete");
}

TEST(ranks_under_open_mpi_merge)
{
    struct child *child = child_run(
        ARGV(needed_program("mpirun"), "--allow-run-as-root", "--oversubscribe", "--mca", "plm",
             "isolated", "--mca", "oob_tcp_if_include", "lo", "-n", "2", PROF_TOP, "record", "-o",
             "run-%r", "--", "sh", "-c", "$0 $((100 + 200 * OMPI_COMM_WORLD_RANK)); :", SPINNER),
        NULL);

    REQUIRE_THAT(child->status == 0, "%s", child_stderr(child));
    child = child_run(ARGV(PROF_TOP, "merge", "-o", "run-0", "run-0", "run-1"), NULL);
    CHECK_EQUAL(child->status, 0);

    g_autofree char *merged = g_ascii_strdown(report("run-0"), -1);

    CHECK_CONTAINS(merged, "2 ranks");
    CHECK_CONTAINS(merged, "mean");
    CHECK_CONTAINS(merged, "spin_here");
}
