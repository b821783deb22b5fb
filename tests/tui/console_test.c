/* The terminal at its worst: signals, tiny sizes, and no terminal at all. */
#include <signal.h>

#include "tests/tui/fixture.h"

TEST(every_fatal_signal_restores_the_terminal)
{
    static const int signals[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGSEGV, SIGBUS, SIGABRT};

    for (size_t i = 0; i < G_N_ELEMENTS(signals); i++) {
        /* A sanitizer would turn a crash into an exit of its own. */
        struct terminal *terminal = fixture_view(
            &(struct terminal_options){.env = ARGV("ASAN_OPTIONS=handle_segv=0:handle_sigbus=0")});

        kill(terminal_pid(terminal), signals[i]);

        int status = terminal_await_exit(terminal);
        CHECK_THAT(status == 128 + signals[i] || (signals[i] == SIGINT && !status),
                   "signal %d gave status %d", signals[i], status);
        terminal_check_restored(terminal);
    }
}

TEST(every_view_survives_any_size_even_with_lines_set)
{
    static const int sizes[][2] = {{1, 1}, {2, 30}, {200, 2}, {9, 6}, {30, 9}, {17, 14}, {300, 90}};
    struct terminal *terminal =
        fixture_view(&(struct terminal_options){.env = ARGV("LINES=10", "COLUMNS=40")});

    terminal_await_pattern(terminal, "\\A(.*\n){23}\\? Help.* Quit");

    for (size_t i = 0; i < G_N_ELEMENTS(sizes); i++) {
        terminal_resize(terminal, sizes[i][0], sizes[i][1]);
        terminal_type(terminal, "2*G3jjl\rb4\r5\rGk\r\r\r\r7l[ll]+-?!ot\r/x\r\\y\rc1g");
        terminal_drag(terminal, 0, 0, 0);
        terminal_await_input_read(terminal);
    }
    terminal_await_pattern(terminal, "\\A(?=(.*\n)+.*dict_find)(.*\n){89}\\? Help");
    terminal_quit(terminal);
}

TEST(a_terminal_that_will_not_do_is_a_clear_error)
{
    static const char *const cases[][2] = {
        {"TERM=no-such-terminal \"$0\" view server.prof", "'no-such-terminal' in TERM is unknown"},
        {"TERM=dumb \"$0\" view server.prof", "'dumb' cannot move its cursor"},
        {"\"$0\" view server.prof </dev/null", "needs a terminal, and stdin is not one"},
    };

    terminal_quit(fixture_view(NULL));
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        struct terminal *terminal =
            terminal_open(ARGV("bash", "-c", cases[i][0], built("prof-top")), NULL);

        CHECK_EQUAL(terminal_await_exit(terminal), 1);
        terminal_await(terminal, cases[i][1]);
        terminal_await(terminal, "--batch");
        terminal_check_restored(terminal);
    }
}
