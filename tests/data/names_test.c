/* The names of what real programs touch. Each access is a page fault, so none is left to chance. */
#include "tests/data/query.h"
#include "tests/process/subject.h"
#include "tests/tui/terminal.h"

#define HERE "$SRC/../../data/programs"

/* Past a program's start, its faults are so few that the ring holds them all, however busy we are.
 */
static void record_faults(void)
{
    struct child *program = child_start(ARGV("./program"), NULL);

    child_await_output(program, "ready");

    struct child *recorder = record_process(program->pid, "out.prof",
                                            ARGV("--data", "-e", "page-faults", "-c", "1"), NULL);
    REQUIRE(child_wait(program) == 0 && child_wait(recorder) == 0);
    CHECK_CONTAINS(child_stderr(recorder), "lost 0");
    SHELL("rm -f program library.so"); /* a recording needs neither */
}

static void record_fields(const char *compiler)
{
    SHELL("%s -fPIC -shared -o library.so " HERE "/library.c; %s -o program " HERE
          "/fields.c ./library.so -pthread",
          compiler, compiler);
    record_faults();
}

static void check_names(const char *const *expected)
{
    const char *names = query("out.prof", "\"\\n\", (.data[] | \"\\(.name) in \\(.place)\\n\")");

    for (; *expected; expected++)
        CHECK_CONTAINS(names, text("\n%s\n", *expected));
    CHECK_THAT(!strstr(names, "struct slot.key"), "%s", names);
}

static void check_fields_in_c(const char *compiler)
{
    record_fields(compiler);
    check_names(ARGV("stats.hits in program", "stats.misses in program",
                     "nested.slots[][].count in program", "nested.either in program",
                     "nested.low in program", "calls.second in program",
                     "library_totals.closed in library.so", "struct node.value in [anon]",
                     "struct node.tail in [anon]", "struct slot.count in [anon]",
                     "samples in [anon]", "channel.received in [anon]"));
    CHECK_TEXT(query("out.prof", "[.data[] | select(.name == \"struct slot.count\") | "
                                 ".total[\"page-faults\"]] | add"),
               "1");

    const char *lines = query("out.prof", SHARED_LINES);
    CHECK_CONTAINS(lines, "false: stats.hits+0 w1/1, stats.misses+8 w1/1");
    CHECK_CONTAINS(lines, "false: channel.sent+0 w1/1, channel.received+8 w1/1");
    CHECK_CONTAINS(prof_top_output(ARGV("report", "out.prof", "--format", "data")),
                   "nested.slots[2][3].count");
}

TEST(c_from_gcc_unoptimised)
{
    check_fields_in_c("gcc -O0 -gdwarf-4 -no-pie");
}

TEST(symbols_alone)
{
    record_fields("gcc -O2");
    check_names(ARGV("stats in program", "nested in program", "library_totals in library.so"));
    CHECK_CONTAINS(query("out.prof", SHARED_LINES), "false: stats+0 w1/1, stats+8+8 w1/1");
}

TEST(cxx_from_clang)
{
    SHELL("clang++ -O2 -g -o program " HERE "/classes.cc");
    record_faults();
    check_names(ARGV("app::counters.inherited in program", "app::counters.in_padding in program",
                     "app::counters.hits in program", "app::counters.by_kind in program",
                     "class app::Queue.tail in [anon]"));
    CHECK_CONTAINS(prof_top_output(ARGV("report", "out.prof", "--format", "data")),
                   "app::counters.by_kind[2]");
}

TEST(rust)
{
    SHELL("rustc -C opt-level=1 -g -o program " HERE "/statics.rs");
    record_faults();
    CHECK_TEXT(
        query("out.prof",
              "[.data[].name | select(test(\"^(struct )?statics::\"))] | sort | join(\", \")"),
        "statics::STATS.hits, statics::STATS.pair.1, struct statics::Stats.hits, "
        "struct statics::Stats.pair.0");
}

TEST(c_from_gcc_and_the_screen_from_a_shared_line_to_the_code)
{
    check_fields_in_c("gcc -O2 -g -gz");

    struct terminal *terminal = terminal_open(ARGV(built("prof-top"), "view", "out.prof"), NULL);
    terminal_await(terminal, "8 Data");
    TERMINAL_PRESS(terminal, "8", "/", "sharing: stats", "Enter");
    terminal_await(terminal, "false sharing: stats.hits, stats.misses");
    TERMINAL_PRESS(terminal, "Enter");
    terminal_await_pattern(terminal,
                           "False sharing.*\n +50\\.0% +write +\\+0 +stats\\.hits +program "
                           "\\d+ *\n +50\\.0% +write +\\+8 +stats\\.misses +program \\d+");
    TERMINAL_PRESS(terminal, "Down", "a");
    terminal_await_pattern(terminal, "100% .* stats\\.misses\\+\\+;");
    TERMINAL_PRESS(terminal, "8", "\\", "nested.low", "Enter");
    terminal_await_gone(terminal, "stats.hits");
    TERMINAL_PRESS(terminal, "Home", "Down", "Enter", "\\", "Escape");
    terminal_await_pattern(terminal, "Data › nested\\.low(.*\n)+ +100% +main ");
    terminal_quit(terminal);
}
