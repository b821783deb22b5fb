/* Ruby methods in the profile: from outside with and without privileges, and from within. */
#include <glob.h>
#include <stdlib.h>
#include <unistd.h>

#include "tests/support/folded.h"

#define DEBIAN_RUBY "/usr/bin/ruby"
#define ROUND "Work\\.run;Array#each;block in Work\\.run;Work#round;Work#timed;block in Work#round;"
#define DOUBTFUL "\\[(Ruby stack (cut|unknown)|unknown Ruby frame)\\]"

static const struct child_options unprivileged = {.unprivileged = true};

struct run {
    const char *folded;
    const char *ruby_only; /* the same without glue */
    const char *messages;
    double heavy_share; /* as the workload measured it */
};

static struct run run_of(const char *output, const char *messages)
{
    return (struct run){
        folded_of("out.prof", NULL),
        prof_top_output(ARGV("report", "out.prof", "--format", "folded", "--hide-glue")), messages,
        strtod(output + strlen("ready"), NULL)};
}

static const char *conda_ruby(const char *version)
{
    return needed_program(source_file(text("build-runtimes/ruby-%s/bin/ruby", version)));
}

static struct run attach(const char *ruby, const char *scene, const char *seconds,
                         const struct child_options *options)
{
    struct child *target =
        child_start(ARGV(needed_program(ruby), staged(source_file("tests/agents/ruby/scenes.rb")),
                         scene, seconds, staged(built("tests/agents/ruby/spin.so"))),
                    options);

    child_await_output(target, "ready");

    struct child *recorder = record_process(target->pid, "out.prof", NULL, options);
    /* The fact appears once the agent has made up its mind. */
    WAIT_UNTIL(strstr(child_stdout(child_run(
                          ARGV(built("prof-top"), "report", "out.prof", "--format", "json"), NULL)),
                      "\"ruby\": "));
    REQUIRE_THAT(child_wait(target) == 0, "%s", child_stderr(target));
    REQUIRE_THAT(child_wait(recorder) == 0, "%s", child_stderr(recorder));
    return run_of(child_stdout(target),
                  prof_top_output(ARGV("report", "out.prof", "--limit", "1")));
}

static struct run launch(const char *ruby, const char *jit, const char *scene, const char *seconds)
{
    const char *output =
        prof_top_output(ARGV("record", "-o", "out.prof", "--agent", "ruby", "--", ruby,
                             "--disable-gems", jit, source_file("tests/agents/ruby/scenes.rb"),
                             scene, seconds, built("tests/agents/ruby/spin.so")));

    return run_of(output, "");
}

static void check_split(struct run run, const char *callers)
{
    double heavy = folded_sum(run.ruby_only, text("%sWork#heavy", callers));
    double light = folded_sum(run.ruby_only, text("%sWork#light", callers));

    CHECK_NEAR(100 * heavy / (heavy + light), run.heavy_share, 5);
    CHECK_THAT(heavy + light > 0.7 * folded_sum(run.ruby_only, ""), "%s", run.ruby_only);
    CHECK(folded_percent(run.folded, "^\\[truncated\\]") < 2);
}

static void check_threads(struct run run)
{
    check_split(run, "(block \\(2 levels\\) in <main>|block in Work\\.in_fiber);" ROUND);
    CHECK_NEAR(folded_percent(run.ruby_only, "^(\\[approximate\\];)?block in Work\\.in_fiber;"), 33,
               8);
}

static void check_extension(struct run run)
{
    CHECK_THAT(folded_percent(run.ruby_only,
                              "<main>;Caller#outer;Spin\\.around;spin_around;(block in "
                              ")?Caller#outer;Caller#inner;Spin\\.burn;spin_burn;spin_hot") > 35,
               "%s", run.ruby_only);
    CHECK_THAT(folded_percent(run.ruby_only,
                              "Caller#unlocked;Spin\\.burn_unlocked;spin_burn_unlocked;spin_hot") >
                   35,
               "%s", run.ruby_only);
}

static void check_line(const char *function, const char *line)
{
    CHECK_CONTAINS(
        prof_top_output(ARGV("report", "out.prof", "--format", "annotate", "--function", function)),
        line);
}

static void check_heavy_line(void)
{
    const char *listing = prof_top_output(ARGV("report", "out.prof", "--format", "annotate",
                                               "--hide-glue", "--function", "Work#heavy"));

    CHECK_THAT(g_regex_match_simple("\\d\\d\\.\\d% .*# the heavy line", listing, 0, 0), "%s",
               listing);
}

TEST(the_layout_is_what_the_tool_makes_of_rubys_header)
{
    glob_t found;

    if (glob("/usr/include/*/ruby-3.1.0/rb_mjit_min_header-*.h", 0, NULL, &found))
        check_skip("ruby3.1-dev is not installed");

    const char *header = text("%s", found.gl_pathv[0]);
    globfree(&found);
    CHECK_TEXT(
        child_stdout(child_run(ARGV(source_file("agents/ruby/layouts/generate"), header), NULL)),
        file_text(source_file(text("agents/ruby/layouts/3.1-%s.inc",
                                   strstr(header, "x86_64") ? "x86_64" : "aarch64"))));
}

TEST(in_the_overflow_a_split_reads_right_with_callers_and_lines)
{
    need_root();
    struct run run = attach(DEBIAN_RUBY, "split", "0.7", NULL);

    check_split(run, "^_start;.*;<main>;" ROUND);
    check_heavy_line();
    CHECK(folded_sum(run.folded, "approximate") == 0);
    CHECK(folded_percent(run.folded, ";rb_yield;.*;Work#heavy") > 50);
    CHECK(!strstr(run.ruby_only, "rb_yield"));
}

TEST(in_the_overflow_three_threads_and_a_fiber_read_right)
{
    need_root();
    check_threads(attach(DEBIAN_RUBY, "threads", "0.9", NULL));
}

TEST(without_privileges_they_read_right_too_and_are_marked)
{
    struct run run = attach(DEBIAN_RUBY, "threads", "0.9", &unprivileged);

    check_threads(run);
    CHECK(folded_sum(run.folded, "\\[approximate\\].*Work#heavy") ==
          folded_sum(run.folded, "Work#heavy"));
    CHECK_CONTAINS(run.messages, "Ruby stacks are [approximate]");
}

TEST(an_extension_stands_under_its_ruby_caller_with_or_without_the_lock)
{
    need_root();
    check_extension(attach(DEBIAN_RUBY, "extension", "0.4", NULL));
}

TEST(an_extension_does_so_without_privileges)
{
    check_extension(attach(DEBIAN_RUBY, "extension", "0.4", &unprivileged));
}

TEST(modules_defined_methods_deep_stacks_forks_and_ractors)
{
    need_root();
    struct run run = attach(DEBIAN_RUBY, "shapes", "0.6", NULL);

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

    const char *folded = attach(DEBIAN_RUBY, "reused", "1.2", NULL).ruby_only;
    CHECK_THAT(folded_sum(folded, "#left;.*(in_right|InRight)|#right;.*(in_left|InLeft)") == 0,
               "%s", folded);
    CHECK_THAT(folded_sum(folded, "#left;.*in_left|#right;.*in_right") > 0, "%s", folded);
    CHECK_THAT(folded_sum(folded, "#left;.*InLeft|#right;.*InRight") > 0, "%s", folded);
}

TEST(rdoc_has_its_ruby_stacks_whole)
{
    need_root();
    struct run run = attach(DEBIAN_RUBY, "rdoc", "1", NULL);
    double whole =
        folded_sum(run.ruby_only, "^(?!.*\\[Ruby stack)_start;.*;<main>;RDoc::RDoc#document");

    CHECK_THAT(whole >= 0.98 * folded_sum(run.ruby_only, "<main>|RDoc|" DOUBTFUL), "%s",
               run.ruby_only);
    CHECK(folded_percent(run.ruby_only, "unknown Ruby frame") <
          25); /* those new in its last moments */
    CHECK(whole > 0.8 * folded_sum(run.ruby_only, ""));
}

TEST(an_attach_to_an_unknown_layout_says_what_to_do)
{
    struct run run = attach(conda_ruby("4.0"), "split", "0.1", NULL);

    CHECK_CONTAINS(run.messages, "Ruby methods are not shown: Ruby 4.0");
    CHECK_CONTAINS(run.messages, "--agent ruby");
    CHECK(!strstr(run.folded, "Work#"));
}

TEST(a_build_that_differs_from_its_layout_is_refused)
{
    const char *script = "path = File.read('/proc/self/maps')[%r{/\\S*libruby\\S*}]\n"
                         "File.binwrite('libruby-3.1.so.3.1', "
                         "File.binread(path).gsub('__classpath__', '__otherwise__'))";

    REQUIRE(child_run(ARGV(needed_program(DEBIAN_RUBY), "-e", script), NULL)->status == 0);

    struct run run = attach(DEBIAN_RUBY, "split", "0.1",
                            &(struct child_options){.env = ARGV("LD_LIBRARY_PATH=.")});
    CHECK_CONTAINS(run.messages, "was built with another layout");
    CHECK(!strstr(run.folded, "heavy"));
}

TEST(from_within_ruby_3_3_with_threads_and_a_fiber)
{
    check_split(launch(conda_ruby("3.3"), "--disable-yjit", "threads", "0.9"), "Work#round;");
    check_heavy_line();
}

TEST(from_within_ruby_3_3_with_yjit)
{
    check_split(launch(conda_ruby("3.3"), "--yjit", "split", "0.9"), "Work#round;");
}

TEST(from_within_ruby_4_0_with_yjit)
{
    struct run run = launch(conda_ruby("4.0"), "--yjit", "split", "1.5");

    check_split(run, "Work#round;");
    CHECK(folded_percent(run.folded, "\\[YJIT code\\]") > 50);
}

TEST(code_that_yjit_made_before_the_attach_is_walked_through)
{
    const char *script = "def spin(n) = (n -= 1 while n > 0); $stdout.sync = true;"
                         "1.step { |i| spin(10_000); puts :ready if i % 1000 == 0 }";
    struct child *target = child_start(ARGV(conda_ruby("4.0"), "--yjit", "-e", script), NULL);

    child_await_output(target, "ready\nready\n");
    prof_top_output(ARGV("record", "-o", "out.prof", "-d", "0.3", "-p", text("%d", target->pid)));

    const char *folded = folded_of("out.prof", NULL);
    CHECK_THAT(folded_percent(folded, "^_start;.*\\[YJIT code\\]") > 80, "%s", folded);
}

TEST(stacks_go_on_from_yjits_compiler_through_the_code_that_called_it)
{
    const char *script = "100.times { |i| eval \"def m#{i}(x) = x.is_a?(Integer) ? x + 1 : x.to_s;"
                         "40.times { m#{i}(_1) }; m#{i}(:a)\" }";

    prof_top_output(ARGV("record", "-F", "4999", "-o", "out.prof", "--", conda_ruby("4.0"),
                         "--disable-gems", "--yjit", "-e", script));

    const char *folded = folded_of("out.prof", NULL);
    CHECK_THAT(folded_sum(folded, "\\[YJIT code\\];.*branch_stub_hit") >
                   0.9 * folded_sum(folded, "branch_stub_hit"),
               "%s", folded);
}

TEST(code_that_an_extension_generates_is_not_taken_for_yjits)
{
    struct run run = launch(conda_ruby("4.0"), "--disable-yjit", "generated", "2");

    CHECK_THAT(folded_percent(run.folded, "\\[anon") > 50, "%s", run.folded);
    CHECK(!strstr(run.folded, "YJIT"));
}

TEST(from_within_a_long_first_call_into_c_gets_its_names)
{
    check_extension(launch(conda_ruby("4.0"), "--yjit", "extension", "0.6"));
}

TEST(from_within_methods_that_die_and_a_heap_that_moves_do_no_harm)
{
    struct run run = launch(conda_ruby("4.0"), "--disable-yjit", "garbage", "0.5");

    CHECK_THAT(folded_sum(run.folded, "GC\\.compact;.*gc_") > 0, "%s", run.ruby_only);
    CHECK(folded_percent(run.ruby_only, "once") > 10);
}

TEST(from_within_threads_that_start_and_end_do_no_harm)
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
                         script, needed_program(DEBIAN_RUBY), conda_ruby("4.0")));

    const char *folded = folded_of("out.prof", NULL);
    CHECK_THAT(folded_percent(folded, "<main>;.*Object#on_3") > 25, "%s", folded);
    CHECK_THAT(folded_percent(folded, "<main>;.*Object#on_4") > 25, "%s", folded);
}
