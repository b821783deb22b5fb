/* Monitors and the locks of java.util.concurrent, in a JVM that was running before the attach. */
#include "tests/agents/hotspot/lock_scenes.h"

TEST(holders_are_blamed_and_deadlocks_named)
{
    check_still_lock_scenes(ARGV(jdk(11, "java"), "-Xint"));
    check_still_lock_scenes(ARGV(jdk(25, "java"), "-Xint", "-XX:+UseCompactObjectHeaders"));
}
