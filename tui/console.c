#include "tui/console.h"

#include <errno.h>
#include <locale.h>
#include <poll.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>
#include <term.h>
#include <unistd.h>

#include "src/base/clock.h"
#include "tui/terminal.h"
#include "tui/theme.h"

#define ESCAPE_DELAY_MS 25
#define WHEEL_ROWS 3
#define RETRY_INTERVAL (50 * PT_MILLISECOND)

static const int noted_signals[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGTSTP, SIGCONT, SIGWINCH};
static const int crash_signals[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT, SIGTRAP, SIGSYS};

static struct {
    SCREEN *curses;
    WINDOW *keys; /* a pad, since reading from a window would also refresh it */
    bool mouse;
    MEVENT mouse_events[8];
    size_t mouse_event_count;
    int wake_fd;
    atomic_bool pending[NSIG];
    struct sigaction old_actions[NSIG];
    sigset_t old_mask;
    char reset_sequence[256]; /* what endwin would write, for when it cannot be called */
} console;

static void note_signal(int number, siginfo_t *info, void *context)
{
    int saved_errno = errno;

    console.pending[number] = true;
    eventfd_write(console.wake_fd, 1);
    errno = saved_errno;
}

/* An earlier handler may mend a bus error, as for a mapped file that was cut short. If it cannot,
 * it raises the signal again. */
static bool is_mended(siginfo_t *info, void *context)
{
    struct sigaction *earlier = &console.old_actions[SIGBUS];
    sigset_t pending;

    if (!(earlier->sa_flags & SA_SIGINFO))
        return false;
    earlier->sa_sigaction(SIGBUS, info, context);
    sigpending(&pending);
    if (!sigismember(&pending, SIGBUS))
        return true;
    *earlier = (struct sigaction){.sa_handler = SIG_DFL};
    return false;
}

static void restore_and_crash(int number, siginfo_t *info, void *context)
{
    if (number == SIGBUS && is_mended(info, context))
        return;
    pt_terminal_abandon(console.reset_sequence);
    sigaction(number, &console.old_actions[number], NULL);
    raise(number);
}

static void catch_signals(const int *numbers, size_t count,
                          void (*handler)(int, siginfo_t *, void *))
{
    struct sigaction action = {.sa_sigaction = handler,
                               .sa_flags = SA_SIGINFO | SA_RESTART | SA_ONSTACK};
    sigset_t set;

    sigemptyset(&set);
    for (size_t i = 0; i < count; i++) {
        console.pending[numbers[i]] = false;
        sigaction(numbers[i], &action, &console.old_actions[numbers[i]]);
        sigaddset(&set, numbers[i]);
    }
    pthread_sigmask(SIG_UNBLOCK, &set, NULL);
}

static void release_signals(const int *numbers, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        struct sigaction current;

        sigaction(numbers[i], NULL, &current);
        if (current.sa_sigaction == note_signal || current.sa_sigaction == restore_and_crash)
            sigaction(numbers[i], &console.old_actions[numbers[i]], NULL);
    }
}

static void compose_reset_sequence(void)
{
    static const char *const capabilities[] = {"sgr0", "cnorm", "rmkx", "rmcup"};

    g_strlcpy(console.reset_sequence, has_mouse() ? "\033[?1006;1000l" : "",
              sizeof(console.reset_sequence));
    for (size_t i = 0; i < G_N_ELEMENTS(capabilities); i++) {
        const char *sequence = tigetstr(capabilities[i]);

        if (sequence && !strstr(sequence, "$<"))
            g_strlcat(console.reset_sequence, sequence, sizeof(console.reset_sequence));
    }
}

static void take_terminal(void)
{
    struct winsize size;

    if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_row && size.ws_col)
        resize_term(size.ws_row, size.ws_col);
    pt_terminal_take();
}

/* Curses cannot see that the line has eight bits. Telling it must not switch on the meta key. */
static void read_whole_bytes(void)
{
    if (meta_on)
        *meta_on = '\0';
    meta(stdscr, TRUE);
}

static struct pt_error *start_curses(FILE *output)
{
    const char *type = g_getenv("TERM");

    /* LINES and COLUMNS are stale after the first resize, so only the kernel is asked. */
    use_env(FALSE);
    use_tioctl(TRUE);
    /* newterm() leaks if the type is unknown. */
    if (setupterm(NULL, fileno(output), &(int){0}) == OK && del_curterm(cur_term) == OK)
        console.curses = newterm(NULL, output, stdin);
    if (console.curses && cursor_address)
        return NULL;
    return pt_error_advise(
        pt_error_create(console.curses ? "the terminal type '%s' cannot move its cursor"
                                       : "the terminal type '%s' in TERM is unknown",
                        type ? type : ""),
        "run with TERM=xterm-256color; or for plain tables use --batch, or report for a file");
}

struct pt_error *pt_console_open(void)
{
    if (!isatty(STDIN_FILENO) || !isatty(STDOUT_FILENO))
        return pt_error_advise(
            pt_error_create("the screen needs a terminal, and %s is not one",
                            isatty(STDIN_FILENO) ? "stdout" : "stdin"),
            "run it in a terminal (ssh -t); or for plain tables use --batch, or report for a file");
    console.wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);

    FILE *output = console.wake_fd < 0 ? NULL : pt_terminal_open();
    if (!output)
        return pt_error_from_errno(errno, "cannot set up the screen");
    setlocale(LC_CTYPE, "");

    /* Before curses starts, or it installs handlers of its own. */
    pthread_sigmask(SIG_BLOCK, NULL, &console.old_mask);
    catch_signals(noted_signals, G_N_ELEMENTS(noted_signals), note_signal);
    catch_signals(crash_signals, G_N_ELEMENTS(crash_signals), restore_and_crash);

    struct pt_error *error = start_curses(output);
    if (error) {
        pt_console_close();
        return error;
    }
    take_terminal();
    read_whole_bytes();
    noecho();
    nonl();
    console.keys = newpad(1, 1);
    keypad(console.keys, TRUE);
    /* What multiplexers and PuTTY send, whatever TERM says. */
    define_key("\033[1~", KEY_HOME);
    define_key("\033[4~", KEY_END);
    nodelay(console.keys, TRUE);
    set_escdelay(ESCAPE_DELAY_MS);
    curs_set(0);
    mouseinterval(0);
    console.mouse = false;
    pt_console_toggle_mouse();
    compose_reset_sequence();
    pt_theme_start();
    return NULL;
}

void pt_console_close(void)
{
    if (console.curses) {
        endwin();
        delscreen(console.curses);
        console.curses = NULL;
    }
    pthread_sigmask(SIG_SETMASK, &console.old_mask, NULL);
    pt_terminal_close();
    release_signals(noted_signals, G_N_ELEMENTS(noted_signals));
    release_signals(crash_signals, G_N_ELEMENTS(crash_signals));
    close(console.wake_fd);
}

bool pt_console_toggle_mouse(void)
{
    mmask_t events = BUTTON1_PRESSED | BUTTON1_RELEASED | BUTTON4_PRESSED | BUTTON5_PRESSED;

    console.mouse = !console.mouse;
    mousemask(console.mouse ? events : 0, NULL);
    return console.mouse;
}

static void suspend(void)
{
    struct sigaction ours;

    endwin();
    pt_terminal_give_back();
    sigaction(SIGTSTP, &(struct sigaction){.sa_handler = SIG_DFL}, &ours);
    raise(SIGTSTP);
    sigaction(SIGTSTP, &ours, NULL);
}

static struct pt_input retake_terminal(void)
{
    take_terminal();
    clearok(curscr, TRUE);
    return (struct pt_input){.kind = PT_INPUT_RESIZE};
}

static struct pt_input take_signal(void)
{
    for (size_t i = 0; i < G_N_ELEMENTS(noted_signals); i++) {
        int number = noted_signals[i];

        if (!atomic_exchange(&console.pending[number], false))
            continue;
        if (number == SIGTSTP)
            suspend();
        else if (number != SIGCONT && number != SIGWINCH)
            return (struct pt_input){.kind = PT_INPUT_END, .code = number};
        return retake_terminal();
    }
    return (struct pt_input){0};
}

/* Events that come together, as from a tap, give one KEY_MOUSE, and getmouse has the last first. */
static void collect_mouse_events(void)
{
    while (console.mouse_event_count < G_N_ELEMENTS(console.mouse_events) &&
           getmouse(&console.mouse_events[console.mouse_event_count]) == OK)
        console.mouse_event_count++;
}

static struct pt_input take_mouse_event(void)
{
    while (console.mouse_event_count) {
        const MEVENT *event = &console.mouse_events[--console.mouse_event_count];

        if (event->bstate & (BUTTON4_PRESSED | BUTTON5_PRESSED))
            return (struct pt_input){.kind = PT_INPUT_WHEEL,
                                     .code = event->bstate & BUTTON4_PRESSED ? -WHEEL_ROWS
                                                                             : WHEEL_ROWS};
        if (event->bstate & (BUTTON1_PRESSED | BUTTON1_RELEASED))
            return (struct pt_input){.kind = event->bstate & BUTTON1_PRESSED ? PT_INPUT_PRESS
                                                                             : PT_INPUT_RELEASE,
                                     .x = event->x,
                                     .y = event->y};
    }
    return (struct pt_input){0};
}

/* After an escape: drops a sequence that TERM does not describe, lest its bytes act as keys. */
static bool skip_unknown_sequence(void)
{
    int next = wgetch(console.keys);

    if (next != '[') {
        if (next != ERR)
            ungetch(next);
        return false;
    }
    do
        next = wgetch(console.keys);
    while (next >= ' ' && next < '@');
    return true;
}

static struct pt_input take_key(void)
{
    struct pt_input input = take_mouse_event();

    for (int key; input.kind == PT_INPUT_NONE && (key = wgetch(console.keys)) != ERR;) {
        if (key == KEY_RESIZE || key == PT_KEY_CONTROL('L'))
            return retake_terminal();
        if (key == PT_KEY_ESCAPE && skip_unknown_sequence())
            continue;
        if (key == '\r' || key == KEY_ENTER)
            key = '\n';
        if (key == 0x7f || key == '\b')
            key = KEY_BACKSPACE;
        if (key != KEY_MOUSE)
            return (struct pt_input){.kind = PT_INPUT_KEY, .code = key};
        collect_mouse_events();
        input = take_mouse_event();
    }
    return input;
}

struct pt_input pt_console_wait(uint64_t deadline)
{
    for (;;) {
        /* A terminal that is behind skips screens, and later gets only what has changed. */
        bool held_back = is_wintouched(stdscr) && pt_terminal_is_behind();

        if (is_wintouched(stdscr) && !held_back)
            refresh();

        struct pt_input input = take_signal();

        if (input.kind == PT_INPUT_NONE)
            input = take_key();

        uint64_t now = pt_now();
        if (input.kind != PT_INPUT_NONE || now >= deadline)
            return input;

        struct pollfd waits[] = {{.fd = STDIN_FILENO, .events = POLLIN},
                                 {.fd = console.wake_fd, .events = POLLIN}};
        uint64_t until = held_back ? MIN(deadline, now + RETRY_INTERVAL) : deadline;
        eventfd_t count;

        poll(waits, G_N_ELEMENTS(waits),
             until == PT_TIME_END ? -1 : (int)MIN((until - now) / PT_MILLISECOND + 1, INT_MAX));
        if (waits[0].revents & (POLLHUP | POLLERR | POLLNVAL))
            return (struct pt_input){.kind = PT_INPUT_END, .code = SIGHUP};
        if (waits[1].revents)
            eventfd_read(console.wake_fd, &count);
    }
}
