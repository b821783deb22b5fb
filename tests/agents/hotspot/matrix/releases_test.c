/* Every JVM, with the flags that change how it keeps its frames, objects and threads. */
#include <fcntl.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <unistd.h>

#include "tests/agents/hotspot/frame_scenes.h"
#include "tests/agents/hotspot/lock_scenes.h"

#define OLDEST 11
#define IN_BOTH "^(?!.* (?:new|gone) ).*" /* starts a row of a diff */

static int next_release(int release)
{
    return release == 11 ? 17 : release == 25 ? 0 : release + 4;
}

TEST(stacks_are_whole_and_true_as_root_and_as_the_user)
{
    const struct child_options user = {.unprivileged = true};

    check_attached(ARGV(jdk(11, "java"), KEEP_WORK_APART), NULL);
    for (int release = 17; release <= 21; release += 4) {
        check_attached(ARGV(jdk(release, "java")), NULL);
        check_attached(ARGV(jdk(release, "java")), &user);
    }
    check_attached(ARGV(jdk(25, "java"), "-XX:+UseCompactObjectHeaders"), &user);
}

TEST(a_loop_of_which_jdk_11_has_no_record_is_not_its_callers_own)
{
    struct child *jvm =
        start_java(ARGV(jdk(11, "java"), "-XX:+UseSerialGC", "-XX:-TieredCompilation", "-Xbatch",
                        "-XX:CompileThreshold=100", "-XX:CompileCommand=inline,Scenes::work"),
                   ARGV("Scenes", "400", "split"), NULL);
    const char *folded = record_java(jvm, "heavy ", "out.prof", NULL);
    double all = folded_sum(folded, "Scenes.split");

    CHECK_THAT(folded_sum(folded, "Scenes.split;.*unknown inlined code") > 0.2 * all, "%s", folded);
    CHECK_THAT(folded_sum(folded, "Scenes.(split|heavy|light)$") < 0.03 * all, "%s", folded);
    check_scene_callers(folded);
}

TEST(stubs_plugins_names_and_the_usual_collector_are_seen)
{
    for (int release = OLDEST; release; release = next_release(release))
        check_machinery(ARGV(jdk(release, "java"), "-XX:+UseG1GC"),
                        ARGV("cold", "digest", "plugins", "garbage", "names"));
}

TEST(names_are_read_with_every_form_of_reference)
{
    for (int release = 17; release <= 25; release += 8)
        check_machinery(ARGV(jdk(release, "java"), "-Xshare:off", "-XX:-UseCompressedOops",
                             "-XX:-UseCompressedClassPointers"),
                        ARGV("names"));
}

TEST(every_collector_is_marked)
{
    for (int release = OLDEST; release; release = next_release(release)) {
        const char *const collectors[] = {"Serial", "Parallel", "Z",
                                          release == 11 ? "ConcMarkSweep" : "Shenandoah"};

        for (size_t i = 0; i < G_N_ELEMENTS(collectors); i++)
            check_machinery(ARGV(jdk(release, "java"), "-XX:+UnlockExperimentalVMOptions",
                                 "-Xmx256m", text("-XX:+Use%sGC", collectors[i])),
                            ARGV("garbage"));
    }
}

TEST(virtual_threads_have_their_callers_whether_interpreted_or_compiled)
{
    need_root();
    for (int release = 21; release; release = next_release(release)) {
        for (int unprivileged = 0; unprivileged < 2; unprivileged++) {
            const struct child_options options = {.unprivileged = unprivileged};
            double percent = unprivileged ? 0 : 70;

            check_virtual_threads(ARGV(jdk(release, "java"), "-Xint"), &options, percent);
            check_virtual_threads(ARGV(jdk(release, "java"), "-XX:-UseCompressedOops",
                                       "-XX:TieredStopAtLevel=1",
                                       "-XX:CompileThresholdScaling=0.1"),
                                  &options, percent);
        }
    }
}

TEST(holders_are_blamed_and_deadlocks_named)
{
    check_lock_scenes(ARGV(jdk(11, "java")), &(struct child_options){.unprivileged = true});
    check_still_lock_scenes(ARGV(jdk(17, "java")));
    check_still_lock_scenes(ARGV(jdk(21, "java")));
    check_lock_scenes(ARGV(jdk(25, "java")), NULL);
}

static const char *launch(int release, const char *first_flag, const char *second_flag,
                          const struct child_options *options)
{
    struct child *run =
        child_start(ARGV(prof_top(), "record", "-F", "1999", "-o", scratch("out.prof"), "--",
                         jdk(release, "java"), first_flag, second_flag, "-cp", scenes_jar(),
                         "Scenes", "400", "split"),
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
    for (int release = OLDEST; release; release = next_release(release))
        launch(release, "-Xint", "-XX:-UsePerfData", &(struct child_options){.unprivileged = true});
}

TEST(inlined_methods_are_frames_of_their_own)
{
    for (int release = OLDEST; release; release = next_release(release))
        launch(release, "-XX:TieredStopAtLevel=1", "-XX:CompileCommand=inline,Scenes::*", NULL);
}

/* The percentage of Scenes.inlined's time whose stacks end with @callee. */
static double share_of_inlined(const char *folded, const char *callee)
{
    return 100 * folded_sum(folded, text(";Scenes.inlined;(%s)(;|$)", callee)) /
           folded_sum(folded, ";Scenes.inlined(;|$)");
}

static const char *run_inlined(int release, const char *flag)
{
    return record_java(
        start_java(ARGV(jdk(release, "java"), "-Xbatch", "-XX:+UnlockDiagnosticVMOptions", flag),
                   ARGV("Scenes", "300", "inlined"), NULL),
        "heavy ", "out.prof", NULL);
}

TEST(inlined_code_without_a_record_is_not_taken_for_its_callers_own)
{
    for (int release = OLDEST; release; release = next_release(release)) {
        const char *folded = run_inlined(release, "-XX:-DebugNonSafepoints");

        CHECK_THAT(share_of_inlined(folded, "Scenes.small|.unknown inlined code.") > 80, "%s",
                   folded);
        folded = run_inlined(release, "-XX:+DebugNonSafepoints");
        CHECK_THAT(share_of_inlined(folded, "Scenes.small") > 80, "%s", folded);

        /* Some code lies beyond the last record even then. */
        CHECK_THAT(share_of_inlined(folded, ".unknown inlined code.") < 2, "%s", folded);
    }
}

static void record_generated(const char *recording, const char *time, const char *const *scenes)
{
    record_java(start_java(ARGV(jdk(17, "java"), "-Xint"),
                           ARGV("Scenes", time, scenes[0], scenes[1]), NULL),
                "heavy ", recording, NULL);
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
    for (int release = OLDEST; release; release = next_release(release)) {
        const char *folded = record_java(
            start_java(ARGV(jdk(release, "java"), flag), ARGV("Scenes", "800", "unloading"), NULL),
            "heavy ", "out.prof", NULL);

        check_scene_callers(folded);
        CHECK(folded_sum(folded, "Scenes.unloading;Scenes.(left|right)") > 0);
    }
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
    g_strv_builder_add_many(builder, jdk(17, "javac"), "-cp", "/usr/share/jruby/lib/jruby.jar",
                            "-d", scratch("classes"),
                            source_file("tests/agents/hotspot/Scenes.java"), NULL);
    for (const char *name; (name = g_dir_read_name(folder));) {
        if (g_str_has_suffix(name, ".java"))
            g_strv_builder_add(builder, source_file(text("agents/jruby/service/%s", name)));
    }
    check_javac(check_defer((GDestroyNotify)g_strfreev, g_strv_builder_end(builder)));
}

/* Changes one word in sixteen, in all that the process has written but its files. */
static size_t scribble(pid_t pid)
{
    g_autofree char *maps = NULL;
    int memory = open(text("/proc/%d/mem", pid), O_RDWR | O_CLOEXEC);
    int pages = open(text("/proc/%d/pagemap", pid), O_RDONLY | O_CLOEXEC);
    size_t changed = 0;

    REQUIRE(memory >= 0 && pages >= 0);
    REQUIRE(g_file_get_contents(text("/proc/%d/maps", pid), &maps, NULL, NULL));
    for (char *rest = maps, *line; (line = strsep(&rest, "\n"));) {
        char *next;
        uint64_t page = g_ascii_strtoull(line, &next, 16);
        uint64_t end = *next ? g_ascii_strtoull(next + 1, &next, 16) : 0;

        for (; page < end && next[2] == 'w' && !strchr(line, '/'); page += 4096) {
            uint64_t words[512], entry;

            if (pread(pages, &entry, 8, (off_t)(page / 512)) != 8 || !(entry >> 63) ||
                pread(memory, words, sizeof(words), (off_t)page) != sizeof(words))
                continue;
            /* Its own words make pointers that lead somewhere. */
            for (int i = 0; i < 32; i++)
                words[g_random_int() % 512] = i % 2 ? words[g_random_int() % 512] : g_random_int();
            changed += pwrite(memory, words, sizeof(words), (off_t)page) > 0;
        }
    }
    close(pages);
    close(memory);
    return changed;
}

TEST(a_jvm_that_is_scribbled_over_and_killed_does_no_harm)
{
    for (int release = OLDEST; release; release = next_release(release)) {
        struct child *jvm =
            start_java(ARGV(jdk(release, "java"), "-Xmx64m", "-XX:-CreateCoredumpOnCrash",
                            "-XX:+SuppressFatalErrorMessage"),
                       ARGV("Machinery", "60000", release < 21 ? "digest" : "virtual"), NULL);
        const char *recording = scratch(text("%d.prof", release));
        struct child *recorder = record_process(jvm->pid, recording, NULL, NULL);

        child_send(jvm, "\n");
        await_samples(recording, "Machinery", 100);

        /* The samples that are under way are read in what is left of it, and so are its threads. */
        kill(jvm->pid, SIGSTOP);
        CHECK(scribble(jvm->pid) > 1000);
        kill(jvm->pid, SIGCONT);
        kill(jvm->pid, SIGKILL);
        CHECK_THAT(child_wait(recorder) == 0 && !strstr(child_stderr(recorder), "switched off"),
                   "%s", child_stderr(recorder));
        CHECK(folded_sum(folded_of(recording, NULL), "Machinery") > 0);
    }
}
