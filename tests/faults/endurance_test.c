/* What takes long to go wrong. */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>

#include "tests/support/folded.h"

static int descriptors_of(pid_t pid)
{
    g_autoptr(GDir) folder = g_dir_open(text("/proc/%d/fd", pid), 0, NULL);
    int count = 0;

    while (folder && g_dir_read_name(folder))
        count++;
    return count;
}

static double megabytes_of(pid_t pid)
{
    const char *line = strstr(file_text(text("/proc/%d/status", pid)), "RssAnon:");

    REQUIRE(line);
    return strtod(line + strlen("RssAnon:"), NULL) / 1000;
}

static void churn(struct child *target, int first, int last)
{
    for (int batch = first; batch <= last; batch++) {
        child_send(target, "2000 200\n");
        child_await_output(target, text("batch %d is done", batch));
    }
}

/* The first 20,000 threads fill what is bounded, and the next must add next to nothing. */
static void stays_flat(const struct child_options *options)
{
    struct child *target =
        child_start(ARGV(staged(built("tests/faults/steady")), "churn"), options);
    child_await_output(target, "ready");
    struct child *viewer =
        child_start(ARGV(prof_top(), "--batch", "-p", text("%d", target->pid)), options);
    child_await_output(viewer, "Quality");

    churn(target, 1, 10);
    int descriptors = descriptors_of(viewer->pid);
    double megabytes = megabytes_of(viewer->pid);

    churn(target, 11, 20);
    printf("# %d descriptors and %.1f MB, then %d and %.1f MB\n", descriptors, megabytes,
           descriptors_of(viewer->pid), megabytes_of(viewer->pid));
    WAIT_UNTIL(descriptors_of(viewer->pid) <= descriptors + 4);
    CHECK(megabytes_of(viewer->pid) < megabytes + 10);
    CHECK(child_wait(target) == 0 && child_wait(viewer) == 0);
}

TEST(short_threads_and_processes_leave_nothing_behind)
{
    stays_flat(NULL);
}

TEST(nor_do_they_without_privileges)
{
    stays_flat(&(struct child_options){.unprivileged = true});
}

/* The report is empty until the recording reaches that far. */
static double time_since_the_stop(void)
{
    struct child *report = child_run(
        ARGV(prof_top(), "report", "out.prof", "--format", "folded", "--from", "10.5"), NULL);

    g_usleep(G_USEC_PER_SEC / 5);
    return folded_sum(child_stdout(report), "^_start;.*;main;endless;");
}

TEST(after_ten_seconds_stopped_the_loss_is_told_and_sampling_goes_on)
{
    struct child *target = child_start(ARGV(built("tests/workloads/scenes"), "endless"), NULL);
    child_await_output(target, "ready");
    struct child *recorder = record_process(target->pid, "out.prof", NULL, NULL);

    kill(recorder->pid, SIGSTOP);
    g_usleep(10 * G_USEC_PER_SEC);
    kill(recorder->pid, SIGCONT);
    WAIT_UNTIL(time_since_the_stop() > 300e6);
    kill(recorder->pid, SIGINT);
    child_wait(recorder);
    CHECK_THAT(g_regex_match_simple("sampled [0-7]?[0-9]% of CPU.* lost [1-9]",
                                    child_stderr(recorder), 0, 0),
               "%s", child_stderr(recorder));
}
