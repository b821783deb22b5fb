/* --agent ruby, which takes the stacks from within. */
#include "tests/agents/ruby/scenes.h"

static const char *conda_ruby(const char *version)
{
    return needed_program(source_file(text("build-runtimes/ruby-%s/bin/ruby", version)));
}

TEST(ruby_3_3_with_threads_and_a_fiber)
{
    check_split(launch_scene_with_agent("3.3", "threads", "0.9"), "Work#round;", 5);
    check_heavy_line();
}

TEST(ruby_3_3_with_yjit)
{
    check_split(launch_scene_with_agent("3.3 yjit", "split", "0.9"), "Work#round;", 5);
}

TEST(ruby_4_0_with_yjit)
{
    struct run run = launch_scene_with_agent("4.0 yjit", "split", "1.5");

    check_split(run, "Work#round;", 5);
    CHECK(folded_percent(run.folded, "\\[YJIT code\\]") > 50);
}

TEST(a_long_first_call_into_c_gets_its_names)
{
    check_extension(launch_scene_with_agent("4.0 yjit", "extension", "0.6"));
}

TEST(methods_that_die_and_a_heap_that_moves_do_no_harm)
{
    struct run run = launch_scene_with_agent("4.0", "garbage", "0.5");

    CHECK_THAT(folded_sum(run.folded, "GC\\.compact;.*gc_") > 0, "%s", run.ruby_only);
    CHECK(folded_percent(run.ruby_only, "once") > 10);
}

TEST(threads_that_start_and_end_do_no_harm)
{
    prof_top_output(ARGV("record", "-F", "10000", "-o", "out.prof", "--agent", "ruby", "--",
                         conda_ruby("3.3"), "--disable-gems",
                         source_file("tests/agents/ruby/scenes.rb"), "churn", "1"));
    CHECK(folded_sum(folded_of("out.prof", NULL), "Thread#join") > 0);
}

TEST(two_versions_are_profiled_together)
{
    const char *script = "eval \"def on_#{RUBY_VERSION[0]}(n) = (n -= 1 while n > 0)\";"
                         "send(\"on_#{RUBY_VERSION[0]}\", 100_000) while Process.times.utime < 0.3";

    prof_top_output(ARGV("record", "-o", "out.prof", "--agent", "ruby", "--", "sh", "-c",
                         "\"$1\" --disable-gems -e \"$0\" & \"$2\" --disable-gems -e \"$0\"; wait",
                         script, needed_program("/usr/bin/ruby"), conda_ruby("4.0")));

    const char *folded = folded_of("out.prof", NULL);
    CHECK_THAT(folded_percent(folded, "<main>;.*Object#on_3") > 25, "%s", folded);
    CHECK_THAT(folded_percent(folded, "<main>;.*Object#on_4") > 25, "%s", folded);
}

TEST(the_collectors_time_is_named)
{
    check_collector(launch_scene_with_agent("4.0", "litter", "0.5"));
}
