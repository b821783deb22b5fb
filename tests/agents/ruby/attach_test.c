/* Ruby methods in the profile of any build, read from outside with and without privileges. */
#include "tests/agents/ruby/scenes.h"

static const struct child_options unprivileged = {.unprivileged = true};

static bool has(const char *feature)
{
    return strstr(chosen_build(), feature);
}

static void check_threads(struct run run)
{
    check_split(run, "(block \\(2 levels\\) in <main>|block in Work\\.in_fiber);" ROUND, 3);
    CHECK_NEAR(folded_percent(run.ruby_only, "^(\\[approximate\\];)?block in Work\\.in_fiber;"), 33,
               8);
}

static void check_line(const char *function, const char *line)
{
    CHECK_CONTAINS(
        prof_top_output(ARGV("report", "out.prof", "--format", "annotate", "--function", function)),
        line);
}

TEST(a_split_reads_right_with_callers_and_lines)
{
    need_root();
    struct run run = attach_scene(chosen_build(), "split", "0.7", NULL);

    check_split(run, "^_start;.*;<main>;" ROUND, 3);
    CHECK(folded_sum(run.folded, "approximate") == 0);
    CHECK(!strstr(run.ruby_only, "rb_yield"));
    if (has("yjit")) {
        CHECK(folded_percent(run.folded, "\\[YJIT code\\];[^[]*Work#heavy") > 50);
        return;
    }
    check_heavy_line();
    CHECK(folded_percent(run.folded, "Array#each;.*rb_(ary_each|yield);.*;Work#heavy") > 50);
}

TEST(three_threads_and_a_fiber_read_right)
{
    need_root();
    check_threads(attach_scene(chosen_build(), "threads", "0.9", NULL));
}

TEST(without_privileges_threads_read_right_and_are_marked)
{
    struct run run = attach_scene(chosen_build(), "threads", "0.9", &unprivileged);

    check_threads(run);
    CHECK(folded_sum(run.folded, "\\[approximate\\].*Work#heavy") ==
          folded_sum(run.folded, "Work#heavy"));
    CHECK_CONTAINS(run.messages, "Ruby stacks are [approximate]");
}

#define TINY                                                                                       \
    "^_start;.*;<main>;Tiny#run(;Tiny#a(;Tiny#b(;Tiny#c)?)?|;Tiny#x(;Array#each(;block in "        \
    "Tiny#x(;Tiny#y)?)?)?|;Clock\\.cpu.*)?(;[^#[]*)?$"

TEST(stacks_are_whole_and_possible_even_with_tiny_calls)
{
    need_root();
    struct run run = attach_scene(chosen_build(), "tiny", "0.7", NULL);

    CHECK_THAT(folded_sum(run.ruby_only, TINY) >=
                   0.99 * folded_sum(run.ruby_only, "Tiny#|\\[Ruby|\\[truncated"),
               "%s", run.ruby_only);
    CHECK_THAT(folded_sum(run.ruby_only, "Tiny#c") > 0 && folded_sum(run.ruby_only, "Tiny#y") > 0,
               "%s", run.ruby_only);
}

TEST(an_extension_stands_under_its_ruby_caller_with_or_without_the_lock)
{
    need_root();
    check_extension(attach_scene(chosen_build(), "extension", "0.4", NULL));
}

TEST(an_extension_does_so_without_privileges)
{
    check_extension(attach_scene(chosen_build(), "extension", "0.4", &unprivileged));
}

TEST(modules_defined_methods_deep_stacks_forks_and_ractors)
{
    need_root();
    struct run run = attach_scene(chosen_build(), "shapes", "0.6", NULL);

    CHECK_THAT(folded_sum(run.ruby_only, "<main>;Mixin#mixed;block in <main>;Shapes#made;block "
                                         "\\(2 levels\\) in <main>;Shapes#long;.*Work#heavy") > 0,
               "%s", run.ruby_only);
    check_line("Shapes#long", " 302");
    CHECK(folded_sum(run.ruby_only, "\\[Ruby stack cut\\](;Shapes#descend)++;.*Work#heavy") > 0);
    CHECK(folded_sum(run.ruby_only, "Kernel#fork;block in <main>;Shapes#descend;.*Work#heavy") > 0);
    CHECK(folded_sum(run.ruby_only,
                     "block in <main>;Mixin#mixed;block \\(2 levels\\) in <main>;Clock\\.cpu") > 0);
}

TEST(freed_code_neither_lends_nor_borrows_a_name)
{
    need_root();

    const char *folded = attach_scene(chosen_build(), "reused", "1.2", NULL).ruby_only;
    CHECK_THAT(folded_sum(folded, "#left;.*(in_right|InRight)|#right;.*(in_left|InLeft)") == 0,
               "%s", folded);
    CHECK_THAT(folded_sum(folded, "#left;.*in_left|#right;.*in_right") > 0, "%s", folded);
    CHECK_THAT(folded_sum(folded, "#left;.*InLeft|#right;.*InRight") > 0, "%s", folded);
}

TEST(the_collectors_time_is_named_and_only_on_its_own_thread)
{
    need_root();
    check_collector(attach_scene(chosen_build(), "litter", "0.5", NULL));
}

static void check_jobs(const struct child_options *options)
{
    const char *folded = attach_scene(chosen_build(), "jobs", "0.6", options).ruby_only;

    CHECK_THAT(folded_sum(folded, "Kernel#fork;.*Jobs#job") > 0.8 * 0.6e9, "%s", folded);
}

TEST(children_that_live_for_a_moment_have_their_methods)
{
    need_root();
    check_jobs(NULL);
}

TEST(so_they_have_without_privileges)
{
    check_jobs(&unprivileged);
}

/* The scene's own figure includes its waits for a CPU, as wall does. */
TEST(waits_stand_under_the_methods_that_wait)
{
    need_root();
    double truth = attach_scene_for_waits(chosen_build(), "naps", "0.8", NULL).truth;
    const char *wall = folded_of("out.prof", "wall");
    const char *blocked = folded_of("out.prof", "off-cpu");
    double longer = folded_sum(wall, "Waits#run;Waits#long;Kernel#sleep");
    double shorter = folded_sum(wall, "Waits#run;Waits#short;Kernel#sleep");

    CHECK_NEAR(100 * longer / (longer + shorter), truth, 5);
    CHECK_THAT(folded_sum(blocked, "<main>;Waits#run;Waits#(long|short);Kernel#sleep;.*\\]$") >
                   0.95 * folded_sum(blocked, "Waits#|Ruby stack|Ruby frame"),
               "%s", blocked);
}

TEST(long_ones_do_without_privileges)
{
    attach_scene_for_waits(chosen_build(), "sleeps", "2.4", &unprivileged);

    const char *blocked = folded_of("out.prof", "off-cpu");
    CHECK_THAT(folded_sum(blocked, "<main>;Waits#run;Waits#long;Kernel#sleep") > 1e9, "%s",
               blocked);
}

TEST(threads_go_by_their_whole_names)
{
    const char *script =
        "Thread.new { Thread.current.name = 'a worker with a long name'; loop {} };"
        "Thread.main.name = 'the main thread of them all'; $stdout.sync = true;"
        "puts :ready; loop {}";
    struct child *target = child_start(ruby_command(chosen_build(), ARGV("-e", script)), NULL);
    const char *const *report = ARGV(built("prof-top"), "report", "out.prof", "--format", "json");

    child_await_output(target, "ready");

    struct child *recorder = record_process(target->pid, "out.prof", NULL, NULL);
    WAIT_UNTIL(strstr(child_stdout(child_run(report, NULL)), "\"the main thread of them all\""));
    /* An M:N thread has no native one of its own to name. */
    if (!has("mn"))
        WAIT_UNTIL(strstr(child_stdout(child_run(report, NULL)), "\"a worker with a long name\""));
    stop_recording(recorder);
    CHECK(has("mn") ==
          !strstr(child_stdout(child_run(report, NULL)), "\"a worker with a long name\""));
}
