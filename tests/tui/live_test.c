/* The live screen of the real program, on a real target. */
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#include "tests/support/confine.h"
#include "tests/tui/terminal.h"

#define SPINNER "tests/tui/spinner"

struct session {
    struct terminal *terminal;
    pid_t target;
};

static struct session attach(void)
{
    struct child *target = child_start(ARGV(built(SPINNER)), NULL);

    child_await_output(target, "pid");

    struct terminal *terminal = terminal_open(
        ARGV(built("prof-top"), "-e", "cpu-clock", "-p", text("%d", target->pid)), NULL);
    terminal_await(terminal, "before_signal");
    return (struct session){terminal, target->pid};
}

/* How often the screen's thread has gone to sleep. One that spins never does. */
static long sleeps_of(pid_t pid)
{
    const char *field =
        strstr(file_text(text("/proc/%d/status", pid)), "\nvoluntary_ctxt_switches:");

    REQUIRE(field);
    return atol(strchr(field, ':') + 1);
}

TEST(the_header_and_hostile_names)
{
    struct session session = attach();

    terminal_await_pattern(session.terminal,
                           "cpu-clock 997 Hz +last 10 s\n sampled \\d+% +"
                           "whole stacks \\d+% +named \\d+% +lost 0 +own cost [0-9.]+%");
    terminal_await(session.terminal, "hot path: main › before_signal");
    TERMINAL_PRESS(session.terminal, "4");
    CHECK_CONTAINS(terminal_await(session.terminal, "Top function"), "a) R (b??[2J");
    terminal_quit(session.terminal);
}

TEST(the_key_bar_has_annotate_at_80_columns)
{
    struct session session = attach();

    terminal_await_pattern(session.terminal, "^(?=.{1,80}$)\\? Help.* a Annotate .* q Quit");
    terminal_quit(session.terminal);
}

TEST(pause_freezes_the_range_and_reset_forgets_it)
{
    struct session session = attach();
    struct terminal *terminal = session.terminal;

    TERMINAL_PRESS(terminal, "Space");
    terminal_await(terminal, "PAUSED");
    kill(session.target, SIGUSR1);

    /* The target sleeps once in a round, so this many rounds give plenty of samples. */
    long rounds = sleeps_of(session.target);
    WAIT_UNTIL(sleeps_of(session.target) > rounds + 200);
    TERMINAL_PRESS(terminal, "w", "/", "main", "Enter", "Enter");
    CHECK(!strstr(terminal_await(terminal, "Callees"), "after_signal"));
    TERMINAL_PRESS(terminal, "Space");
    terminal_await(terminal, "after_signal");
    TERMINAL_PRESS(terminal, "1", "Home", "z");
    terminal_await(terminal, "since reset");
    CHECK(!strstr(terminal_await(terminal, "after_signal"), "before_signal"));
    TERMINAL_PRESS(terminal, "w", "w");
    terminal_await(terminal, "before_signal");
    terminal_quit(terminal);
}

TEST(a_recording_started_midway_has_what_was_on_the_screen)
{
    struct session session = attach();
    struct terminal *terminal = session.terminal;

    kill(session.target, SIGUSR1);
    terminal_await(terminal, "after_signal");
    TERMINAL_PRESS(terminal, "r", "absent/out.prof", "Enter");
    terminal_await(terminal, "No such file");
    TERMINAL_PRESS(terminal, "r", "out.prof", "Enter");
    terminal_await(terminal, "● REC");
    TERMINAL_PRESS(terminal, "r");
    CHECK(!strstr(terminal_await(terminal, "Saved out.prof"), "● REC"));
    CHECK_CONTAINS(child_stdout(child_run(ARGV(built("prof-top"), "report", "out.prof"), NULL)),
                   "before_signal");
    terminal_quit(terminal);
}

TEST(events_are_added_and_dropped_while_attached)
{
    struct session session = attach();
    struct terminal *terminal = session.terminal;

    kill(session.target, SIGUSR1);
    TERMINAL_PRESS(terminal, "5", "A", "page-fautls", "Enter");
    terminal_await_pattern(terminal, "(?s)page-fautls.*page-faults.*\n\\? Help");
    TERMINAL_PRESS(terminal, "A", "page-faults", "Enter");
    terminal_await_pattern(terminal, "^ +page-faults +[1-9]");
    TERMINAL_PRESS(terminal, "Down", "Enter");
    terminal_await_pattern(terminal, "Data addresses(.*\n)+ +100% +100% .* after_signal");
    TERMINAL_PRESS(terminal, "BSpace", "D");
    terminal_await_pattern(terminal, "page-faults +[^ ]+ {9}.* dropped"); /* with no rate */
    terminal_quit(terminal);
}

TEST(drilling_down_reaches_real_source_and_instructions)
{
    struct session session = attach();

    TERMINAL_PRESS(session.terminal, "/", "before_signal", "Enter", "a");
    terminal_await_pattern(session.terminal, "% .* \\d+ +if \\(\\+\\+work % 500000 == 0\\)");
    TERMINAL_PRESS(session.terminal, "Enter");
    terminal_await_pattern(session.terminal,
                           "spinner\\.c:\\d+(.*\n)+.*% .* [0-9a-f]+ +(mov|ldr|add|str)");
    terminal_quit(session.terminal);
}

TEST(a_launched_command_shows_harmless_output_and_its_end)
{
    struct terminal *terminal = terminal_open(ARGV(built("prof-top"), built(SPINNER)), NULL);

    terminal_await(terminal, "before_signal");
    TERMINAL_PRESS(terminal, "o");

    const char *screen = terminal_await(terminal, "\nred?]0;title?\n100%\npid ");
    kill(atoi(strstr(screen, "\npid ") + strlen("\npid ")), SIGUSR2);
    TERMINAL_PRESS(terminal, "o");
    terminal_await_pattern(terminal, "before_signal(.*\n)+ Ended: .*3");
    terminal_await_pattern(terminal, "Hz +all [0-9.]+m?s");

    long sleeps = sleeps_of(terminal_pid(terminal));
    WAIT_UNTIL(sleeps_of(terminal_pid(terminal)) > sleeps + 1);
    TERMINAL_PRESS(terminal, "2");
    terminal_await(terminal, "top-down");
    TERMINAL_PRESS(terminal, "q");
    terminal_await_exit(terminal);
    terminal_check_restored(terminal);
}

TEST(the_process_list_finds_a_target)
{
    const char *mark = text("mark-%d", getpid());
    struct child *target = child_start(ARGV(built(SPINNER), mark, "\033[2J"), NULL);

    child_await_output(target, "pid");

    struct terminal *terminal =
        terminal_open(ARGV(built("prof-top")), &(struct terminal_options){.columns = 200});
    terminal_await(terminal, "Choose a process");
    TERMINAL_PRESS(terminal, "/", mark);
    terminal_await_pattern(
        terminal, text(" 1 of .*\n.*\n +%d .* [1-9][0-9.]*%% +1 .*%s \\?\\[2J", target->pid, mark));
    TERMINAL_PRESS(terminal, "Enter");
    terminal_await(terminal, "before_signal");
    terminal_quit(terminal);

    terminal = terminal_open(ARGV(built("prof-top")), NULL);
    terminal_await(terminal, "Choose a process");
    terminal_quit(terminal);
}

TEST(a_hang_up_ends_it_and_leaves_the_target)
{
    struct session session = attach();
    const char *stat = text("/proc/%d/stat", terminal_pid(session.terminal));

    terminal_hang_up(session.terminal);
    WAIT_UNTIL(!*file_text(stat) || strstr(file_text(stat), ") Z "));

    long rounds = sleeps_of(session.target);
    WAIT_UNTIL(sleeps_of(session.target) > rounds);
}

TEST(ctrl_z_gives_the_terminal_back_and_takes_it_again)
{
    struct session session = attach();

    TERMINAL_PRESS(session.terminal, "C-z");
    terminal_await_stop(session.terminal);
    terminal_check_restored(session.terminal);
    terminal_resize(session.terminal, 100, 30);
    terminal_resume(session.terminal);
    terminal_await_pattern(session.terminal, "\\A(.*\n){29}\\? Help");
    TERMINAL_PRESS(session.terminal, "2", "Down");
    terminal_await(session.terminal, "top-down");
    terminal_quit(session.terminal);
}

TEST(a_recording_that_fails_midway_fails_the_run)
{
    struct child *target = child_start(ARGV(built(SPINNER)), NULL);
    struct terminal *terminal = terminal_open(ARGV("prlimit", "--fsize=1024", built("prof-top"),
                                                   "-o", "cut.prof", "-p", text("%d", target->pid)),
                                              NULL);

    terminal_await(terminal, "cut.prof: ");
    TERMINAL_PRESS(terminal, "q");
    CHECK_EQUAL(terminal_await_exit(terminal), 1);
}

TEST(without_perf_events_one_key_chooses_the_signal_engine)
{
    const struct terminal_options confined = {.setup = refuse_perf_events};
    const char *const *launch =
        ARGV(built("prof-top"), "sh", "-c", "echo $$ >ran; exec $0", built(SPINNER));
    struct terminal *terminal = terminal_open(launch, &confined);

    CHECK_CONTAINS(terminal_await(terminal, "s Run it with the signal engine"), "--cap-add");
    TERMINAL_PRESS(terminal, "Enter", "q");
    CHECK_EQUAL(terminal_await_exit(terminal), 1);
    terminal_check_restored(terminal);
    terminal_await(terminal, "sh was not run");
    CHECK(access(scratch("ran"), F_OK) != 0);

    terminal = terminal_open(launch, &confined);
    terminal_await(terminal, "s Run it with the signal engine");
    TERMINAL_PRESS(terminal, "s");
    terminal_await(terminal, "before_signal");
    terminal_quit(terminal);
    kill(atoi(file_text(scratch("ran"))), SIGKILL);
}
