/* The screen on many processes, and saving what it shows. */
#include "tests/support/folded.h"
#include "tests/tui/terminal.h"

static void install(const char *name)
{
    child_run(ARGV("cp", built("tests/workloads/on_cue"), scratch(name)), NULL);
}

TEST(enter_goes_from_a_program_to_a_process_to_a_thread)
{
    const char *job = "echo early | ./compile a.c; printf 'early\\nearly\\n' | ./compile b.c; "
                      "echo late | ./link";

    install("compile");
    install("link");
    prof_top_output(
        ARGV("record", "-e", "cpu-clock", "-o", "a", "--", "timeout", "100", "sh", "-c", job));

    struct terminal *terminal = terminal_open(ARGV(built("prof-top"), "view", "a"), NULL);
    terminal_await_pattern(terminal, "\\A compile \\d+ ");
    TERMINAL_PRESS(terminal, "4");
    terminal_await_pattern(terminal, "Processes +Program +Command.*\n.* 2 compile +./compile b.c\n"
                                     ".* 1 link +./link$");
    TERMINAL_PRESS(terminal, "Enter");
    terminal_await_pattern(terminal,
                           "Threads +Process +Command.*\n *100.* all\n"
                           ".* compile +\\d+ +./compile b.c\n.* compile +\\d+ +./compile a.c$");
    TERMINAL_PRESS(terminal, "Enter");
    CHECK(!strstr(terminal_await(terminal, "early_work"), "late_work"));
    TERMINAL_PRESS(terminal, "BSpace", "Down", "Enter");
    terminal_await_pattern(terminal, "Top function(.*\n)+.* ./compile b.c");
    TERMINAL_PRESS(terminal, "BSpace", "BSpace", "*");
    terminal_await_pattern(terminal, "Top function.*\n(.*\n)*.* link +\\d+ +late_work");
    terminal_quit(terminal);
}

TEST(one_key_saves_the_time_that_is_shown)
{
    struct child *target = child_start(ARGV(built("tests/workloads/on_cue")), NULL);

    child_await_output(target, "done nothing");

    struct terminal *terminal = terminal_open(
        ARGV(built("prof-top"), "-e", "cpu-clock", "-p", text("%d", target->pid)), NULL);
    terminal_await(terminal, "last 10 s");
    TERMINAL_PRESS(terminal, "w", "w");
    child_send(target, "early\n");
    child_await_output(target, "done early");
    terminal_await(terminal, "early_work");
    TERMINAL_PRESS(terminal, "S");
    terminal_await(terminal, "prof-top view prof-top-1.prof");
    TERMINAL_PRESS(terminal, "z");
    terminal_await(terminal, "since reset");
    child_send(target, "late\n");
    terminal_await(terminal, "late_work");
    TERMINAL_PRESS(terminal, "S");
    terminal_await(terminal, "prof-top view prof-top-2.prof");
    terminal_quit(terminal);

    CHECK_CONTAINS(folded_of("prof-top-1.prof", NULL), "main;early_work");
    CHECK_CONTAINS(folded_of("prof-top-2.prof", NULL), "main;late_work");
    CHECK(!strstr(folded_of("prof-top-2.prof", NULL), "early_work"));
}
