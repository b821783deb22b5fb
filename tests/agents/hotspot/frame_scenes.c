#include "tests/agents/hotspot/frame_scenes.h"

#include <signal.h>
#include <stdio.h>

#define BUSY_SCENES "calls", "exceptions", "intrinsics", "natives", "handles"
#define NAMED_WORK "Machinery.repeat;.*Machinery.mix"
#define MARKED ";\\[garbage collection\\](;|$)"

static double number_after(const char *output, const char *label)
{
    const char *found = strstr(output, label);

    REQUIRE_THAT(found, "no %s in: %s", label, output);
    return g_ascii_strtod(found + strlen(label), NULL);
}

void check_split(const char *folded, const char *output)
{
    double heavy =
        folded_sum(folded, ";Scenes.main;Scenes.play;Scenes.split;Scenes.heavy;Scenes.work");
    double light =
        folded_sum(folded, ";Scenes.main;Scenes.play;Scenes.split;Scenes.light;Scenes.work");

    printf("# heavy has %.1f%%\n", 100 * heavy / (heavy + light));
    CHECK_NEAR(100 * heavy / (heavy + light), number_after(output, "heavy "), 3);
    CHECK(heavy + light > 0.8 * folded_sum(folded, "Scenes.split"));
}

void check_line(const char *method)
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

/* The JVM records nothing at the call of a stub, so a caller that was inlined may be unknown. It
 * must never be just missing. */
static void check_stub(const char *folded, const char *stub)
{
    const char *callers = ";JavaMain;.*;Scenes.play;(Scenes.intrinsics;|.unknown inlined code.;)+";

    CHECK_THAT(folded_sum(folded, text("%s%s$", callers, stub)) > 0, "no %s", stub);
    CHECK_THAT(folded_sum(folded, text(";Scenes.play;%s$", stub)) == 0, "%s has no caller", stub);
}

void check_attached(const char *const *java, const struct child_options *options)
{
    struct child *jvm =
        start_java(java, ARGV("Scenes", "300", BUSY_SCENES, "deoptimised", "split"), options);
    const char *folded = record_java(jvm, "heavy ", "out.prof", options);
    double whole = whole_percent(folded, "^\\[truncated\\]|;JavaMain;");

    printf("# %.1f%% of the main thread's stacks are whole\n", whole);
    CHECK_THAT(whole >= 99, "%.1f%% are whole", whole);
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

static void check_share(const char *folded, const char *part, const char *whole, double least)
{
    double share = 100 * folded_sum(folded, part) / folded_sum(folded, whole);

    printf("# %.1f%% of %s\n", share, whole);
    CHECK_THAT(share >= least, "%.1f%% of %s is %s in:\n%s", share, whole, part, folded);
}

static void check_cold(const char *folded)
{
    check_share(folded, ";Machinery.main;Machinery.cold;Machinery.checksum;.*;updateBytesCRC32C",
                "updateBytesCRC32C", 90);
}

/* The tables of JDK 25 do not have this stub. */
static void check_digest(const char *folded)
{
    check_share(folded, ";Machinery.digest;.*;sha512_implCompress", "Machinery.digest", 10);
    CHECK_THAT(folded_sum(folded, "Machinery.digest;.*Stub(Routines|Gen)") == 0, "%s", folded);
}

static void check_plugins(const char *folded)
{
    check_share(folded, ";Machinery.plugins;Machinery.serve;.*(Left.applyAsInt|unknown inlined)",
                "Machinery.serve|unknown Java|anon|applyAsInt", 60);
}

static void check_garbage(const char *folded)
{
    const char *collecting = "G1FullGC|G1FullCollector|G1Evac|ParallelCompact|PSScavenge|"
                             "MarkSweep|SerialFullGC|DefNewGeneration::collect|[XZ]Mark::|"
                             "ShenandoahMark::|CMSCollector::";
    const char *all = text("^(?!.truncated)(?!.*JavaMain)(?=.*(%s))", collecting);

    check_share(folded, text("%s.*%s", all, MARKED), all, 98);
    CHECK(folded_sum(folded, "(JavaMain|Compile).*" MARKED) == 0);
    CHECK(folded_sum(folded, MARKED ".*garbage collection") == 0);

    /* A worker that has nothing to do is not collecting. */
    CHECK(folded_sum(folded_of(scratch("out.prof"), "off-cpu"), "(Worker|GCThread).*" MARKED) == 0);
}

static void check_names(const char *folded)
{
    const char *threads =
        prof_top_output(ARGV("report", scratch("out.prof"), "--format", "folded", "--per-thread"));
    const char *waits = prof_top_output(ARGV("report", scratch("out.prof"), "--format", "folded",
                                             "--per-thread", "--metric", "wall"));
    const char *second = "a rather long name, ünd 世界";

    check_share(threads, "^the first name of this thread.*Machinery.mix", NAMED_WORK, 40);
    check_share(threads, text("^%s.*Machinery.mix", second), NAMED_WORK, 40);
    CHECK_CONTAINS(waits, "Reference Handler");
    CHECK_CONTAINS(waits, "VM Periodic Task Thread");
    CHECK_CONTAINS(prof_top_output(ARGV("report", scratch("out.prof"), "--thread", second)),
                   "Machinery.mix");
}

/* Each kind of work has its own callers, which are on the heap. */
#define VIRTUAL_WORK "Machinery.(shallow|deep)Work"
#define UNDER_ITS_CALLERS                                                                          \
    "^(?!.truncated).*;java.lang.VirtualThread.run;.*Machinery\\.("                                \
    "shallow(;Machinery.descend){9};[^;]*;Machinery.shallowWork|"                                  \
    "deep(;Machinery.descend){21};[^;]*;Machinery.deepWork)"

static bool has_virtual_stacks(double percent)
{
    const char *folded = folded_so_far(scratch("out.prof"), "samples");
    double right = folded_sum(folded, UNDER_ITS_CALLERS);

    return right >= 200 && 100 * right >= percent * folded_sum(folded, VIRTUAL_WORK);
}

void check_virtual_threads(const char *const *java, const struct child_options *options,
                           double percent)
{
    struct child *jvm = start_java(java, ARGV("Machinery", "60000", "virtual"), options);
    struct child *recorder =
        record_process(jvm->pid, scratch("out.prof"), ARGV("-F", "1999"), options);

    /* The first samples are cut, until prof-top has seen that there are virtual threads. */
    child_send(jvm, "\n");
    WAIT_UNTIL((g_usleep(G_USEC_PER_SEC / 4), has_virtual_stacks(percent)));
    stop_recording(recorder);
    kill(jvm->pid, SIGKILL);
    child_wait(jvm);

    const char *folded = folded_of(scratch("out.prof"), NULL);
    check_share(folded, UNDER_ITS_CALLERS, "^(?!.truncated)(?!.*unknown).*" VIRTUAL_WORK, 100);

    /* While a thread yields, its frames are on the stack and on the heap. */
    CHECK_THAT(!folded_sum(folded, "deep(;Machinery.descend){22}|shallow(;Machinery.descend){10}"),
               "%s", folded);
}

void check_machinery(const char *const *java, const char *const *scenes)
{
    static const struct {
        const char *scene;
        void (*check)(const char *folded);
    } checks[] = {{"cold", check_cold},
                  {"digest", check_digest},
                  {"plugins", check_plugins},
                  {"garbage", check_garbage},
                  {"names", check_names}};
    g_autofree char *list = g_strjoinv(" ", (char **)scenes);
    /* On a busy machine, a scene could end before a compiler beside it had made its code. */
    g_auto(GStrv) arguments = g_strsplit(text("-Xbatch Machinery 300 %s", list), " ", 0);
    const char *folded = record_java(start_java(java, (const char *const *)arguments, NULL), "done",
                                     "out.prof", NULL);

    for (size_t i = 0; i < G_N_ELEMENTS(checks); i++) {
        if (g_strv_contains(scenes, checks[i].scene))
            checks[i].check(folded);
    }
}
