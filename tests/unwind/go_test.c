/* Go has no .eh_frame, and a stripped Go program no symbols, but its runtime's table has both. */
#include "tests/support/folded.h"

static const char source[] =
    "package main\n"
    "import \"runtime\"\n"
    "//go:noinline\n"
    "func leaf(n int) (s int) { for ; n > 0; n-- { s = s*31 + n }; return }\n"
    "//go:noinline\n"
    "func branch(depth int) int {\n"
    "  if depth == 0 { return leaf(1000000) }\n"
    "  return branch(depth-1) + 1\n"
    "}\n"
    "func work(done chan int) {\n"
    "  s := 0\n"
    "  for i := 0; i < 600; i++ { s += branch(2); runtime.GC() }\n"
    "  done <- s\n"
    "}\n"
    "func main() { done := make(chan int); go work(done); <-done }\n";

static void check_stacks(const char *flag, const char *linker_flags)
{
    REQUIRE(g_file_set_contents(scratch("a.go"), source, -1, NULL));

    struct child *build =
        child_run(ARGV(needed_program("go"), "build", flag, linker_flags, "-o", "program", "a.go"),
                  &(struct child_options){.env = ARGV(text("GOCACHE=%s", built("go-cache")))});
    REQUIRE_THAT(build->status == 0, "%s", child_stderr(build));
    prof_top_output(ARGV("record", "-o", "out.prof", "--", "./program"));

    const char *folded = folded_of("out.prof", NULL);
    double whole = folded_sum(folded, "^runtime\\.goexit[.\\w]*;(main\\.main\\.\\w+;)?main\\.work;"
                                      "(main\\.branch;){3}main\\.leaf");
    CHECK_THAT(whole > 0 && whole >= 0.95 * folded_sum(folded, "main\\.leaf"), "%s", folded);

    double switched = folded_sum(folded, ";runtime\\.(systemstack|mcall)(\\.abi0)?;");
    CHECK(switched > 0);
    CHECK(switched ==
          folded_sum(folded, "^\\[truncated\\];runtime\\.(systemstack|mcall)(\\.abi0)?;"));
}

TEST(a_goroutine_is_whole)
{
    check_stacks("-buildmode=exe", "-ldflags=");
}

#ifdef __x86_64__
TEST(also_when_stripped)
{
    check_stacks("-buildmode=exe", "-ldflags=-s -w");
}
#endif
