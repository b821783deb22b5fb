#include "src/store/rescue.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

#define READ_BYTES 65536

bool pt_rescue_is_intact(const struct pt_destination *destination, uint64_t size, uint32_t checksum)
{
    g_autofree Bytef *bytes = g_malloc(READ_BYTES);
    uint32_t found = 0;
    uint64_t done = 0;

    for (ssize_t part;
         done <= size && (part = pread(destination->fd, bytes, READ_BYTES, (off_t)done)) > 0;
         done += part)
        found = crc32(found, bytes, part);
    return done == size && found == checksum;
}

static struct pt_error *cannot_rescue(const struct pt_destination *destination, const char *reason)
{
    return pt_error_advise(
        pt_error_create("%s was deleted or changed during the recording, and cannot be written "
                        "again: %s",
                        destination->path, reason),
        "give -o a file in a folder that nothing else clears");
}

static int open_unnamed(const char *folder)
{
    g_autofree char *path = g_build_filename(folder, ".prof-top-XXXXXX", NULL);
    int fd = g_mkstemp_full(path, O_RDWR | O_CLOEXEC, 0600);

    if (fd >= 0)
        unlink(path);
    return fd;
}

/* A file that had a name would, on NFS, keep its folder from being removed. */
int pt_rescue_open_copy(const struct pt_destination *destination)
{
    const char *folders[] = {destination->folder, "/var/tmp", g_get_tmp_dir()};
    int fd = -1;

    for (size_t i = 0; fd < 0 && i < G_N_ELEMENTS(folders); i++)
        fd = open(folders[i], O_TMPFILE | O_RDWR | O_CLOEXEC, 0600);
    return fd;
}

struct pt_error *pt_rescue_start_over(struct pt_destination *destination)
{
    int fd = open_unnamed(destination->folder);

    if (fd < 0)
        fd = open_unnamed(g_get_tmp_dir());
    if (fd < 0)
        return cannot_rescue(destination, g_strerror(errno));
    close(destination->fd);
    destination->fd = fd;
    return NULL;
}

static bool is_at(int fd, const char *path)
{
    struct stat ours;
    struct stat there;

    return !fstat(fd, &ours) && !stat(path, &there) && ours.st_dev == there.st_dev &&
           ours.st_ino == there.st_ino;
}

/* NULL if it has none. NFS and FUSE give a deleted file one for as long as it is open. */
static char *present_name(int fd)
{
    g_autofree char *link = g_strdup_printf("/proc/self/fd/%d", fd);
    g_autofree char *path = g_file_read_link(link, NULL);
    g_autofree char *name = g_path_get_basename(path ?: "");

    if (!path || g_str_has_prefix(name, ".nfs") || g_str_has_prefix(name, ".fuse_hidden"))
        return NULL;
    return is_at(fd, path) ? g_steal_pointer(&path) : NULL;
}

/* Makes what is missing of it. A link on the way is new, and could steer root's file elsewhere. */
static int reopen_folder(const char *folder)
{
    g_auto(GStrv) steps = g_strsplit(folder, "/", -1);
    int fd = open("/", O_PATH | O_DIRECTORY | O_CLOEXEC);

    for (char **step = steps; fd >= 0 && *step; step++) {
        int parent = fd;

        if (!**step)
            continue;
        mkdirat(parent, *step, 0777);
        fd = openat(parent, *step, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
        close(parent);
    }
    return fd;
}

/* ".1", ".2" and so on: the first that gives an unused name after @path. */
static char *unused_suffix(const char *path)
{
    for (unsigned number = 1;; number++) {
        g_autofree char *name = g_strdup_printf("%s.%u", path, number);

        if (lstat(name, &(struct stat){0}))
            return g_strdup(name + strlen(path));
    }
}

/* Returns whether @path is free now. *kept becomes the suffix under which its file went on. */
static bool vacate(const char *path, char **kept)
{
    struct stat there;

    if (lstat(path, &there))
        return true;
    if (!S_ISREG(there.st_mode) || pt_destination_is_in_use(path))
        return false;
    if (!there.st_size)
        return !unlink(path);

    g_autofree char *suffix = unused_suffix(path);
    g_autofree char *aside = g_strconcat(path, suffix, NULL);
    if (rename(path, aside))
        return false;
    *kept = g_steal_pointer(&suffix);
    return true;
}

static struct pt_error *copy_to(int fd, const char *path)
{
    g_autoptr(pt_destination) copy = NULL;
    struct pt_error *error = pt_destination_create(path, &copy);
    off_t offset = 0;
    ssize_t sent;

    if (error)
        return error;
    while ((sent = sendfile(copy->fd, fd, &offset, INT32_MAX)) > 0)
        continue;
    if (sent < 0)
        return pt_error_create("%s", g_strerror(errno));
    return pt_destination_close(copy) ?: pt_destination_publish(copy);
}

static struct pt_error *write_again(struct pt_destination *destination, int folder, char **account)
{
    g_autofree char *name = g_path_get_basename(destination->path);
    g_autofree char *place = g_strdup_printf("/proc/self/fd/%d/%s", folder, name);
    g_autofree char *kept = NULL;
    g_autofree char *suffix = vacate(place, &kept) ? NULL : unused_suffix(place);
    g_autofree char *target = g_strconcat(place, suffix, NULL);
    g_autoptr(pt_error) failure = copy_to(destination->fd, target);
    g_autofree char *path = NULL;

    if (failure)
        return cannot_rescue(destination, failure->cause);
    path = destination->path;
    destination->path = g_strconcat(path, suffix, NULL);
    if (suffix)
        *account = g_strdup_printf("something else took the name %s, so the recording is %s", path,
                                   destination->path);
    else if (kept)
        *account = g_strdup_printf(
            "%s has been written again, and what was in its place is now %s%s", path, path, kept);
    else
        *account = g_strdup_printf("%s has been written again", path);
    return NULL;
}

struct pt_error *pt_rescue_settle(struct pt_destination *destination, char **account)
{
    if (is_at(destination->fd, destination->path))
        return NULL;

    char *moved = present_name(destination->fd);
    if (moved) {
        *account = g_strdup_printf("%s was moved to %s", destination->path, moved);
        g_free(destination->path);
        destination->path = moved;
        return NULL;
    }

    int folder = reopen_folder(destination->folder);
    if (folder < 0)
        return cannot_rescue(destination, g_strerror(errno));

    struct pt_error *error = write_again(destination, folder, account);
    close(folder);
    return error;
}
