#include "tests/agents/hotspot/java.h"

#include <stdio.h>

#ifdef __x86_64__
#define DEBIAN_JDK "/usr/lib/jvm/java-17-openjdk-amd64"
#else
#define DEBIAN_JDK "/usr/lib/jvm/java-17-openjdk-arm64"
#endif

const char *jdk(int release, const char *program)
{
    const char *path =
        release == 17 ? text(DEBIAN_JDK "/bin/%s", program)
                      : source_file(text("build-runtimes/jdk%d/lib/jvm/bin/%s", release, program));

    if (!g_file_test(path, G_FILE_TEST_IS_EXECUTABLE))
        check_skip("there is no %s", path);
    return path;
}

struct child *start_java(const char *const *java, const char *const *arguments,
                         const struct child_options *options)
{
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();

    g_strv_builder_addv(builder, (const char **)java);
    g_strv_builder_add_many(builder, "-cp", scenes_jar(), NULL);
    g_strv_builder_addv(builder, (const char **)arguments);

    struct child *jvm =
        child_start(check_defer((GDestroyNotify)g_strfreev, g_strv_builder_end(builder)), options);
    child_await_output(jvm, "ready");
    return jvm;
}

const char *record_java(struct child *jvm, const char *last_words, const char *recording,
                        const struct child_options *options)
{
    struct child *recorder =
        record_process(jvm->pid, scratch(recording), ARGV("-F", "1999"), options);

    /* What it has run can be named only while it lives. */
    child_send(jvm, "\n");
    child_await_output(jvm, last_words);
    stop_recording(recorder);
    REQUIRE_THAT(child_wait(jvm) == 0, "%s", child_stderr(jvm));
    return folded_of(scratch(recording), NULL);
}

const char *scenes_jar(void)
{
    const char *jar = built("tests/agents/hotspot/scenes.jar");

    if (!g_file_test(jar, G_FILE_TEST_EXISTS))
        check_skip("there was no javac to build %s", jar);
    return staged(jar);
}

double whole_percent(const char *folded, const char *pattern)
{
    return 100 * folded_sum(folded, text("^(?!\\[truncated\\]).*(%s)", pattern)) /
           folded_sum(folded, pattern);
}

void check_scene_callers(const char *folded)
{
    static const char *const callers[][2] = {
        {"play", "main"},
        {"(split|calls|exceptions|intrinsics|natives|handles|unloading|deoptimised)", "play"},
        {"heavy", "split"},
        {"light", "split|betray"},
        {"work", "heavy|light|handles"},
        {"next", "calls|follow"},
        {"fail", "fail|exceptions"},
        {"betray", "deoptimised"},
        {"(left|right)", "unloading"},
        {"Left\\.applyAsInt", "left"},
        {"Right\\.applyAsInt", "right"},
        {"A\\.follow", "next"},
    };
    static const char *const out_of_turn =
        "A\\.follow;Scenes\\.next;Scenes\\$[AC]|B\\.follow;Scenes\\.next;Scenes\\$[AB]|"
        "C\\.follow;Scenes\\.next;Scenes\\$[BC]|calls;Scenes\\.next;Scenes\\$[BC]";

    for (size_t i = 0; i < G_N_ELEMENTS(callers); i++) {
        const char *wrong =
            text(";Scenes(\\$\\w+)?\\.(?!(%s);)\\w+;((?!Scenes|.unknown)[^;]+;)*Scenes[.$]%s(;|$)",
                 callers[i][1], callers[i][0]);

        CHECK_THAT(folded_sum(folded, wrong) == 0, "%s has a wrong caller", callers[i][0]);
    }
    CHECK_THAT(folded_sum(folded, out_of_turn) == 0, "a call is out of turn in:\n%s", folded);
    CHECK(folded_sum(folded,
                     "^(?!\\[truncated\\])(?!.*;JavaMain;.*;Scenes\\.main).*Scenes\\.play") == 0);
}

void check_javac(const char *const *argv)
{
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();

    g_strv_builder_add_many(builder, built("prof-top"), "record", "-o", scratch("out.prof"), "--",
                            NULL);
    g_strv_builder_addv(builder, (const char **)argv);

    /* A large program may take longer than child_wait() allows. */
    struct child *run =
        child_start(check_defer((GDestroyNotify)g_strfreev, g_strv_builder_end(builder)), NULL);
    while (!child_has_ended(run))
        g_usleep(G_USEC_PER_SEC / 100);
    REQUIRE_THAT(run->status == 0, "%s", child_stderr(run));

    const char *folded = folded_of(scratch("out.prof"), NULL);
    double whole = whole_percent(folded, "^\\[truncated\\]|;JavaMain;");
    printf("# %.1f%% of the main thread's stacks are whole\n", whole);
    CHECK_THAT(whole >= 98, "%.1f%% are whole", whole);
    CHECK(folded_sum(folded, ";JavaMain;.*;com.sun.tools.javac.Main.main;.*JavaCompiler.attribute;"
                             ".*Attr.visitMethodDef;") > 0);
    CHECK(folded_percent(folded, "unknown Java|\\[anon\\]") < 1);
}
