/* Deadlocks that began before prof-top came, beside waits that are none. */
#include <signal.h>

#include "tests/agents/pthread/traced.h"
#include "tests/tui/terminal.h"

static const struct child_options unprivileged = {.unprivileged = true};

static pid_t start_scene(const char *scene, const struct child_options *options)
{
    static const char *const program = "tests/agents/pthread/deadlocks";
    struct child *target = child_start(ARGV(staged(built(program)), scene), options);

    child_await_output(target, "ready");
    return target->pid;
}

static int count_of(const char *report, const char *part)
{
    int count = 0;

    for (; (report = strstr(report, part)); report++)
        count++;
    return count;
}

static bool has_all_three(void)
{
    g_usleep(100000);
    return count_of(child_stdout(child_run(ARGV(prof_top(), "report", RECORDING), NULL)),
                    "\nDeadlock ") >= 3;
}

static void check_wait(const char *report, const char *waiter, const char *what, const char *inner)
{
    const char *pattern =
        text("Thread %s \\d+ waits for %s( \\d+)?\n  Stack  [^[]+?%s >\\s+[^T]*?%s", waiter, what,
             waiter, inner);

    CHECK_THAT(g_regex_match_simple(pattern, report, 0, 0), "no %s in:\n%s", pattern, report);
}

static void check_scenes(const struct child_options *options)
{
    pid_t circle = start_scene("circle", options);
    const char *pids =
        text("%d,%d,%d,%d,%d", start_scene("timed", options), start_scene("chain", options), circle,
             start_scene("join", options), start_scene("ownerless", options));
    struct child *recorder =
        child_start(ARGV(prof_top(), "record", "-o", RECORDING, "-p", pids), options);

    WAIT_UNTIL(has_all_three());
    kill(circle, SIGKILL); /* as a user would, which must not undo it */
    stop_recording(recorder);
    CHECK_CONTAINS(child_stderr(recorder), "deadlock: 3 threads wait for each other");

    const char *report = prof_top_output(ARGV("report", RECORDING));
    CHECK_THAT(count_of(report, "\nDeadlock ") == 3 && count_of(report, "\n  Thread ") == 7, "%s",
               report);
    check_wait(report, "transfer", "journal, held by audit", "pthread_mutex_lock");
    check_wait(report, "audit", "prices, held by reprice", "pthread_rwlock_rdlock");
    check_wait(report, "reprice", "accounts, held by transfer", "pthread_mutex_lock");
    check_wait(report, "joiner", "the end of bystander", "join");
    check_wait(report, "bystander", "accounts, held by joiner", "pthread_mutex_lock");
    check_wait(report, "leftist", "right, held by an unknown thread", "syscall");

    const char *json = prof_top_output(ARGV("report", RECORDING, "--format", "json"));
    CHECK(count_of(json, "\"circle\": true") == 2 && count_of(json, "\"holder\": null") == 2);
}

TEST(as_root)
{
    need_root();
    check_scenes(NULL);
}

TEST(as_an_ordinary_user)
{
    check_scenes(&unprivileged);
    /* A holder that sleeps has a stack too. */
    CHECK(folded_sum(folded_of(RECORDING, "lock-blame"), ";sleeper;.*pause") > 0);
}

static bool has_waited_long(void)
{
    g_usleep(100000);
    return folded_sum(folded_so_far(RECORDING, "lock-wait"), ";repeater;") > 7e9 &&
           strstr(prof_top_output(ARGV("report", RECORDING)), "\nDeadlock ");
}

TEST(a_mutex_locked_twice_is_one_only_if_no_thread_can_unlock_it)
{
    const char *pids = text("%d,%d", start_scene("twice", &unprivileged),
                            start_scene("twice-joined", &unprivileged));
    struct child *recorder =
        child_start(ARGV(prof_top(), "record", "-o", RECORDING, "-p", pids), &unprivileged);

    WAIT_UNTIL(has_waited_long());
    stop_recording(recorder);

    const char *report = prof_top_output(ARGV("report", RECORDING));
    CHECK_THAT(count_of(report, "\nDeadlock ") == 1, "%s", report);
    check_wait(report, "repeater", "journal, held by repeater", "pthread_mutex_lock");
}

TEST(the_header_names_it_live)
{
    struct terminal *terminal =
        terminal_open(ARGV(prof_top(), "-p", text("%d", start_scene("circle", &unprivileged))),
                      &(struct terminal_options){.unprivileged = true});

    terminal_await_pattern(
        terminal, "Deadlock: 3 threads wait for each other.*\n"
                  " transfer \\d+ waits for journal, held by audit \\d+ *\n   in transfer *\n"
                  " audit \\d+ waits for prices, held by reprice \\d+ *\n   in audit *\n"
                  " reprice \\d+ waits for accounts, held by transfer");
    TERMINAL_PRESS(terminal, "d");
    terminal_await_pattern(terminal, "seen from(.*\n)+.*audit ›\\s+.*pthread_rwlock_rdlock");
    terminal_quit(terminal);
}
