/* javac, for long enough that most of it is compiled, and compiled again. */
#include "tests/agents/hotspot/java.h"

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
