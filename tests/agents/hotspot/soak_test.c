/* javac, for long enough that most of it is compiled, and compiled again; and locks under the
 * flags that change how the JVM keeps them. */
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
    conda_jdk("javac");
    compile_debugger(debian_jdk("javac"));
}

TEST(jdk_21_compiles_a_large_program)
{
    compile_debugger(conda_jdk("javac"));
}

TEST(locks_are_seen_in_compiled_code)
{
    check_lock_scenes(ARGV(debian_jdk("java"), "-Xcomp", "-XX:TieredStopAtLevel=1"), NULL);
    check_lock_scenes(ARGV(conda_jdk("java"), "-Xcomp", "-XX:-TieredCompilation"), NULL);
}

TEST(locks_are_seen_with_every_form_of_reference)
{
    check_lock_scenes(
        ARGV(debian_jdk("java"), "-XX:-UseCompressedOops", "-XX:-UseCompressedClassPointers"),
        NULL);
    check_lock_scenes(ARGV(conda_jdk("java"), "-Xmx31g", "-XX:+UseParallelGC"), NULL);
}

TEST(locks_are_seen_with_every_kind_of_locking)
{
    check_lock_scenes(ARGV(debian_jdk("java"), "-XX:+UseBiasedLocking"), NULL);
    check_lock_scenes(
        ARGV(conda_jdk("java"), "-XX:+UnlockExperimentalVMOptions", "-XX:LockingMode=2"), NULL);
}
