/* Debian's JVM in the emulated Arm machine, where a second of its time takes many of ours. */
#include <stdio.h>

#include "tests/agents/hotspot/frame_scenes.h"
#include "tests/agents/hotspot/lock_scenes.h"

/* Gives what the JVM has said. */
static const char *check_frames(const char *const *java, const char *const *scenes)
{
    struct child *jvm = start_java(java, scenes, NULL);
    const char *folded = record_java(jvm, "heavy ", "out.prof", NULL);
    double whole = whole_percent(folded, "^\\[truncated\\]|;JavaMain;");

    printf("# %.1f%% of the main thread's stacks are whole\n", whole);
    CHECK_THAT(whole >= 99, "%.1f%% are whole in:\n%s", whole, folded);
    check_scene_callers(folded);
    CHECK(folded_sum(folded, ";JavaMain;.*Scenes.natives;java.lang.Runtime.freeMemory;JVM_Free") >
          0);
    return child_stdout(jvm);
}

TEST(interpreted_stacks_are_whole_and_true)
{
    check_frames(ARGV(jdk(17, "java"), "-Xint"), ARGV("Scenes", "150", "calls", "natives"));
}

TEST(so_are_compiled_ones)
{
    const char *output = check_frames(ARGV(jdk(17, "java"), "-Xbatch"),
                                      ARGV("Scenes", "300", "calls", "natives", "split"));

    check_split(folded_of("out.prof", NULL), output);
    check_line("heavy");
}

TEST(holders_are_blamed_and_deadlocks_named)
{
    check_still_lock_scenes(ARGV(jdk(17, "java"), "-Xint"));
}
