#include "tui/terminal.h"

#include <fcntl.h>
#include <glib.h>
#include <limits.h>
#include <poll.h>
#include <termios.h>
#include <unistd.h>

#include "src/base/clock.h"
#include "src/base/spool.h"
#include "src/base/thread.h"

#define PATIENCE_MS 500
#define MOST_BACKLOG 4096 /* bytes */

static struct {
    struct termios old_modes;
    FILE *stream;
    int pipe; /* its other end */
    pthread_t forwarder;
    pthread_mutex_t lock; /* keeps the bytes in order */
} terminal = {.lock = PTHREAD_MUTEX_INITIALIZER};

/* Returns whether more can come. */
static bool forward(void)
{
    char bytes[PIPE_BUF];
    ssize_t size;

    pthread_mutex_lock(&terminal.lock);
    while ((size = read(terminal.pipe, bytes, sizeof(bytes))) > 0)
        pt_spool_write(STDOUT_FILENO, bytes, size);
    pthread_mutex_unlock(&terminal.lock);
    return size != 0;
}

static void *keep_forwarding(void *unused)
{
    while (forward())
        poll(&(struct pollfd){.fd = terminal.pipe, .events = POLLIN}, 1, -1);
    return NULL;
}

FILE *pt_terminal_open(void)
{
    int ends[2];

    if (tcgetattr(STDIN_FILENO, &terminal.old_modes) || pipe2(ends, O_CLOEXEC))
        return NULL;
    fcntl(ends[0], F_SETFL, O_NONBLOCK);
    terminal.pipe = ends[0];
    terminal.stream = fdopen(ends[1], "w");
    terminal.forwarder = pt_thread_start("pt-terminal", keep_forwarding, NULL);
    return terminal.stream;
}

void pt_terminal_take(void)
{
    struct termios modes = terminal.old_modes;

    modes.c_iflag &= ~(ICRNL | INLCR | IGNCR);
    modes.c_oflag &= ~ONLCR;
    modes.c_lflag = (modes.c_lflag | ISIG) & ~(ICANON | ECHO | ECHONL);
    modes.c_cc[VMIN] = 1;
    modes.c_cc[VTIME] = 0;
    tcsetattr(STDIN_FILENO, TCSANOW, &modes);
}

void pt_terminal_give_back(void)
{
    fflush(terminal.stream);
    forward();
    pt_spool_await(STDOUT_FILENO, PATIENCE_MS * PT_MILLISECOND);
    tcsetattr(STDIN_FILENO, TCSANOW, &terminal.old_modes);
}

void pt_terminal_close(void)
{
    pt_terminal_give_back();
    fclose(terminal.stream);
    pthread_join(terminal.forwarder, NULL);
    close(terminal.pipe);
}

void pt_terminal_abandon(const char *reset_sequence)
{
    if (poll(&(struct pollfd){.fd = STDOUT_FILENO, .events = POLLOUT}, 1, PATIENCE_MS) > 0) {
        G_GNUC_UNUSED ssize_t written =
            write(STDOUT_FILENO, reset_sequence, strlen(reset_sequence));
    }
    tcsetattr(STDIN_FILENO, TCSANOW, &terminal.old_modes);
}

bool pt_terminal_is_behind(void)
{
    return pt_spool_backlog(STDOUT_FILENO) > MOST_BACKLOG;
}
