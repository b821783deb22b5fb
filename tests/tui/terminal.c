#include "tests/tui/terminal.h"

#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <unistd.h>

#define PATIENCE (30 * G_TIME_SPAN_SECOND)
#define POLL_INTERVAL (40 * G_TIME_SPAN_MILLISECOND)

struct terminal {
    const char *files; /* the start of the name of each of its files */
    struct child *server;
};

/* Stands in for the user's shell, and leaves what it sees in files named after $0. */
static const char shell[] = "set -m; trap : INT QUIT; ulimit -c 0\n"
                            "stty -g >\"$0.before\"\n"
                            "(echo $BASHPID >\"$0.pid\"; exec env \"$@\"); status=$?\n"
                            "while [ $status = 148 ]; do\n"
                            "    stty -g >\"$0.after\"; echo '[stopped]'; read -r; fg; status=$?\n"
                            "done\n"
                            "stty -g >\"$0.after\"; echo $status >\"$0.status\"\n"
                            "while read -r; do :; done\n";

static const char *file_of(const struct terminal *terminal, const char *suffix)
{
    return text("%s.%s", terminal->files, suffix);
}

static void add_arguments(GPtrArray *argv, const char *const *arguments)
{
    for (; arguments && *arguments; arguments++) {
        const char *argument = *arguments;

        /* tmux takes a final semicolon for the end of a command. */
        if (g_str_has_suffix(argument, ";"))
            argument = text("%.*s\\;", (int)strlen(argument) - 1, argument);
        g_ptr_array_add(argv, (char *)argument);
    }
}

static const char *tmux(struct terminal *terminal, const char *const *command,
                        const char *const *more)
{
    g_autoptr(GPtrArray) argv = g_ptr_array_new();
    char *output = NULL;
    g_autofree char *errors = NULL;
    int status = -1;

    add_arguments(argv, ARGV("tmux", "-u", "-N", "-S", file_of(terminal, "socket")));
    add_arguments(argv, command);
    add_arguments(argv, more);
    g_ptr_array_add(argv, NULL);
    g_spawn_sync(NULL, (char **)argv->pdata, NULL, G_SPAWN_SEARCH_PATH, NULL, NULL, &output,
                 &errors, &status, NULL);
    check_defer(g_free, output);
    REQUIRE_THAT(status == 0, "tmux %s: %s", command[0], errors ?: "");
    return output;
}

static bool has_line(const struct terminal *terminal, const char *suffix)
{
    g_autofree char *path = g_strdup_printf("%s.%s", terminal->files, suffix);
    g_autofree char *contents = NULL;

    return g_file_get_contents(path, &contents, NULL, NULL) && strchr(contents, '\n');
}

static bool is_listening(const struct terminal *terminal)
{
    const char *const *argv = ARGV("tmux", "-N", "-S", file_of(terminal, "socket"), "start-server");
    int status = -1;

    g_spawn_sync(NULL, (char **)argv, NULL, G_SPAWN_SEARCH_PATH | G_SPAWN_STDERR_TO_DEV_NULL, NULL,
                 NULL, NULL, NULL, &status, NULL);
    return status == 0;
}

/* A launched command outlives prof-top, and must not outlive the test. */
static void end_session(void *leader)
{
    const char *const *argv = ARGV("pkill", "-KILL", "--session", leader);

    g_spawn_sync(NULL, (char **)argv, NULL, G_SPAWN_SEARCH_PATH, NULL, NULL, NULL, NULL, NULL,
                 NULL);
    g_free(leader);
}

struct terminal *terminal_open(const char *const *argv, const struct terminal_options *options)
{
    static unsigned serial;
    struct terminal_options chosen = options ? *options : (struct terminal_options){0};
    struct terminal *terminal = check_defer(g_free, g_new0(struct terminal, 1));
    g_autoptr(GPtrArray) job = g_ptr_array_new();

    terminal->files = scratch(text("terminal-%u", ++serial));
    terminal->server = child_start(
        ARGV(needed_program("tmux"), "-D", "-f", "/dev/null", "-S", file_of(terminal, "socket")),
        &(struct child_options){.unprivileged = chosen.unprivileged,
                                .setup = chosen.setup,
                                .env = ARGV("LC_ALL=C.UTF-8", "SHELL=/bin/sh", "NO_COLOR")});
    WAIT_UNTIL(is_listening(terminal));

    for (const char *const *setting = chosen.env; setting && *setting; setting++)
        g_ptr_array_add(job, (char *)*setting);
    for (; *argv; argv++)
        g_ptr_array_add(job, (char *)*argv);
    g_ptr_array_add(job, NULL);

    const char *session =
        tmux(terminal,
             ARGV("new-session", "-d", "-P", "-F", "#{pane_pid}", "-x",
                  text("%d", chosen.columns ?: 80), "-y", text("%d", chosen.rows ?: 24), "-c",
                  scratch(""), "bash", "-c", shell, terminal->files, "TERM=xterm-256color"),
             (const char *const *)job->pdata);
    REQUIRE(g_ascii_strtoull(session, NULL, 10) > 0);
    check_defer(end_session, g_strchomp(g_strdup(session)));
    return terminal;
}

pid_t terminal_pid(struct terminal *terminal)
{
    WAIT_UNTIL(has_line(terminal, "pid"));
    return atoi(file_text(file_of(terminal, "pid")));
}

void terminal_press(struct terminal *terminal, const char *const *keys)
{
    tmux(terminal, ARGV("send-keys", "--"), keys);
}

void terminal_type(struct terminal *terminal, const char *characters)
{
    tmux(terminal, ARGV("send-keys", "-l", "--", characters), NULL);
}

void terminal_drag(struct terminal *terminal, int y, int from_x, int to_x)
{
    terminal_type(terminal,
                  text("\033[<0;%d;%dM\033[<0;%d;%dm", from_x + 1, y + 1, to_x + 1, y + 1));
}

static void ask_device(struct terminal *terminal, unsigned long request, void *answer)
{
    g_autofree char *device =
        g_strdup(tmux(terminal, ARGV("display-message", "-p", "#{pane_tty}"), NULL));
    int fd = open(g_strchomp(device), O_RDONLY | O_NOCTTY | O_CLOEXEC);
    bool answered = fd >= 0 && ioctl(fd, request, answer) == 0;

    if (fd >= 0)
        close(fd);
    REQUIRE(answered);
}

static bool has_size(struct terminal *terminal, int columns, int rows)
{
    struct winsize size = {0};

    ask_device(terminal, TIOCGWINSZ, &size);
    return size.ws_col == columns && size.ws_row == rows;
}

void terminal_resize(struct terminal *terminal, int columns, int rows)
{
    tmux(terminal, ARGV("resize-window", "-x", text("%d", columns), "-y", text("%d", rows)), NULL);
    /* tmux may put off telling the program. */
    WAIT_UNTIL(has_size(terminal, columns, rows));
}

static int unread_bytes(struct terminal *terminal)
{
    int count = 0;

    ask_device(terminal, FIONREAD, &count);
    return count;
}

void terminal_await_input_read(struct terminal *terminal)
{
    WAIT_UNTIL(unread_bytes(terminal) == 0);
}

void terminal_hang_up(struct terminal *terminal)
{
    kill(terminal->server->pid, SIGKILL);
}

const char *terminal_screen(struct terminal *terminal)
{
    return tmux(terminal, ARGV("capture-pane", "-p"), NULL);
}

const char *terminal_styled_screen(struct terminal *terminal)
{
    return tmux(terminal, ARGV("capture-pane", "-p", "-e"), NULL);
}

static const char *await(struct terminal *terminal, const char *(*capture)(struct terminal *),
                         bool (*holds)(const char *, const char *), const char *wanted,
                         const char *what)
{
    gint64 deadline = g_get_monotonic_time() + PATIENCE;

    for (;;) {
        const char *screen = capture(terminal);

        if (holds(screen, wanted))
            return screen;
        REQUIRE_THAT(g_get_monotonic_time() < deadline, "the screen never %s\n%s\nIt shows:\n%s",
                     what, wanted, screen);
        g_usleep(POLL_INTERVAL);
    }
}

static bool contains(const char *screen, const char *part)
{
    return strstr(screen, part);
}

static bool lacks(const char *screen, const char *part)
{
    return !strstr(screen, part);
}

static bool matches(const char *screen, const char *pattern)
{
    return g_regex_match_simple(pattern, screen, G_REGEX_MULTILINE, 0);
}

static bool equals(const char *screen, const char *expected)
{
    return g_str_equal(screen, expected);
}

const char *terminal_await(struct terminal *terminal, const char *part)
{
    return await(terminal, terminal_screen, contains, part, "showed");
}

const char *terminal_await_gone(struct terminal *terminal, const char *part)
{
    return await(terminal, terminal_screen, lacks, part, "lost");
}

const char *terminal_await_pattern(struct terminal *terminal, const char *pattern)
{
    return await(terminal, terminal_screen, matches, pattern, "matched");
}

const char *terminal_await_styled(struct terminal *terminal, const char *pattern)
{
    return await(terminal, terminal_styled_screen, matches, pattern, "matched");
}

void terminal_await_snapshot(struct terminal *terminal, const char *path)
{
    if (getenv("PT_UPDATE_SNAPSHOTS")) {
        g_usleep(G_TIME_SPAN_SECOND / 3);
        REQUIRE(g_file_set_contents(path, terminal_screen(terminal), -1, NULL));
    }
    await(terminal, terminal_screen, equals, file_text(path), text("equalled %s:", path));
}

void terminal_await_stop(struct terminal *terminal)
{
    terminal_await(terminal, "[stopped]");
}

void terminal_resume(struct terminal *terminal)
{
    TERMINAL_PRESS(terminal, "Enter");
}

int terminal_await_exit(struct terminal *terminal)
{
    WAIT_UNTIL(has_line(terminal, "status"));
    return atoi(file_text(file_of(terminal, "status")));
}

void terminal_quit(struct terminal *terminal)
{
    TERMINAL_PRESS(terminal, "q");

    int status = terminal_await_exit(terminal);
    CHECK_THAT(status == 0, "status %d:\n%s", status, status ? terminal_screen(terminal) : "");
    terminal_check_restored(terminal);
}

void terminal_check_restored(struct terminal *terminal)
{
    const char *const *query =
        ARGV("display-message", "-p",
             "#{alternate_on} #{cursor_flag} #{keypad_cursor_flag} #{mouse_any_flag}");

    CHECK_TEXT(file_text(file_of(terminal, "after")), file_text(file_of(terminal, "before")));
    WAIT_UNTIL(g_str_equal(tmux(terminal, query, NULL), "0 1 0 0\n"));
}
