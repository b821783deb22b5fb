#include "src/target/moved_code.h"

#include <glib.h>
#include <string.h>
#include <sys/uio.h>
#include <unistd.h>

#include "src/os/procfs.h"

#define MOST_NEIGHBOURS 64
#define MOST_DIFFERENT_PAGES 16 /* in a row; breakpoints and probes change a few */

static bool has_bytes_at(const struct pt_mapping *file, uint64_t runtime_addr)
{
    return pt_module_read(file->module, runtime_addr - file->bias, &(char){0}, 1);
}

/* Notes that the file of @neighbour belongs at @code, if it reaches there. */
static void consider(struct pt_module_set *modules, struct pt_space *space, struct pt_event event,
                     const struct pt_mapping_event *neighbour, const struct pt_mapping_event *code)
{
    event.mapping = *neighbour;

    struct pt_module *module = pt_module_set_open(modules, &event);
    struct pt_mapping file = {code->start, code->start + code->length,
                              pt_module_bias(module, neighbour), module, .executable = true};
    if (pt_mapping_has_file(&file) &&
        (has_bytes_at(&file, file.start) || has_bytes_at(&file, file.start + getpagesize() - 1)))
        pt_space_note_displaced(space, &file);
}

/* If the code had moved before we came, only the file's other segments tell whose it is. */
static void consider_neighbours(struct pt_module_set *modules, struct pt_space *space,
                                const struct pt_event *event)
{
    g_autofree char *text = pt_procfs_read_all(event->pid, event->tid, "maps", NULL);
    struct pt_mapping_event previous = {0};
    struct pt_mapping_event next;
    unsigned count = 0;

    for (char *rest = text, *line; count < MOST_NEIGHBOURS && (line = strsep(&rest, "\n"));) {
        if (!pt_procfs_parse_mapping(line, &next))
            continue;

        const struct pt_mapping_event *pair[] = {&previous, &next};
        for (int i = 0; i < 2; i++) {
            const struct pt_mapping_event *code = pair[i], *neighbour = pair[!i];
            bool lacks_file =
                code->executable && (!code->inode || g_str_has_suffix(code->path, " (deleted)"));

            if (lacks_file && neighbour->inode && neighbour->inode != code->inode) {
                consider(modules, space, *event, neighbour, code);
                count++;
            }
        }
        previous = next;
    }
}

/* A segment may begin or end within the page, and only its own bytes count. */
static bool page_is_files(const struct pt_mapping *file, uint32_t tid, uint64_t address,
                          uint8_t *theirs, uint8_t *ours)
{
    size_t size = getpagesize();

    if (process_vm_readv((pid_t)tid, &(struct iovec){theirs, size}, 1,
                         &(struct iovec){(void *)address, size}, 1, 0) != (ssize_t)size)
        return false;
    if (pt_module_read(file->module, address - file->bias, ours, size))
        return memcmp(theirs, ours, size) == 0;

    size_t same = 0;
    for (size_t at = 0; at < size; at++) {
        if (!pt_module_read(file->module, address + at - file->bias, ours, 1))
            continue;
        if (*ours != theirs[at])
            return false;
        same += *ours != 0;
    }
    return same > 0;
}

static void map_part(struct pt_space *space, struct pt_mapping mapping, uint64_t start,
                     uint64_t end)
{
    mapping.start = start;
    mapping.end = end;
    pt_space_map(space, &mapping);
}

/* Maps the pages of @file that lie within @range and are unchanged, and returns their size. */
static uint64_t restore(struct pt_space *space, uint32_t tid, const struct pt_mapping *file,
                        const struct pt_mapping *range)
{
    size_t page = getpagesize();
    uint64_t end = MIN(file->end, range->end);
    uint64_t restored = 0;
    g_autofree uint8_t *buffers = g_malloc(2 * page);

    for (uint64_t at = MAX(file->start, range->start), different = 0;
         at < end && different < MOST_DIFFERENT_PAGES; at += page) {
        uint64_t start = at;

        while (at < end && page_is_files(file, tid, at, buffers, buffers + page))
            at += page;
        map_part(space, *file, start, at);
        restored += at - start;
        different = at > start ? 1 : different + 1;
    }
    return restored;
}

bool pt_moved_code_map(struct pt_module_set *modules, struct pt_space *space,
                       const struct pt_event *event, const struct pt_mapping *mapping)
{
    uint64_t restored = 0;

    if (!space->displaced_sought)
        consider_neighbours(modules, space, event);
    space->displaced_sought = true;
    pt_space_map(space, mapping);
    for (size_t i = 0; i < space->displaced_count && restored < mapping->end - mapping->start; i++)
        restored += restore(space, event->tid, &space->displaced[i], mapping);
    for (uint64_t at = mapping->start; restored && at < mapping->end;) {
        const struct pt_mapping *part = pt_space_find(space, at);

        if (!pt_mapping_has_file(part))
            return false;
        at = part->end;
    }
    return restored > 0;
}
