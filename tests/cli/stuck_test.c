/* Terminals and pipes that take no output, as behind a stuck ssh. */
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <termios.h>
#include <unistd.h>

#include "tests/support/folded.h"

#define SCENES built("tests/workloads/scenes")

static void close_descriptor(void *fd)
{
    close(GPOINTER_TO_INT(fd));
}

static int owned(int fd)
{
    REQUIRE(fd >= 0);
    check_defer(close_descriptor, GINT_TO_POINTER(fd));
    return fd;
}

struct sink {
    const char *path;
    int reader;
    int writer;
};

static struct sink stopped_terminal(void)
{
    struct sink sink = {.reader = owned(posix_openpt(O_RDWR | O_NOCTTY | O_NONBLOCK | O_CLOEXEC))};

    REQUIRE(!grantpt(sink.reader) && !unlockpt(sink.reader));
    sink.path = text("%s", ptsname(sink.reader));
    sink.writer = owned(open(sink.path, O_RDWR | O_NOCTTY | O_CLOEXEC));
    REQUIRE(!tcflow(sink.writer, TCOOFF));
    return sink;
}

static struct sink full_pipe(const char *name)
{
    struct sink sink = {.path = scratch(name)};

    REQUIRE(!mkfifo(sink.path, 0600));
    sink.reader = sink.writer = owned(open(sink.path, O_RDWR | O_NONBLOCK | O_CLOEXEC));
    while (write(sink.writer, "\n", 1) == 1)
        continue;
    return sink;
}

/* In @redirection, $0 is the sink. */
static struct child *start_on(struct sink sink, const char *redirection, const char *arguments)
{
    const char *line = text("exec $1 %s %s", arguments, redirection);

    return child_start(ARGV("sh", "-c", line, sink.path, built("prof-top")),
                       &(struct child_options){.env = ARGV("TERM=xterm")});
}

static const char *idle_target(void)
{
    return text("-p %d", child_start(ARGV("cat"), NULL)->pid);
}

static bool is_whole(const char *recording)
{
    struct child *report = child_run(ARGV(built("prof-top"), "report", recording), NULL);

    return report->status == 0 && !strstr(child_stderr(report), "incomplete");
}

static void await_text(struct sink sink, const char *part)
{
    g_autoptr(GString) all = g_string_new(NULL);
    char bytes[PIPE_BUF];
    ssize_t size;

    WAIT_UNTIL((size = read(sink.reader, bytes, sizeof(bytes))) > 0 &&
               strstr(g_string_append_len(all, bytes, size)->str, part));
}

#define ON_TERMINAL "<$0 >$0 2>$0"

/* They run side by side, since each spends seconds on its patience. */
static void check_all_end(const char *duration, int ending_signal)
{
    const struct {
        struct sink sink;
        const char *redirection;
        const char *mode;
        int status;
    } cases[] = {
        {stopped_terminal(), ON_TERMINAL, "", 0}, {stopped_terminal(), ON_TERMINAL, "record", 0},
        {full_pipe("out"), ">$0", "--batch", 1},  {full_pipe("both"), ">$0 2>&1", "--batch", 1},
        {full_pipe("err"), "2>$0", "record", 0},
    };
    struct child *children[G_N_ELEMENTS(cases)];
    const char *target = idle_target();

    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++)
        children[i] = start_on(cases[i].sink, cases[i].redirection,
                               text("%s -o %zu.prof %s %s", cases[i].mode, i, duration, target));
    for (size_t i = 0; ending_signal && i < G_N_ELEMENTS(cases); i++) {
        WAIT_UNTIL(*file_text(scratch(text("%zu.prof", i))));
        kill(children[i]->pid, ending_signal);
    }
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        WAIT_UNTIL(child_has_ended(children[i]));
        CHECK_EQUAL(children[i]->status, ending_signal ? 128 + ending_signal : cases[i].status);
        CHECK_THAT(is_whole(text("%zu.prof", i)), "case %zu left its recording open", i);
    }
    CHECK_CONTAINS(child_stderr(children[2]), "stdout takes no output");

    struct termios modes;
    CHECK(!tcgetattr(cases[0].sink.writer, &modes) && modes.c_lflag & ICANON &&
          modes.c_lflag & ECHO);
}

TEST(the_duration_ends_every_mode_and_closes_its_recording)
{
    check_all_end("-d 1", 0);
}

TEST(a_signal_ends_every_mode_and_closes_its_recording)
{
    check_all_end("", SIGTERM);
}

TEST(a_recording_into_a_pipe_that_is_not_read_fails_at_the_duration)
{
    struct child *recorder =
        start_on(full_pipe("out"), ">$0", text("record -d 0.1 -o /dev/stdout %s", idle_target()));

    CHECK_EQUAL(child_wait(recorder), 1);
    CHECK_CONTAINS(child_stderr(recorder), "takes no more");
}

TEST(the_screen_obeys_keys_while_stuck_and_catches_up_afterwards)
{
    struct sink terminal = stopped_terminal();
    struct child *view = start_on(terminal, ON_TERMINAL, idle_target());
    const char *keys = "1234567123456712345671234567rmid.prof\nr?";
    struct termios modes;

    WAIT_UNTIL(!tcgetattr(terminal.writer, &modes) && !(modes.c_lflag & ICANON));
    REQUIRE(write(terminal.reader, keys, strlen(keys)) > 0);
    WAIT_UNTIL(is_whole("mid.prof"));
    REQUIRE(!tcflow(terminal.writer, TCOON));
    await_text(terminal, "Moving");
    REQUIRE(write(terminal.reader, "Q", 1) == 1);
    await_text(terminal, "\033[?1049l");
    CHECK_EQUAL(child_wait(view), 0);
}

TEST(a_late_reader_gets_the_last_table_after_the_recording_is_closed)
{
    struct sink pager = full_pipe("pager");
    struct child *batch =
        start_on(pager, ">$0", text("-o out.prof sh -c '%s brief >/dev/null' </dev/null", SCENES));

    child_await_output(batch, "wrote");
    CHECK(is_whole("out.prof"));
    await_text(pager, "thirty");
    CHECK_EQUAL(child_wait(batch), 0);
}
