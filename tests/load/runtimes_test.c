/* Workers on the frames of real runtimes. */
#include "tests/support/folded.h"

static struct child *record_with_workers(const char *pids)
{
    struct child *recorder =
        child_start(ARGV(prof_top(), "record", "-o", "out.prof", "-p", pids),
                    &(struct child_options){.env = ARGV("PROF_TOP_WORKERS=3")});

    child_await_output(recorder, "recording to");
    return recorder;
}

/* Those recorded so far. */
static const char *stacks_of(const char *thread)
{
    g_usleep(100000);
    return child_stdout(child_run(
        ARGV(prof_top(), "report", "out.prof", "--format", "folded", "--thread", thread), NULL));
}

/* Two processes of each, whose names differ, so a frame that went to another walk would show. */
TEST(workers_walk_the_frames_of_several_runtimes)
{
    static const char *const programs[][2] = {
        {"/usr/bin/python3 -c", "def NAME():\n while 1: sum(range(99))\nNAME()"},
        {"ruby -e", "def NAME; loop { (1..99).sum { _1 } }; end; NAME()"},
        {"node -e", "function NAME() { for (;;) JSON.stringify([1]); }; NAME()"}};
    g_autoptr(GString) pids = g_string_new(NULL);

    need_root();
    for (size_t i = 0; i < 2 * G_N_ELEMENTS(programs); i++) {
        g_autoptr(GString) source = g_string_new(programs[i / 2][1]);

        g_string_replace(source, "NAME", text("work_%zu", i), 0);
        struct child *target = child_start(
            ARGV("sh", "-c", text("exec %s \"$0\"", programs[i / 2][0]), source->str), NULL);
        g_string_append_printf(pids, "%s%d", i ? "," : "", target->pid);
    }

    struct child *recorder = record_with_workers(pids->str);
    g_auto(GStrv) each = g_strsplit(pids->str, ",", 0);
    for (int i = 0; each[i]; i++)
        WAIT_UNTIL(folded_sum(stacks_of(each[i]), text("work_%d", i)) > 1e8);
    stop_recording(recorder);
    for (int i = 0; each[i]; i++)
        CHECK_THAT(!folded_sum(stacks_of(each[i]), text("work_(?!%d)[0-9]", i)), "%s",
                   stacks_of(each[i]));
}

TEST(workers_share_the_threads_of_a_jvm)
{
    g_file_set_contents(
        scratch("Work.java"),
        "class Work { static volatile Object kept;\n"
        "  static void left() { for (;;) kept = Integer.toString(kept == null ? 0 : 77); }\n"
        "  static void right() { for (;;) kept = new int[9].clone(); }\n"
        "  public static void main(String[] a) { new Thread(Work::left, \"left\").start();\n"
        "    new Thread(Work::right, \"right\").start(); System.out.println(\"ready\"); } }\n",
        -1, NULL);

    struct child *jvm =
        child_start(ARGV(needed_program("java"), "-XX:+PerfDisableSharedMem", "Work.java"), NULL);
    child_await_output(jvm, "ready");

    struct child *recorder = record_with_workers(text("%d", jvm->pid));
    WAIT_UNTIL(folded_sum(stacks_of("left"), "^clone.*;java.lang.Thread.run;.*Work.left") > 3e8);
    WAIT_UNTIL(folded_sum(stacks_of("right"), "^clone.*;java.lang.Thread.run;.*Work.right") > 3e8);
    stop_recording(recorder);
    CHECK(!folded_sum(stacks_of("left"), "Work.right"));
    CHECK(!folded_sum(stacks_of("right"), "Work.left|Integer"));
}
