#include "src/store/destination.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#define PRIVATE_MODE 0600
#define MAX_LINKS 16

static struct pt_error *cannot_write(int os_errno, const char *path)
{
    return pt_error_advise(pt_error_from_errno(os_errno, "cannot write %s", path),
                           "give -o a file in a folder that you can write to and that has room");
}

/* These are links to a descriptor, to be followed whatever is behind them. Any other link to a
 * regular file is replaced, so that nobody can steer root's recording onto another file. */
static bool names_descriptor(const char *path)
{
    return g_regex_match_simple("^/(dev/std(out|err)|(dev|proc/self)/fd/\\d+)$", path, 0, 0);
}

static bool is_stream(const struct stat *status)
{
    return S_ISCHR(status->st_mode) || S_ISFIFO(status->st_mode);
}

static bool is_planted(const struct stat *status)
{
    return (S_ISLNK(status->st_mode) || S_ISFIFO(status->st_mode)) && status->st_uid != 0 &&
           status->st_uid != geteuid();
}

/* Where the @link at @path leads. The caller frees it. */
static char *follow(int link, const char *path)
{
    g_autofree char *folder = g_path_get_dirname(path);
    char target[PATH_MAX] = "";

    if (readlinkat(link, "", target, sizeof(target) - 1) < 0)
        return g_strdup(path);
    return g_build_filename(*target == '/' ? "/" : folder, target, NULL);
}

/* Opens the very file that was judged, or gives the path to go on with in *next. */
static struct pt_error *open_or_follow(const char *path, int flags, int *fd, char **next)
{
    int found = names_descriptor(path) ? -1 : open(path, O_PATH | O_NOFOLLOW | O_CLOEXEC);
    g_autofree char *again = g_strdup_printf("/proc/self/fd/%d", found);
    struct pt_error *error = NULL;
    struct stat status;

    if (found < 0 || fstat(found, &status) != 0)
        *fd = open(path, names_descriptor(path) ? flags : flags | O_CREAT | O_EXCL, 0666);
    else if (is_planted(&status))
        error = pt_error_advise(
            pt_error_create("%s is a link or a pipe that belongs to user %u", path, status.st_uid),
            "remove it, or give -o another name");
    else if (S_ISLNK(status.st_mode))
        *next = follow(found, path);
    else
        *fd = open(again, flags);
    if (!error && !*next && *fd < 0)
        error = cannot_write(errno, path);
    if (found >= 0)
        close(found);
    return error;
}

struct pt_error *pt_destination_open_directly(const char *path, int flags, int *fd)
{
    g_autofree char *next = g_strdup(path);
    struct pt_error *error = NULL;

    *fd = -1;
    for (int links = 0; next && links < MAX_LINKS; links++) {
        g_autofree char *current = g_steal_pointer(&next);

        error = open_or_follow(current, flags | O_WRONLY | O_CLOEXEC | O_NOCTTY, fd, &next);
    }
    return next ? cannot_write(ELOOP, path) : error;
}

static struct pt_error *open_in_place(struct pt_destination *destination)
{
    struct pt_error *error =
        pt_destination_open_directly(destination->path, O_APPEND, &destination->fd);
    struct stat status;

    if (error)
        return error;
    if (fstat(destination->fd, &status) != 0)
        return cannot_write(errno, destination->path);
    if (!is_stream(&status) && !names_descriptor(destination->path))
        return pt_error_create("%s changed while it was being opened", destination->path);
    if (isatty(destination->fd))
        return pt_error_advise(pt_error_create("%s is a terminal", destination->path),
                               "give -o a file or a pipe");
    return NULL;
}

bool pt_destination_is_in_use(const char *path)
{
    int fd = open(path, O_RDONLY | O_NONBLOCK | O_NOFOLLOW | O_CLOEXEC | O_NOCTTY);

    if (fd < 0)
        return false;

    bool in_use = flock(fd, LOCK_SH | LOCK_NB) != 0 && errno == EWOULDBLOCK;

    close(fd);
    return in_use;
}

static struct pt_error *check_replaceable(const char *path)
{
    g_autofree char *old_path = g_strconcat(path, ".old", NULL);
    struct stat status;

    if (lstat(path, &status) != 0)
        return errno == ENOENT && *path ? NULL : cannot_write(errno, path);
    if (lstat(old_path, &status) == 0 && S_ISDIR(status.st_mode))
        return pt_error_advise(
            pt_error_create("cannot keep the earlier %s, because %s is a folder", path, old_path),
            "move one of them away, or give -o another name");
    /* Ranks that share one name would push each other's recordings out of existence. */
    if (pt_destination_is_in_use(path))
        return pt_error_advise(
            pt_error_create("another prof-top is recording to %s", path),
            "give each its own file: %%r in the name is the rank, and %%p the pid");
    return NULL;
}

static struct pt_error *open_temporary(struct pt_destination *destination)
{
    g_autofree char *folder = g_path_get_dirname(destination->path);
    g_autofree char *temporary = g_build_filename(folder, ".prof-top-XXXXXX", NULL);
    struct pt_error *error = check_replaceable(destination->path);

    if (error)
        return error;
    destination->fd = g_mkstemp_full(temporary, O_RDWR | O_CLOEXEC, PRIVATE_MODE);
    if (destination->fd < 0)
        return cannot_write(errno, destination->path);
    destination->temporary = g_steal_pointer(&temporary);
    destination->folder = realpath(folder, NULL) ?: g_canonicalize_filename(folder, NULL);

    /* A file system may lack modes, locks or reservations, and still hold a recording. */
    fchmod(destination->fd, PRIVATE_MODE);
    flock(destination->fd, LOCK_EX | LOCK_NB);
    if (fallocate(destination->fd, FALLOC_FL_KEEP_SIZE, 0, 1) != 0 &&
        (errno == ENOSPC || errno == EDQUOT))
        return cannot_write(errno, destination->path);
    return NULL;
}

struct pt_error *pt_destination_create(const char *path, struct pt_destination **ret)
{
    g_autoptr(pt_destination) destination = g_new(struct pt_destination, 1);
    struct pt_error *error = NULL;
    struct stat status;
    bool exists = stat(path, &status) == 0;

    *destination = (struct pt_destination){.fd = -1, .path = g_strdup(path)};
    if (names_descriptor(path) || (exists && is_stream(&status)))
        error = open_in_place(destination);
    else if (!exists || S_ISREG(status.st_mode))
        error = open_temporary(destination);
    else
        error = cannot_write(S_ISDIR(status.st_mode) ? EISDIR : ENOTSUP, path);
    if (!error)
        *ret = g_steal_pointer(&destination);
    return error;
}

struct pt_error *pt_destination_publish(struct pt_destination *destination)
{
    if (!destination->temporary)
        return NULL;

    const char *path = destination->path;
    g_autofree char *old_path = g_strconcat(path, ".old", NULL);
    struct pt_error *error = check_replaceable(path);

    if (error)
        return error;

    bool displaced = rename(path, old_path) == 0;

    if (!displaced && errno != ENOENT)
        return pt_error_advise(pt_error_from_errno(errno, "cannot move %s to %s", path, old_path),
                               "give -o another name");
    if (rename(destination->temporary, path) != 0) {
        error = cannot_write(errno, path);
        if (displaced)
            rename(old_path, path);
        return error;
    }
    g_clear_pointer(&destination->temporary, g_free);
    return NULL;
}

struct pt_error *pt_destination_close(struct pt_destination *destination)
{
    int result = close(destination->fd);

    destination->fd = -1;
    return result == 0 ? NULL : cannot_write(errno, destination->path);
}

struct pt_error *pt_destination_complete(struct pt_destination *destination)
{
    if (destination->temporary && fsync(destination->fd) != 0)
        return cannot_write(errno, destination->path);
    return pt_destination_close(destination) ?: pt_destination_publish(destination);
}

void pt_destination_destroy(struct pt_destination *destination)
{
    if (!destination)
        return;
    if (destination->fd >= 0)
        close(destination->fd);
    if (destination->temporary)
        unlink(destination->temporary);
    g_free(destination->temporary);
    g_free(destination->folder);
    g_free(destination->path);
    g_free(destination);
}
