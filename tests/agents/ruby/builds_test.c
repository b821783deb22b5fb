/* Layouts that do and do not fit, YJIT's native frames, and a real program. */
#include <sys/utsname.h>

#include "tests/agents/ruby/scenes.h"

#define DOUBTFUL "\\[(Ruby stack (cut|unknown)|unknown Ruby frame)\\]"

static const char *conda_ruby(const char *version)
{
    return needed_program(source_file(text("build-runtimes/ruby-%s/bin/ruby", version)));
}

TEST(the_layout_is_what_the_tool_makes_of_rubys_header)
{
    struct utsname system;

    uname(&system);
    CHECK_TEXT(child_stdout(child_run(ARGV(source_file("agents/ruby/layouts/generate"),
                                           needed_program("/usr/bin/ruby")),
                                      NULL)),
               file_text(source_file(text("agents/ruby/layouts/3.1-%s.inc", system.machine))));
}

/* Runs Debian's Ruby with a copy of its library, in which @edit has changed the String "bytes". */
static void check_refused(const char *edit, const char *reason)
{
    const char *script =
        text("bytes = File.binread(File.read('/proc/self/maps')[%%r{/\\S*libruby\\S*}])\n"
             "File.binwrite('libruby-3.1.so.3.1', %s)",
             edit);

    REQUIRE(child_run(ruby_command("3.1", ARGV("-e", script)), NULL)->status == 0);

    struct run run = attach_scene("3.1", "split", "0.1",
                                  &(struct child_options){.env = ARGV("LD_LIBRARY_PATH=.")});
    const char *note = strstr(run.messages, "Ruby methods are not shown");
    REQUIRE_THAT(note && !strstr(note + 1, "Ruby methods are not shown"), "%s", run.messages);
    CHECK_CONTAINS(note, reason);
    CHECK_CONTAINS(note, "--agent ruby");
    CHECK(!strstr(run.folded, "heavy"));
    CHECK(folded_percent(run.folded, "^_start;.*rb_vm_exec") > 80);
}

/* Ruby checks its version against that of its built-in code. */
TEST(an_unknown_version_gets_native_frames_and_one_note)
{
    check_refused("bytes.gsub([3, 1, 0].pack('l3'), [3, 9, 0].pack('l3'))"
                  ".gsub(['YARB', 3, 1].pack('a4l2'), ['YARB', 3, 9].pack('a4l2'))",
                  "Ruby 3.9 has a layout");
}

TEST(so_does_a_build_that_differs_from_its_layout)
{
    check_refused("bytes.gsub('__classpath__', '__otherwise__')", "was built with another layout");
}

TEST(rdoc_has_its_ruby_stacks_whole)
{
    need_root();
    struct run run = attach_scene(chosen_build(), "rdoc", "1", NULL);
    double whole =
        folded_sum(run.ruby_only, "^(?!.*\\[Ruby stack)_start;.*;<main>;RDoc::RDoc#document");

    CHECK_THAT(whole >= 0.98 * folded_sum(run.ruby_only, "<main>|RDoc|" DOUBTFUL), "%s",
               run.ruby_only);
    CHECK(folded_percent(run.ruby_only, "unknown Ruby frame") <
          25); /* those new in its last moments */
    CHECK(whole > 0.8 * folded_sum(run.ruby_only, ""));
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
    struct run run = attach_scene("4.0", "generated", "1", NULL);

    CHECK_THAT(folded_percent(run.folded, "\\[anon") > 50, "%s", run.folded);
    CHECK(!strstr(run.folded, "YJIT"));
}
