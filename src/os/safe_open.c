#include "src/os/safe_open.h"

#include <errno.h>
#include <fcntl.h>
#include <glib.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "src/base/file_head.h"

#define MAX_LINKS 16

/* Takes @fd, and gives it back only if @user may search that folder or read that file. */
static int admit(uid_t user, int fd)
{
    struct stat status;

    if (fd < 0 || user == 0)
        return fd;
    if (fstat(fd, &status) == 0 &&
        (status.st_uid == user || status.st_mode & (S_ISDIR(status.st_mode) ? S_IXOTH : S_IROTH)))
        return fd;
    close(fd);
    errno = EACCES;
    return -1;
}

/* Opens @wanted step by step. At a link it gives -1, and the path to try instead. */
static int walk(uid_t user, const char *root, const char *wanted, char **redirected)
{
    g_autofree char *canonical = g_canonicalize_filename(wanted, "/");
    const char *path = canonical + (canonical[1] == '/');
    g_auto(GStrv) steps = g_strsplit(path + 1, "/", -1);
    int at = open(root, O_PATH | O_DIRECTORY | O_CLOEXEC);
    size_t walked = 0;

    for (char **step = steps; *step && at >= 0; step++) {
        char target[PATH_MAX];
        ssize_t length = readlinkat(at, *step, target, sizeof(target) - 1);
        int next = length > 0 ? -1 : openat(at, *step, O_PATH | O_NOFOLLOW | O_CLOEXEC);

        if (length > 0) {
            target[length] = '\0';
            *redirected = g_strdup_printf("%.*s/%s%s", target[0] == '/' ? 0 : (int)walked, path,
                                          target, path + walked + 1 + strlen(*step));
        }
        walked += 1 + strlen(*step);
        close(at);
        at = admit(user, next);
    }
    return at;
}

/* RESOLVE_IN_ROOT would do this, but needs Linux 5.6. */
static int locate_in_root(uid_t user, const char *root, const char *path)
{
    g_autofree char *next = g_strdup(path);
    int fd = -1;

    for (int links = 0; next && links < MAX_LINKS; links++) {
        g_autofree char *wanted = g_steal_pointer(&next);

        fd = walk(user, root, wanted, &next);
    }
    return fd;
}

/* Takes @located, opened with O_PATH, which neither blocks on a FIFO nor wakes a device. */
static int open_if_regular(int located)
{
    struct stat status;
    int fd = -1;

    if (located < 0)
        return -1;
    if (fstat(located, &status) == 0 && S_ISREG(status.st_mode)) {
        g_autofree char *again = g_strdup_printf("/proc/self/fd/%d", located);

        fd = open(again, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    }
    close(located);
    return fd;
}

int pt_safe_open(const char *root, const char *path)
{
    return open_if_regular(root ? locate_in_root(0, root, path) : open(path, O_PATH | O_CLOEXEC));
}

int pt_safe_open_for(uid_t user, const char *root, const char *path)
{
    if (geteuid() != 0 || user == 0)
        return pt_safe_open(root, path);

    g_autofree char *absolute = g_canonicalize_filename(path, NULL);
    return open_if_regular(locate_in_root(user, root ?: "/", absolute));
}

int pt_safe_open_on_hearsay(const char *root, const char *path, uint64_t head_hash)
{
    int fd = pt_safe_open_for(PT_ANYBODY, root, path);
    uint8_t head[PT_FILE_HEAD] = {0};
    struct stat status;

    if (fd >= 0 || !head_hash)
        return fd;

    /* Opening or reading a file of /proc or /sys can have effects. Those take up no blocks. */
    fd = locate_in_root(0, root ?: "/", path);
    if (fd >= 0 && fstat(fd, &status) == 0 && status.st_blocks > 0) {
        fd = open_if_regular(fd);
        if (pread(fd, head, sizeof(head), 0) > 0 && pt_file_head_hash(head) == head_hash)
            return fd;
    }
    if (fd >= 0)
        close(fd);
    return -1;
}

int pt_safe_open_without_links(const char *root, const char *path)
{
    g_autofree char *redirected = NULL;

    return open_if_regular(walk(0, root, path, &redirected));
}
