#include "cli/output_capture.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdint.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#define KEPT_BYTES ((size_t)256 << 10)
#define READ_BYTES ((size_t)64 << 10)
#define RING_BYTES ((size_t)1 << 20)
#define PIPE_BYTES (1 << 20)
#define LITTLE_BYTES 1024
#define NAP_MICROSECONDS 1000

/* In memory that is shared with the reader. */
struct pt_output_capture {
    pid_t reader;
    _Atomic uint64_t total;
    char ring[RING_BYTES];
};

/* What is meant for the job or for prof-top must not take the command's reader away. */
static void leave_job(void *unused)
{
    setsid();
    signal(SIGHUP, SIG_IGN);
    signal(SIGINT, SIG_IGN);
    signal(SIGTERM, SIG_IGN);
}

static G_NORETURN void run_reader(struct pt_output_capture *capture, int pipe, int lifeline,
                                  pid_t parent)
{
    leave_job(NULL);
    prctl(PR_SET_NAME, "pt-capture");
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (getppid() != parent)
        _exit(0);
    dup2(pipe, STDIN_FILENO);
    dup2(lifeline, STDOUT_FILENO);
    closefrom(STDERR_FILENO);
    for (;;) {
        size_t at = capture->total % RING_BYTES;
        ssize_t size = TEMP_FAILURE_RETRY(
            read(STDIN_FILENO, capture->ring + at, MIN(READ_BYTES, RING_BYTES - at)));

        if (size <= 0)
            _exit(0);
        capture->total += size;
        /* Spares the command the cost of a wake-up at each line. */
        if (size < LITTLE_BYTES)
            usleep(NAP_MICROSECONDS);
    }
}

static struct pt_error *cannot_capture(const char *reason)
{
    return pt_error_advise(pt_error_create("cannot take the command's output: %s", reason),
                           "use --batch or record, which leave the command its own");
}

/* It turns to @pipe once *lifeline is closed. It is no child of ours. */
static struct pt_error *start_discarder(int pipe, int *lifeline)
{
    g_autofree char *cat = g_find_program_in_path("cat");
    const char *argv[] = {cat ?: "/bin/cat", "-", "/proc/self/fd/3", NULL};
    g_autoptr(GError) failure = NULL;

    if (g_spawn_async_with_pipes_and_fds("/", argv, (const char *[]){NULL},
                                         G_SPAWN_STDOUT_TO_DEV_NULL | G_SPAWN_STDERR_TO_DEV_NULL,
                                         leave_job, NULL, -1, -1, -1, &pipe, &(int){3}, 1, NULL,
                                         lifeline, NULL, NULL, &failure))
        return NULL;
    return cannot_capture(failure->message);
}

static struct pt_error *start_readers(struct pt_output_capture *capture, int pipe)
{
    pid_t parent = getpid();
    int lifeline = -1;
    struct pt_error *error = start_discarder(pipe, &lifeline);
    if (error)
        return error;

    pid_t reader = fork();
    if (reader == 0)
        run_reader(capture, pipe, lifeline, parent);
    capture->reader = reader;
    error = reader < 0 ? cannot_capture(g_strerror(errno)) : NULL;
    close(lifeline);
    return error;
}

struct pt_error *pt_output_capture_create(struct pt_output_capture **ret, int *fd)
{
    struct pt_output_capture *capture =
        mmap(NULL, sizeof(*capture), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    int ends[2];

    if (capture == MAP_FAILED)
        return cannot_capture(g_strerror(errno));
    if (pipe2(ends, O_CLOEXEC)) {
        int failure = errno;

        pt_output_capture_destroy(capture);
        return cannot_capture(g_strerror(failure));
    }
    fcntl(ends[0], F_SETPIPE_SZ, PIPE_BYTES);

    struct pt_error *error = start_readers(capture, ends[0]);
    close(ends[0]);
    if (error) {
        close(ends[1]);
        pt_output_capture_destroy(capture);
        return error;
    }
    *ret = capture;
    *fd = ends[1];
    return NULL;
}

void pt_output_capture_destroy(struct pt_output_capture *capture)
{
    if (!capture)
        return;
    /* Where SIGCHLD is ignored, one that has ended has given up its pid. */
    if (capture->reader > 0 && waitpid(capture->reader, NULL, WNOHANG) == 0) {
        kill(capture->reader, SIGKILL);
        waitpid(capture->reader, NULL, 0);
    }
    munmap(capture, sizeof(*capture));
}

char *pt_output_capture_latest(const struct pt_output_capture *capture)
{
    uint64_t end = capture->total;
    size_t size = MIN(end, KEPT_BYTES);
    size_t at = (end - size) % RING_BYTES;
    size_t before_wrap = MIN(size, RING_BYTES - at);
    g_autofree char *text = g_malloc(size + 1);

    memcpy(mempcpy(text, capture->ring + at, before_wrap), capture->ring, size - before_wrap);

    /* The reader may have gone round the ring meanwhile, and written over the beginning. */
    uint64_t reach = capture->total - end + READ_BYTES + size;
    size_t spoilt = reach > RING_BYTES ? MIN(reach - RING_BYTES, size) : 0;
    for (size_t i = spoilt; i < size; i++) {
        if (!text[i])
            text[i] = '?';
    }
    return g_strndup(text + spoilt, size - spoilt);
}
