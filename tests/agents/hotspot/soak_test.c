/* javac, for long enough that most of it is compiled, and compiled again; and locks that
 * change hands, also under the flags that change how the JVM keeps them. */
#include "tests/agents/hotspot/lock_scenes.h"

static void compile_debugger(const char *javac)
{
    const char *script = "unzip -q \"$1\" 'jdk.hotspot.agent/*/*' && "
                         "find jdk.hotspot.agent -name '*.java' >sources";

    needed_program("unzip");
    REQUIRE(child_run(ARGV("sh", "-c", script, "sh",
                           source_file("build-runtimes/jdk21/lib/jvm/lib/src.zip")),
                      NULL)
                ->status == 0);
    check_javac(
        ARGV(javac, "-nowarn", "--limit-modules", "java.se", "-d", scratch("classes"), "@sources"));
}

TEST(jdk_17_compiles_a_large_program)
{
    jdk(21, "javac"); /* for its sources */
    compile_debugger(jdk(17, "javac"));
}

TEST(jdk_21_compiles_a_large_program)
{
    compile_debugger(jdk(21, "javac"));
}

TEST(locks_are_seen_in_compiled_code)
{
    check_lock_scenes(ARGV(jdk(17, "java"), "-Xcomp", "-XX:TieredStopAtLevel=1"), NULL);
    check_lock_scenes(ARGV(jdk(21, "java"), "-Xcomp", "-XX:-TieredCompilation"), NULL);
}

TEST(locks_are_seen_with_every_form_of_reference)
{
    check_lock_scenes(
        ARGV(jdk(17, "java"), "-XX:-UseCompressedOops", "-XX:-UseCompressedClassPointers"), NULL);
    check_lock_scenes(ARGV(jdk(21, "java"), "-Xmx31g", "-XX:+UseParallelGC"), NULL);
}

TEST(locks_are_seen_with_every_kind_of_locking)
{
    check_lock_scenes(ARGV(jdk(17, "java"), "-XX:+UseBiasedLocking"), NULL);
    check_lock_scenes(
        ARGV(jdk(21, "java"), "-XX:+UnlockExperimentalVMOptions", "-XX:LockingMode=2"), NULL);
}

TEST(the_holders_of_jdk_17_are_blamed_and_its_deadlocks_named)
{
    check_lock_scenes(ARGV(jdk(17, "java")), NULL);
}

TEST(so_are_those_of_jdk_21_without_privileges)
{
    check_lock_scenes(ARGV(jdk(21, "java"), "-Xint"),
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
        watch(ARGV(jdk(21, "java"), "-cp", scenes_jar(), "Locks", "virtual"), "virtual threads");

    CHECK_THAT(!strstr(report, "by wait: none"), "%s", report);
}
