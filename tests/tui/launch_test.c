/* What becomes of a command that the screen has launched, and of its output. */
#include <signal.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "tests/tui/terminal.h"

/* Each file that appears has it write 64 MB, and answer with a file if that went well. */
static const char script[] =
    "echo $$ >pid; for step in 1 2 3; do"
    "  until [ -e go$step ]; do sleep 0.02; done;"
    "  head -c 64000000 /dev/zero && echo && echo after $step && : >done$step;"
    "done";

static void end_process(void *pid)
{
    kill(GPOINTER_TO_INT(pid), SIGKILL);
}

static struct terminal *launch(pid_t *command)
{
    struct terminal *terminal = terminal_open(ARGV(built("prof-top"), "sh", "-c", script),
                                              &(struct terminal_options){.columns = 120});

    terminal_await(terminal, "Quit");
    WAIT_UNTIL((*command = atoi(file_text(scratch("pid")))));
    check_defer(end_process, GINT_TO_POINTER(*command));
    return terminal;
}

static void check_flood(pid_t command, int step)
{
    struct stat output;

    REQUIRE(g_file_set_contents(scratch(text("go%d", step)), "", 0, NULL));
    WAIT_UNTIL(!access(scratch(text("done%d", step)), F_OK));
    REQUIRE(!stat(text("/proc/%d/fd/1", command), &output));
    CHECK_EQUAL(output.st_size, 0);
}

static char state_of(pid_t pid)
{
    const char *name_end = strrchr(file_text(text("/proc/%d/stat", pid)), ')');

    return (char)(name_end ? name_end[2] : 'Z');
}

TEST(output_takes_no_room_during_the_view_or_after_it)
{
    pid_t command;
    struct terminal *terminal = launch(&command);

    check_flood(command, 1);
    TERMINAL_PRESS(terminal, "o");
    terminal_await(terminal, "???\nafter 1\n");
    terminal_quit(terminal);
    terminal_await(terminal, text("runs on as process %d; further output is discarded", command));
    check_flood(command, 2);
}

TEST(the_command_writes_on_while_prof_top_is_stopped_and_once_it_is_killed)
{
    pid_t command;
    struct terminal *terminal = launch(&command);
    pid_t view = terminal_pid(terminal);

    kill(view, SIGSTOP);
    check_flood(command, 1);
    kill(view, SIGKILL);
    WAIT_UNTIL(state_of(view) == 'Z');
    check_flood(command, 2);
}

TEST(ctrl_z_and_ctrl_c_reach_the_command)
{
    pid_t command;
    struct terminal *terminal = launch(&command);

    TERMINAL_PRESS(terminal, "C-z");
    terminal_await_stop(terminal);
    /* It cannot stop while it waits for a child that was stopped before its exec. */
    WAIT_UNTIL(strchr("TD", state_of(command)));
    terminal_resume(terminal);
    terminal_await(terminal, "Quit");
    check_flood(command, 1);
    TERMINAL_PRESS(terminal, "C-c");
    terminal_await_exit(terminal);
    WAIT_UNTIL(state_of(command) == 'Z');
    terminal_check_restored(terminal);
}
