/* Kills prof-top, or its target, at random moments. PT_ROUNDS says how often, in each mode. */

#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/support/folded.h"

#define WORK "40"

struct mode {
    const char *options; /* a word or none */
    bool attach;
    bool unprivileged;
};

static int rounds(void)
{
    return (int)strtol(getenv("PT_ROUNDS") ?: "6", NULL, 10);
}

static const char *steady(void)
{
    return staged(built("tests/faults/steady"));
}

static struct child *start(const struct mode *mode, const char *const *argv)
{
    return child_start(argv,
                       &(struct child_options){.unprivileged = mode->unprivileged,
                                               .env = ARGV(text("TMPDIR=%s", scratch("tmp")))});
}

/* Sets *target, which for a launch is prof-top too, since they share their output. */
static struct child *start_both(const struct mode *mode, struct child **target)
{
    if (!mode->attach) {
        return *target = start(mode, ARGV(prof_top(), "record", "-o", "out.prof",
                                          mode->options ?: "-F997", steady(), "sum", WORK));
    }
    *target = start(mode, ARGV(steady(), "sum", WORK));
    child_await_output(*target, "ready");
    return start(mode,
                 ARGV(prof_top(), "record", "-o", "out.prof", "-p", text("%d", (*target)->pid)));
}

/* A launched target whose prof-top has gone is this process's child, in the same group. */
static bool has_orphans(const struct child *profiler)
{
    g_auto(GStrv) children =
        g_strsplit(file_text(text("/proc/self/task/%d/children", getpid())), " ", -1);
    bool found = false;

    for (char **word = children; *word && **word; word++) {
        pid_t pid = (pid_t)strtol(*word, NULL, 10);

        if (pid != profiler->pid && getpgid(pid) == profiler->pid)
            found |= waitpid(pid, NULL, WNOHANG) == 0;
    }
    return found;
}

static void check_nothing_is_left(const struct child *profiler)
{
    g_autoptr(GDir) temporary = g_dir_open(scratch("tmp"), 0, NULL);
    g_autoptr(GDir) beside = g_dir_open(scratch(""), 0, NULL);
    const char *name = g_dir_read_name(temporary);

    CHECK_THAT(!name, "%s stays in TMPDIR", name);
    while ((name = g_dir_read_name(beside))) {
        CHECK_THAT(!strstr(name, "out.prof") || g_str_equal(name, "out.prof") ||
                       g_str_equal(name, "out.prof.old"),
                   "%s stays", name);
    }
    CHECK(!g_regex_match_simple(text("^( +\\S+){4} +%d ", profiler->pid),
                                file_text("/proc/sysvipc/shm"), G_REGEX_MULTILINE, 0));
}

/* Gives the microseconds that an undisturbed run takes, and the target's right output. */
static int rehearse(const struct mode *mode, const char **output)
{
    struct child *target;

    REQUIRE(!mkdir(scratch("tmp"), 0) && !chmod(scratch("tmp"), 0777));
    *output = child_stdout(child_run(ARGV(steady(), "sum", WORK), NULL));
    prof_top();

    gint64 began = g_get_monotonic_time();
    child_wait(start_both(mode, &target));
    CHECK_TEXT(child_stdout(target), *output);
    return (int)(g_get_monotonic_time() - began);
}

static void kill_the_profiler(struct mode mode)
{
    static const int signals[] = {SIGINT, SIGTERM, SIGKILL};
    const char *right;
    int length = rehearse(&mode, &right);

    prctl(PR_SET_CHILD_SUBREAPER, 1);
    for (int round = 0; round < rounds(); round++) {
        struct child *target;
        struct child *profiler = start_both(&mode, &target);

        /* Every other round spares the start, so that a launched command surely runs by then. */
        if (round % 2)
            child_await_output(target, "ready");
        g_usleep(g_random_int_range(0, round % 2 ? length / 2 : length));
        kill(profiler->pid, signals[round % 3]);
        child_wait(profiler);
        CHECK_THAT(profiler->status <= 1 || profiler->status == 128 + signals[round % 3], "%d: %s",
                   profiler->status, child_stderr(profiler));
        WAIT_UNTIL(child_has_ended(target) && !has_orphans(profiler));
        /* A command that had not been launched yet prints nothing. */
        if (mode.attach || round % 2 || *child_stdout(target))
            CHECK_TEXT(child_stdout(target), right);
        check_nothing_is_left(profiler);
    }
}

TEST(attached)
{
    kill_the_profiler((struct mode){.attach = true});
}

TEST(attached_without_privileges)
{
    kill_the_profiler((struct mode){.attach = true, .unprivileged = true});
}

TEST(launched)
{
    kill_the_profiler((struct mode){0});
}

TEST(launched_with_the_pthread_agent)
{
    kill_the_profiler((struct mode){"--agent=pthread", .unprivileged = true});
}

TEST(launched_with_the_signal_engine)
{
    kill_the_profiler((struct mode){"--engine=signal", .unprivileged = true});
}

TEST(launched_with_the_trampoline)
{
    kill_the_profiler((struct mode){"--return-counts", .unprivileged = true});
}

TEST(a_target_that_is_killed_during_or_after_the_attach_ends_the_run)
{
    struct mode mode = {.attach = true};
    const char *right;
    int length = rehearse(&mode, &right);

    for (int round = 0; round < rounds(); round++) {
        struct child *target;
        struct child *profiler = start_both(&mode, &target);

        /* Most of what can go wrong is early. */
        g_usleep(g_random_int_range(0, length) * g_random_double());
        kill(-target->pid, SIGKILL);
        if (child_wait(profiler) == 0)
            CHECK(!strstr(prof_top_output(ARGV("report", "out.prof")), "incomplete"));
        else
            CHECK_THAT(profiler->status == 1 && g_regex_match_simple("no such process|exited",
                                                                     child_stderr(profiler), 0, 0),
                       "%d: %s", profiler->status, child_stderr(profiler));
    }
}
