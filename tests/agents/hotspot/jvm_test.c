/* The whole program, on real JVMs. */
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

#include "tests/agents/hotspot/java.h"

#define BUSY_SCENES "calls", "exceptions", "intrinsics", "natives", "handles"
#define IN_BOTH "^(?!.* (?:new|gone) ).*" /* starts a row of a diff */

static double number_after(const char *output, const char *label)
{
    const char *found = strstr(output, label);

    REQUIRE_THAT(found, "no %s in: %s", label, output);
    return g_ascii_strtod(found + strlen(label), NULL);
}

static void check_split(const char *folded, const char *output)
{
    double heavy =
        folded_sum(folded, ";Scenes.main;Scenes.play;Scenes.split;Scenes.heavy;Scenes.work");
    double light =
        folded_sum(folded, ";Scenes.main;Scenes.play;Scenes.split;Scenes.light;Scenes.work");

    printf("# heavy has %.1f%%\n", 100 * heavy / (heavy + light));
    CHECK_NEAR(100 * heavy / (heavy + light), number_after(output, "heavy "), 5);
    CHECK(heavy + light > 0.8 * folded_sum(folded, "Scenes.split"));
}

/* The line of Scenes.@method that is marked in the source has most of its time. */
static void check_line(const char *method)
{
    staged(source_file("tests/agents/hotspot/Scenes.java"));

    const char *listing =
        prof_top_output(ARGV("report", scratch("out.prof"), "--format", "annotate", "--function",
                             text("Scenes.%s", method)));
    g_autoptr(GRegex) shares =
        g_regex_new(text("(?m)^.*?([0-9.]+)%%[^%%\\n]*// line: %s$", method), 0, 0, NULL);
    g_autoptr(GRegex) heading = g_regex_new("([0-9.]+)%[^%\\n]*\\[java\\]", 0, 0, NULL);
    g_autoptr(GMatchInfo) of_line = NULL;
    g_autoptr(GMatchInfo) of_method = NULL;
    if (CHECK_THAT(g_regex_match(shares, listing, 0, &of_line) &&
                       g_regex_match(heading, listing, 0, &of_method),
                   "%s", listing)) {
        g_autofree char *part = g_match_info_fetch(of_line, 1);
        g_autofree char *all = g_match_info_fetch(of_method, 1);

        CHECK_THAT(g_ascii_strtod(part, NULL) > 0.8 * g_ascii_strtod(all, NULL), "%s", listing);
    }
}

static const char *attach(struct child *jvm, const struct child_options *options)
{
    child_await_output(jvm, "ready");

    struct child *recorder =
        record_process(jvm->pid, scratch("out.prof"), ARGV("-F", "1999"), options);
    REQUIRE_THAT(child_wait(jvm) == 0, "%s", child_stderr(jvm));
    REQUIRE_THAT(child_wait(recorder) == 0, "%s", child_stderr(recorder));
    return folded_of(scratch("out.prof"), NULL);
}

/* The JVM records nothing at the call of a stub, so a caller that was inlined may be unknown. It
 * must never be just missing. */
static void check_stub(const char *folded, const char *stub)
{
    const char *callers = ";JavaMain;.*;Scenes.play;(Scenes.intrinsics;|.unknown inlined code.;)+";

    CHECK_THAT(folded_sum(folded, text("%s%s$", callers, stub)) > 0, "no %s", stub);
    CHECK_THAT(folded_sum(folded, text(";Scenes.play;%s$", stub)) == 0, "%s has no caller", stub);
}

static void check_attached(const char *java)
{
    struct child *jvm = child_start(
        ARGV(java, "-cp", scenes_jar(), "Scenes", "300", BUSY_SCENES, "deoptimised", "split"),
        NULL);
    const char *folded = attach(jvm, NULL);
    double whole = whole_percent(folded, "^\\[truncated\\]|;JavaMain;");

    printf("# %.1f%% of the main thread's stacks are whole\n", whole);
    CHECK_THAT(whole >= 98, "%.1f%% are whole", whole);
    check_split(folded, child_stdout(jvm));
    check_scene_callers(folded);
    check_line("heavy");
    check_line("deoptimised");
    CHECK(whole_percent(folded, "Scenes.betray;Scenes.light") > 98);
    CHECK(folded_sum(folded, ";JavaMain;.*Scenes.calls;.*Scenes\\$C.follow;.*Scenes\\$A.follow") >
          0);
    check_stub(folded, "jbyte_\\w*arraycopy");
    check_stub(folded, "(dsin|dpow)");
    CHECK(folded_sum(folded,
                     ";JavaMain;.*Scenes.natives;java.lang.Runtime.freeMemory;JVM_FreeMemory") > 0);
}

TEST(a_running_jdk_17_has_whole_and_true_stacks)
{
    check_attached(debian_jdk("java"));
}

TEST(a_running_jdk_21_has_whole_and_true_stacks)
{
    check_attached(conda_jdk("java"));
}

static const char *launch(const char *first_flag, const char *second_flag,
                          const struct child_options *options)
{
    struct child *run =
        child_start(ARGV(prof_top(), "record", "-F", "1999", "-o", scratch("out.prof"), "--",
                         debian_jdk("java"), first_flag, second_flag, "-cp", scenes_jar(), "Scenes",
                         "400", "split"),
                    options);

    REQUIRE_THAT(child_wait(run) == 0, "%s", child_stderr(run));

    const char *folded = folded_of(scratch("out.prof"), NULL);
    check_split(folded, child_stdout(run));
    check_scene_callers(folded);
    check_line("work");
    check_line("heavy");
    return folded;
}

TEST(interpreted_frames_have_names_and_lines_without_privileges)
{
    launch("-Xint", "-XX:-UsePerfData", &(struct child_options){.unprivileged = true});
}

TEST(inlined_methods_are_frames_of_their_own)
{
    launch("-XX:TieredStopAtLevel=1", "-XX:CompileCommand=inline,Scenes::*", NULL);
}

/* The percentage of Scenes.inlined's time whose stacks end with @callee. */
static double share_of_inlined(const char *folded, const char *callee)
{
    return 100 * folded_sum(folded, text(";Scenes.inlined;(%s)(;|$)", callee)) /
           folded_sum(folded, ";Scenes.inlined(;|$)");
}

static const char *run_inlined(const char *flag)
{
    return attach(child_start(ARGV(debian_jdk("java"), "-Xbatch", "-XX:+UnlockDiagnosticVMOptions",
                                   flag, "-cp", scenes_jar(), "Scenes", "300", "inlined"),
                              NULL),
                  NULL);
}

TEST(inlined_code_without_a_record_is_not_taken_for_its_callers_own)
{
    const char *folded = run_inlined("-XX:-DebugNonSafepoints");

    CHECK_THAT(share_of_inlined(folded, "Scenes.small|.unknown inlined code.") > 80, "%s", folded);
    folded = run_inlined("-XX:+DebugNonSafepoints");
    CHECK_THAT(share_of_inlined(folded, "Scenes.small") > 80, "%s", folded);
    CHECK(!strstr(folded, "[unknown inlined code]"));
}

static void record_generated(const char *recording, const char *time, const char *const *scenes)
{
    struct child *jvm = child_start(ARGV(debian_jdk("java"), "-Xint", "-cp", scenes_jar(), "Scenes",
                                         time, scenes[0], scenes[1]),
                                    NULL);

    child_await_output(jvm, "ready");

    /* The run is short, so the JVM stays until the recorder has read it. */
    struct child *recorder = record_process(jvm->pid, scratch(recording), ARGV("-F", "1999"), NULL);
    child_send(jvm, "\n");
    child_await_output(jvm, "heavy ");
    kill(recorder->pid, SIGINT);
    REQUIRE_THAT(child_wait(recorder) == 0, "%s", child_stderr(recorder));
    REQUIRE_THAT(child_wait(jvm) == 0, "%s", child_stderr(jvm));
}

static unsigned count_matches(const char *report, const char *pattern)
{
    g_auto(GStrv) parts = g_regex_split_simple(pattern, report, G_REGEX_MULTILINE, 0);

    return MAX(g_strv_length(parts), 1) - 1;
}

TEST(generated_classes_have_the_same_rows_in_every_run)
{
    /* A diff leaves out the rows that have not changed. */
    record_generated("before.prof", "200", ARGV("generated"));
    record_generated("after.prof", "400", ARGV("others", "generated"));

    const char *changes = prof_top_output(
        ARGV("diff", scratch("before.prof"), scratch("after.prof"), "--total", "--limit", "999"));

    /* Two method references, which are two functions, and the proxy's handler. */
    CHECK_THAT(count_matches(changes, IN_BOTH "Scenes\\$\\$Lambda.*\\.run\\b") == 2, "%s", changes);
    CHECK_THAT(count_matches(changes, IN_BOTH "Scenes\\$\\$Lambda.*\\.invoke\\b") == 1, "%s",
               changes);
    CHECK_THAT(count_matches(changes, IN_BOTH "\\$Proxy.*\\.getAsInt\\b") == 1, "%s", changes);
    CHECK_THAT(count_matches(changes, IN_BOTH "GeneratedMethodAccessor") == 1, "%s", changes);
}

static void check_unloading(const char *flag)
{
    const char *folded = attach(child_start(ARGV(debian_jdk("java"), flag, "-cp", scenes_jar(),
                                                 "Scenes", "800", "unloading"),
                                            NULL),
                                NULL);

    check_scene_callers(folded);
    CHECK(folded_sum(folded, "Scenes.unloading;Scenes.(left|right)") > 0);
}

TEST(code_of_unloaded_classes_is_not_taken_for_its_successor)
{
    check_unloading("-XX:+UsePerfData");
}

TEST(nor_is_it_where_the_jvm_keeps_no_counters)
{
    check_unloading("-XX:-UsePerfData");
}

TEST(javac_has_whole_stacks)
{
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    g_autoptr(GDir) folder = g_dir_open(source_file("agents/jruby/service"), 0, NULL);

    needed_program("jruby");
    g_strv_builder_add_many(builder, debian_jdk("javac"), "-cp", "/usr/share/jruby/lib/jruby.jar",
                            "-d", scratch("classes"),
                            source_file("tests/agents/hotspot/Scenes.java"), NULL);
    for (const char *name; (name = g_dir_read_name(folder));) {
        if (g_str_has_suffix(name, ".java"))
            g_strv_builder_add(builder, source_file(text("agents/jruby/service/%s", name)));
    }
    check_javac(check_defer((GDestroyNotify)g_strfreev, g_strv_builder_end(builder)));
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
    check_stranger("11", "it is HotSpot 11, not");
    check_stranger("21", "its tables lack CodeCache::_low_bound");
}
