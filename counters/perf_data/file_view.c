#include "counters/perf_data/file_view.h"

#include <sys/mman.h>
#include <sys/stat.h>

#include "src/process/sigbus_guard.h"

#define SLACK ((size_t)UINT16_MAX + 1)
#define RELEASE_STEP ((size_t)4 << 20)
#define KEPT_BEHIND (2 * RELEASE_STEP) /* for the samples that are still queued */

bool pt_file_view_init(struct pt_file_view *view, int fd, uint64_t size)
{
    struct stat status;

    *view = (struct pt_file_view){0};
    if (fstat(fd, &status) != 0 || !S_ISREG(status.st_mode) || size > (uint64_t)status.st_size)
        return false;

    void *room = mmap(NULL, size + SLACK, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (room == MAP_FAILED)
        return false;
    if (mmap(room, size, PROT_READ, MAP_PRIVATE | MAP_FIXED, fd, 0) == MAP_FAILED) {
        munmap(room, size + SLACK);
        return false;
    }
    madvise(room, size, MADV_SEQUENTIAL);
    pt_sigbus_guard_add(room, size + SLACK, &view->damaged);
    view->bytes = room;
    view->size = size;
    return true;
}

void pt_file_view_deinit(struct pt_file_view *view)
{
    pt_sigbus_guard_unmap_all(&view->damaged);
}

void pt_file_view_advance(struct pt_file_view *view, size_t offset)
{
    for (; view->released + RELEASE_STEP + KEPT_BEHIND <= offset; view->released += RELEASE_STEP)
        madvise(view->bytes + view->released, RELEASE_STEP, MADV_DONTNEED);
}
