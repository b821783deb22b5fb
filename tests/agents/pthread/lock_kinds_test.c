/* Locks of any library, beside waits that only look like them. */
#include <signal.h>

#include "tests/agents/pthread/traced.h"

#define LEAST_WAIT 3e8 /* for each lock: about five holds */

static const char *const every_lock[] = {"by_value",   "table_lock",  "by_function", "on_condition",
                                         "musl_plain", "musl_shared", "absl_first",  "absl_second",
                                         "tbb_plain",  "tbb_shared",  NULL};

static const char *workload(const char *name)
{
    return staged(built(text("tests/agents/pthread/%s", name)));
}

static const char *waiters_of(const char *lock)
{
    return text("(^|;)%s_(pass|hog)(;|$)", lock);
}

static bool has_enough(const char *const *locks)
{
    g_usleep(100000);

    const char *waits = folded_so_far(RECORDING, "lock-wait");
    while (*locks && folded_sum(waits, waiters_of(*locks)) >= LEAST_WAIT)
        locks++;
    return !*locks;
}

static void finish(struct child *recorder, const char *const *locks)
{
    WAIT_UNTIL(has_enough(locks));
    kill(recorder->pid, SIGINT);
    child_wait(recorder);

    const char *waits = folded_of(RECORDING, "lock-wait");
    CHECK_THAT(!strstr(waits, "idle_"), "%s", waits);

    const char *json = prof_top_output(ARGV("report", RECORDING, "--format", "json"));
    for (; *locks; locks++) {
        /* Without root, a function's argument can be in a register that /proc does not show. */
        double named = lock_total_in(json, *locks, "lock-wait") +
                       lock_total_in(json, text("%s+0x4", *locks), "lock-wait");

        CHECK_THAT(named >= 0.9 * folded_sum(waits, waiters_of(*locks)), "%s is misnamed", *locks);
    }
}

static struct child *record_all(const struct child_options *options)
{
    g_autoptr(GString) pids = g_string_new(NULL);

    needed_program("g++");
    needed_program("musl-gcc");
    for (const char *const *name = ARGV("home_made", "musl_locks", "library_locks"); *name;
         name++) {
        struct child *target = child_start(ARGV(workload(*name)), options);

        child_await_output(target, "ready");
        g_string_append_printf(pids, "%s%d", pids->len ? "," : "", target->pid);
    }
    return child_start(ARGV(prof_top(), "record", "-o", RECORDING, "-p", pids->str), options);
}

static void check_blamed(const char *const *locks)
{
    const char *blame = folded_of(RECORDING, "lock-blame");

    /* A chain of wakes would give a passer half. */
    for (; *locks; locks++)
        CHECK_THAT(folded_sum(blame, text(";%s_hog;", *locks)) >
                       3 * folded_sum(blame, text(";%s_pass", *locks)),
                   "%s:\n%s", *locks, blame);
}

TEST(root_sees_each_lock_with_its_name)
{
    need_root();
    finish(record_all(NULL), every_lock);

    const char *blame = folded_of(RECORDING, "lock-blame");
    for (const char *const *lock = every_lock; *lock; lock++)
        CHECK_THAT(folded_sum(blame, text(";%s_hog;", *lock)) > 0, "%s:\n%s", *lock, blame);
}

TEST(root_tells_holders_from_passers_and_locks_from_other_waits)
{
    need_root();

    struct child *recorder = record_all(NULL);
    WAIT_UNTIL(has_enough(ARGV("by_conduct")));
    finish(recorder, every_lock);
    check_blamed(every_lock);

    const char *report = prof_top_output(ARGV("report", RECORDING));
    CHECK_THAT(g_regex_match_simple("lock-wait: [0-9.]+s\n +lock-blame: [0-9.]+s, estimated",
                                    report, 0, 0),
               "%s", report);
    CHECK_THAT(!strstr(report, "Deadlock"), "%s", report);

    const char *off_cpu = folded_of(RECORDING, "off-cpu");
    CHECK_THAT(folded_percent(off_cpu, ";idle_parked;.*unclassified") > 0, "%s", off_cpu);
    CHECK_THAT(folded_percent(off_cpu, ";idle_absl_when;.*condition\\]") > 0, "%s", off_cpu);
}

TEST(polls_find_them_without_root)
{
    finish(record_all(&(struct child_options){.unprivileged = true}), every_lock);
    CHECK(folded_percent(folded_of(RECORDING, "lock-blame"), "unknown holder") > 90);
    CHECK_CONTAINS(prof_top_output(ARGV("report", RECORDING)), "s, estimated\n         lock-blame");
}

TEST(the_preloaded_library_hides_none_of_them)
{
    const char *const *locks = ARGV("by_value", "by_function", "on_condition");

    need_root();
    finish(child_start(ARGV(prof_top(), "record", "-o", RECORDING, "--agent", "pthread", "--",
                            workload("home_made")),
                       NULL),
           locks);
    check_blamed(locks);
}

static const char *locks_of(const char *const *argv)
{
    struct child *target = start_workload(argv);

    prof_top_output(ARGV("record", "-o", RECORDING, "-d", "0.2", "-p", text("%d", target->pid)));
    return prof_top_output(ARGV("report", RECORDING, "--metric", "lock-wait"));
}

TEST(a_runtime_whose_locks_are_not_followed_never_has_none)
{
    const char *report =
        locks_of(ARGV(needed_program("python3"), "-c",
                      "import os, threading; threading.Thread(target=os.read, args=(0, 1)).start();"
                      "print('ready', flush=True)"));

    CHECK_CONTAINS(report, "Locks, by wait: unknown, since those of Python's threading module");
}
