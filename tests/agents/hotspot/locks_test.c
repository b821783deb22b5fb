/* Monitors and the locks of java.util.concurrent, in JVMs that were running before the attach. */
#include "tests/agents/hotspot/lock_scenes.h"

TEST(the_holders_of_jdk_17_are_blamed_and_its_deadlocks_named)
{
    check_lock_scenes(ARGV(debian_jdk("java")), NULL);
}

TEST(so_are_those_of_jdk_21_without_privileges)
{
    check_lock_scenes(ARGV(conda_jdk("java"), "-Xint"),
                      &(struct child_options){.unprivileged = true});
}

/* Gives the report, once that has @expected. */
static const char *watch(const char *const *argv, const char *expected)
{
    struct child *jvm = child_start(argv, NULL);

    child_await_output(jvm, "ready");

    struct child *recorder = record_process(jvm->pid, "out.prof", NULL, NULL);
    await_report("out.prof", "lock-wait", expected);
    stop_recording(recorder);
    return prof_top_output(ARGV("report", "out.prof", "--metric", "lock-wait"));
}

TEST(locks_that_cannot_be_seen_are_not_said_to_be_none)
{
    const char *report =
        watch(ARGV(conda_jdk("java"), "-cp", scenes_jar(), "Locks", "virtual"), "virtual threads");

    CHECK_THAT(!strstr(report, "by wait: none"), "%s", report);
}
