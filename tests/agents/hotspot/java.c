#include "tests/agents/hotspot/java.h"

#include <stdio.h>

static const char *jdk_program(const char *path)
{
#ifndef __x86_64__
    check_skip("HotSpot's frames are known for x86-64 only");
#endif
    if (!g_file_test(path, G_FILE_TEST_IS_EXECUTABLE))
        check_skip("there is no %s", path);
    return path;
}

const char *debian_jdk(const char *program)
{
    return jdk_program(needed_program(program));
}

const char *conda_jdk(const char *program)
{
    return jdk_program(source_file(text("build-runtimes/jdk21/lib/jvm/bin/%s", program)));
}

const char *scenes_jar(void)
{
    needed_program("javac");
    return staged(built("tests/agents/hotspot/scenes.jar"));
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
