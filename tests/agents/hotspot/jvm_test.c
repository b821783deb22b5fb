/* The whole program, on the oldest and the newest JVM. matrix/ has the others. */
#include <unistd.h>

#include "tests/agents/hotspot/frame_scenes.h"

TEST(a_running_jdk_11_has_whole_and_true_stacks_without_privileges)
{
    check_attached(ARGV(jdk(11, "java"), KEEP_WORK_APART),
                   &(struct child_options){.unprivileged = true});
}

TEST(so_has_jdk_25)
{
    check_attached(ARGV(jdk(25, "java")), NULL);
}

TEST(stubs_plugins_collections_and_names_are_seen)
{
    check_machinery(ARGV(jdk(25, "java"), "-XX:+UseCompactObjectHeaders", "-XX:+UseG1GC"),
                    ARGV("cold", "digest", "plugins", "garbage", "names"));
}

TEST(virtual_threads_have_their_callers_however_often_they_yield)
{
    need_root();
    check_virtual_threads(ARGV(jdk(25, "java"), "-XX:+UseCompactObjectHeaders", "-Drounds=20000"),
                          NULL, 70);
}

TEST(without_privileges_those_that_yield_seldom_do)
{
    check_virtual_threads(ARGV(jdk(25, "java")), &(struct child_options){.unprivileged = true}, 0);
}

TEST(the_critical_path_leads_from_the_launcher_into_the_main_thread)
{
    need_root();

    /* The VM thread's sleep between its safepoints is not on the path. */
    struct child *jvm =
        start_java(ARGV(jdk(17, "java"), "-XX:+UnlockDiagnosticVMOptions",
                        "-XX:GuaranteedSafepointInterval=100", "-XX:+SafepointALot"),
                   ARGV("Machinery", "500", "digest"), NULL);
    record_java(jvm, "done", "out.prof", NULL);

    const char *path = folded_of(scratch("out.prof"), "critical-path");
    CHECK_THAT(folded_sum(path, "Machinery.digest") > 0.4e9, "%s", path);
}

static void remove_file(void *path)
{
    unlink(path);
}

static void check_stranger(const char *release, const char *message)
{
    struct child *jvm = child_start(ARGV(built("tests/agents/hotspot/fake_jvm"), release), NULL);

    check_defer(remove_file, (char *)text("/tmp/perf-%d.map", jvm->pid));
    child_await_output(jvm, "ready");

    struct child *recorder = record_process(jvm->pid, scratch("out.prof"), NULL, NULL);
    child_await_output(recorder, "jcmd PID Compiler.perfmap");
    REQUIRE(child_wait(jvm) == 0);
    REQUIRE(child_wait(recorder) == 0);
    CHECK_CONTAINS(child_stderr(recorder), message);
    CHECK(folded_percent(folded_of(scratch("out.prof"), NULL), "Mapped.method") > 50);
}

TEST(an_unknown_jvm_gets_a_message_and_its_perf_map)
{
    check_stranger("24", "it is HotSpot 24, not");
    check_stranger("21", "its tables lack CodeCache::_low_bound");
}
