#include "src/base/spool.h"

#include <errno.h>
#include <glib.h>
#include <limits.h>
#include <poll.h>
#include <stdatomic.h>
#include <sys/stat.h>
#include <unistd.h>

#include "src/base/clock.h"
#include "src/base/thread.h"

struct spooled_piece {
    int fd;
    size_t size;
    char bytes[];
};

struct spool {
    pthread_mutex_t lock;
    pthread_cond_t changed;
    GQueue pieces; /* the first stays here while it is written */
    size_t backlog;
    uint64_t stalled_since;
    bool has_thread; /* which lasts as long as the program, since it may be stuck in a write */
};

static struct spool spools[] = {
    {.lock = PTHREAD_MUTEX_INITIALIZER, .changed = PTHREAD_COND_INITIALIZER},
    {.lock = PTHREAD_MUTEX_INITIALIZER, .changed = PTHREAD_COND_INITIALIZER}};
static atomic_int failures[STDERR_FILENO + 1];

static struct spool *spool_of(int fd)
{
    struct stat out = {0};
    struct stat err = {0};

    if (fd == STDOUT_FILENO)
        return &spools[0];
    fstat(STDOUT_FILENO, &out);
    fstat(STDERR_FILENO, &err);
    return &spools[out.st_dev != err.st_dev || out.st_ino != err.st_ino];
}

static void write_all(int fd, const char *bytes, size_t size)
{
    for (size_t done = 0; done < size;) {
        ssize_t written = write(fd, bytes + done, size - done);

        if (written >= 0) {
            done += written;
        } else if (errno == EAGAIN) {
            poll(&(struct pollfd){.fd = fd, .events = POLLOUT}, 1, -1);
        } else if (errno != EINTR) {
            failures[fd] = errno;
            return;
        }
    }
}

static void *write_pieces(void *user)
{
    struct spool *spool = user;

    pthread_mutex_lock(&spool->lock);
    for (;;) {
        while (!spool->pieces.length)
            pthread_cond_wait(&spool->changed, &spool->lock);

        const struct spooled_piece *piece = g_queue_peek_head(&spool->pieces);
        pthread_mutex_unlock(&spool->lock);
        write_all(piece->fd, piece->bytes, piece->size);
        pthread_mutex_lock(&spool->lock);
        spool->backlog -= piece->size;
        spool->stalled_since = pt_now();
        g_free(g_queue_pop_head(&spool->pieces));
        pthread_cond_broadcast(&spool->changed);
    }
    return NULL;
}

void pt_spool_write(int fd, const void *bytes, size_t size)
{
    struct spool *spool = spool_of(fd);
    struct stat file;

    if (fstat(fd, &file) || S_ISREG(file.st_mode)) {
        write_all(fd, bytes, size);
        return;
    }
    pthread_mutex_lock(&spool->lock);
    if (!spool->has_thread)
        pthread_detach(pt_thread_start("pt-spool", write_pieces, spool));
    spool->has_thread = true;
    if (!spool->backlog)
        spool->stalled_since = pt_now();
    spool->backlog += size;
    /* In small pieces, so that a slow reader shows progress. */
    for (size_t done = 0; done < size; done += PIPE_BUF) {
        size_t part = MIN(size - done, PIPE_BUF);
        struct spooled_piece *piece = g_malloc(sizeof(*piece) + part);

        piece->fd = fd;
        piece->size = part;
        memcpy(piece->bytes, (const char *)bytes + done, part);
        g_queue_push_tail(&spool->pieces, piece);
    }
    pthread_cond_broadcast(&spool->changed);
    pthread_mutex_unlock(&spool->lock);
}

size_t pt_spool_backlog(int fd)
{
    struct spool *spool = spool_of(fd);

    pthread_mutex_lock(&spool->lock);
    size_t backlog = spool->backlog;
    pthread_mutex_unlock(&spool->lock);
    return backlog;
}

uint64_t pt_spool_stall(int fd)
{
    struct spool *spool = spool_of(fd);

    pthread_mutex_lock(&spool->lock);
    uint64_t stall = spool->backlog ? pt_now() - spool->stalled_since : 0;
    pthread_mutex_unlock(&spool->lock);
    return stall;
}

bool pt_spool_await(int fd, uint64_t timeout)
{
    struct spool *spool = spool_of(fd);
    uint64_t end = pt_now() + timeout;
    struct timespec deadline = {(time_t)(end / PT_SECOND), (long)(end % PT_SECOND)};

    pthread_mutex_lock(&spool->lock);
    while (spool->backlog &&
           !pthread_cond_clockwait(&spool->changed, &spool->lock, CLOCK_MONOTONIC, &deadline))
        continue;
    bool empty = !spool->backlog;
    pthread_mutex_unlock(&spool->lock);
    return empty;
}

int pt_spool_failure(int fd)
{
    return failures[fd];
}
