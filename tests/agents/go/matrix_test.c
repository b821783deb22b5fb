/* Each release that go_test.c leaves out, other ways to link, and a real program. */
#include "tests/agents/go/checks.h"

static void check_all(const char *program, bool has_symbols)
{
    check_whole_stacks(program, has_symbols ? NAMED_C : STRIPPED_C);
    check_lock_waits(program, true);
    if (has_symbols)
        check_without_privileges(program);
}

#define TEST_RELEASE(minor, linker_flags)                                                          \
    TEST(go_1_##minor)                                                                             \
    {                                                                                              \
        check_all(build_scenes("1." #minor, ARGV("-ldflags=" linker_flags), NULL),                 \
                  !*(linker_flags));                                                               \
    }

TEST_RELEASE(18, "")
TEST_RELEASE(20, "-s -w")
TEST_RELEASE(21, "")
TEST_RELEASE(22, "-s -w")
TEST_RELEASE(23, "")
TEST_RELEASE(24, "-s -w")
TEST_RELEASE(25, "")

TEST(the_newest_as_a_position_independent_program)
{
    check_all(build_scenes("1.26", ARGV("-buildmode=pie"), NULL), true);
    check_whole_stacks(
        build_scenes("1.26", ARGV("-buildmode=pie", "-ldflags=-s -w"), ARGV("CGO_ENABLED=0")),
        WITHOUT_C);
}

TEST(debians_without_c_and_from_a_linker_that_leaves_pointers_to_the_loader)
{
    check_whole_stacks(build_scenes(NULL, ARGV("-ldflags=-s -w"), ARGV("CGO_ENABLED=0")),
                       WITHOUT_C);
    check_all(build_scenes(NULL,
                           ARGV("-buildmode=pie",
                                "-ldflags=-s -w -extldflags '-fuse-ld=lld -B/usr/lib/llvm-14/bin'"),
                           NULL),
              false);
}

TEST(a_library_in_a_c_program)
{
    need_root();

    const char *library = build_scenes(NULL, ARGV("-buildmode=c-shared", "-ldflags=-s -w"), NULL);
    struct child *build = child_run(
        ARGV("gcc", "-o", "host", source_file("tests/agents/go/host.c"), library, "-O1"), NULL);
    REQUIRE_THAT(build->status == 0, "%s", child_stderr(build));

    const char *folded =
        sample_scenes(scratch("host"), "", false, ARGV("main\\.goInnermost"), 1000);
    CHECK(folded_sum(folded, "^_start;.*;main;goMiddle;crosscall2;.*main\\.goMiddle") >
          0.99 * folded_sum(folded, "main\\.goMiddle"));
    CHECK(folded_percent(folded, "^_start;.*main\\.goMiddle;.*asmcgocall;.*main\\.goInnermost") >
          10);
    CHECK_NEAR(folded_percent(folded, "^\\["), 0, 1);
}

TEST(a_file_of_perfs_has_inlined_functions_and_the_collector)
{
    const char *program = build_scenes(NULL, ARGV("-ldflags=-s -w"), NULL);
    struct child *perf = child_run(ARGV(needed_program("perf"), "record", "-N", "-e", "cpu-clock:u",
                                        "-c", "1000000", "--call-graph", "dwarf", "--", "/bin/sh",
                                        "-c", "ulimit -t 1; $0; true", program),
                                   &(struct child_options){.env = ARGV("SCENES=split,collect")});
    REQUIRE_THAT(perf->status == 0, "%s", child_stderr(perf));

    const char *folded = folded_of("perf.data", NULL);
    CHECK_THAT(folded_sum(folded, "^runtime\\.goexit;.*main\\.heavy;main\\.unit;main\\.mix"), "%s",
               folded);
    CHECK(folded_sum(folded, "^\\[truncated\\];runtime\\.systemstack;\\[garbage collection\\]"));
}

TEST(the_compiler_compiles_the_runtime)
{
    need_root();

    run_long(
        ARGV(prof_top(), "record", "-o", "out.prof", "--", go_command("1.26"), "build", "runtime"),
        ARGV(text("GOCACHE=%s", scratch("cache"))));

    const char *folded = folded_of("out.prof", NULL);
    CHECK_NEAR(folded_percent(folded, "^\\[(truncated|approximate)\\]"), 0, 1);
    /* Each compiler grows stacks and starts threads before prof-top has heard of it. */
    CHECK_NEAR(folded_percent(folded, "^\\[truncated\\];runtime\\.(more|system)stack"), 0, 0.4);
    CHECK(folded_percent(folded, "^runtime\\.goexit;.*cmd/compile/internal/ssa\\.Compile;") > 10);
    CHECK(folded_percent(folded, "\\[garbage collection\\]") > 1);
}
