#include "src/process/mapped_file.h"

#include <inttypes.h>
#include <linux/magic.h>
#include <string.h>
#include <sys/statfs.h>
#include <sys/sysmacros.h>

#include "src/base/clock.h"
#include "src/os/safe_open.h"
#include "src/process/image_open.h"

static bool same_inode(int fd, const struct stat *status, const struct pt_mapping_event *mapping)
{
    struct statfs file_system;

    if (status->st_dev == makedev(mapping->device_major, mapping->device_minor))
        return status->st_ino == mapping->inode;
    /* These two give stat() another device than they give a mapping, and overlayfs may put the
     * number of a layer in the inode's top bits. */
    return fstatfs(fd, &file_system) == 0 &&
           (file_system.f_type == OVERLAYFS_SUPER_MAGIC ||
            file_system.f_type == BTRFS_SUPER_MAGIC) &&
           (status->st_ino ^ mapping->inode) << 16 == 0;
}

static uint64_t nanoseconds(struct timespec stamp)
{
    return stamp.tv_sec * PT_SECOND + stamp.tv_nsec;
}

static bool is_after(struct timespec stamp, uint64_t time)
{
    uint64_t changed = nanoseconds(stamp);
    uint64_t monotonic_now = pt_now();
    uint64_t real_now = pt_clock_read(CLOCK_REALTIME);

    /* A mapping that was there before sampling began carries no real time. */
    return time > PT_SECOND && changed <= real_now && changed > real_now - monotonic_now + time;
}

static char *path_of(int fd)
{
    g_autofree char *link = g_strdup_printf("/proc/self/fd/%d", fd);

    return g_file_read_link(link, NULL) ?: g_strdup("");
}

/* An inode is rewritten and its number reused, and a build system may give every link one build id.
 * So neither proves anything of a file that has changed since it was mapped. */
enum pt_file_match pt_mapped_file_match(const struct pt_mapped_file *file, enum pt_file_route route,
                                        int fd, const struct stat *status)
{
    const struct pt_event *event = file->event;
    bool is_mapped_now = route == PT_ROUTE_MAPPING || route == PT_ROUTE_PROGRAM;

    if (file->has_build_id && !file->task)
        return PT_FILE_SAME;
    if (!event)
        return PT_FILE_OTHER;

    bool by_inode = event->mapping.inode && !file->has_build_id;
    if (by_inode ? !same_inode(fd, status, &event->mapping)
                 : !file->has_build_id && (!file->task || (file->deleted && !is_mapped_now)))
        return PT_FILE_OTHER;

    /* A recorded mapping may have no time, or one from before the machine was last started. */
    uint64_t recorded_at = event->mapping.recorded_at;
    bool changed = is_after(status->st_ctim, event->time) ||
                   (recorded_at && nanoseconds(status->st_ctim) > recorded_at);
    if (!is_mapped_now)
        return changed ? PT_FILE_NEWER : PT_FILE_SAME;

    /* The process may have mapped another file since. Losing its name also counts as a change of
     * the one that it still has. */
    g_autofree char *path = by_inode ? NULL : path_of(fd);
    bool deleted = path && g_str_has_suffix(path, PT_DELETED);
    if (deleted)
        path[strlen(path) - strlen(PT_DELETED)] = '\0';
    if (path && route == PT_ROUTE_PROGRAM && !g_str_has_suffix(path, file->path))
        return PT_FILE_OTHER;
    if (changed && (by_inode || deleted))
        changed = is_after(status->st_mtim, event->time);
    return changed ? PT_FILE_NEWER : PT_FILE_SAME;
}

bool pt_mapped_file_is_successors_id(const struct pt_event *event, const char *build_id)
{
    const struct pt_mapping_event *mapping = &event->mapping;
    struct stat status;

    if (!mapping->build_id_by_path || stat(mapping->path, &status) != 0 ||
        status.st_dev != makedev(mapping->device_major, mapping->device_minor) ||
        nanoseconds(status.st_ctim) > mapping->recorded_at)
        return false;

    /* perf itself links each binary into its cache, which counts as a change of the inode. */
    struct timespec changed = status.st_nlink > 1 ? status.st_mtim : status.st_ctim;
    if (status.st_ino == mapping->inode && !is_after(changed, event->time))
        return false;

    g_autoptr(pt_elf_image) successor = pt_elf_image_from_file(NULL, mapping->path);
    return successor && g_str_equal(successor->build_id, build_id);
}

/* A target that has given up our privileges must not have us read a file that is closed to it. */
static int open_path(const struct pt_mapped_file *file, const char *root)
{
    if (file->event && file->event->mapping.is_hearsay)
        return pt_safe_open_on_hearsay(root, file->path, file->event->mapping.head_hash);
    return pt_safe_open(root, file->path);
}

int pt_mapped_file_open(const struct pt_mapped_file *file, enum pt_file_route route)
{
    g_autofree char *link = NULL;

    if (route == PT_ROUTE_OUR_PATH)
        return open_path(file, NULL);
    if (!file->task || !file->event)
        return -1;
    if (route == PT_ROUTE_MAPPING) {
        const struct pt_mapping_event *mapping = &file->event->mapping;

        link =
            g_strdup_printf("/proc/%s/map_files/%" PRIx64 "-%" PRIx64, strrchr(file->task, '/') + 1,
                            mapping->start, mapping->start + mapping->length);
        return pt_safe_open(NULL, link);
    }
    link = g_strconcat(file->task, route == PT_ROUTE_PROGRAM ? "/exe" : "/root", NULL);
    return route == PT_ROUTE_PROGRAM ? pt_safe_open(NULL, link) : open_path(file, link);
}
