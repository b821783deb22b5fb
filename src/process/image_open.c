#include "src/process/image_open.h"

#include <fcntl.h>
#include <string.h>
#include <sys/auxv.h>
#include <unistd.h>

#include "src/os/procfs.h"
#include "src/os/sysfs.h"

#define MAX_MEMORY_COPY (UINT64_C(256) << 20)

struct pt_elf_image *pt_elf_image_from_file(const char *root, const char *path)
{
    return pt_elf_image_from_file_for(0, root, path);
}

struct pt_elf_image *pt_elf_image_from_file_for(uid_t user, const char *root, const char *path)
{
    int fd = pt_safe_open_for(user, root, path);

    if (fd < 0)
        return NULL;

    struct pt_elf_image *image = pt_elf_image_map(fd);
    close(fd);
    return image;
}

/* The readable mappings, from the one that holds the ELF header on, of the file at @address. Their
 * paths are not kept. */
static GArray *pieces_of_file(const char *task, uint64_t address)
{
    g_autofree char *text = pt_sysfs_read(task, "maps");
    GArray *pieces = g_array_new(false, false, sizeof(struct pt_mapping_event));
    bool found = false;

    for (char *rest = text, *line; (line = strsep(&rest, "\n"));) {
        struct pt_mapping_event piece;

        if (!pt_procfs_parse_mapping(line, &piece) || strchr(line, ' ')[1] != 'r' || !piece.inode)
            continue;

        const struct pt_mapping_event *first = pieces->len ? (void *)pieces->data : &piece;
        if (first->inode != piece.inode || first->device_major != piece.device_major ||
            first->device_minor != piece.device_minor) {
            if (found)
                break;
            g_array_set_size(pieces, 0);
        }
        piece.path = NULL;
        g_array_append_val(pieces, piece);
        found |= address - piece.start < piece.length;
    }
    if (!found)
        g_array_set_size(pieces, 0);
    return pieces;
}

static bool read_pieces(const char *task, const struct pt_mapping_event *pieces, size_t count,
                        char *bytes)
{
    g_autofree char *path = g_strconcat(task, "/mem", NULL);
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    bool whole = fd >= 0;

    /* Backwards, so that of a page mapped twice the read-only, unrelocated copy stays. */
    for (size_t i = count; whole && i--;) {
        const struct pt_mapping_event *piece = &pieces[i];
        ssize_t size = (ssize_t)piece->length;

        whole = pread(fd, bytes + piece->file_offset, size, piece->start) == size;
    }
    if (fd >= 0)
        close(fd);
    return whole;
}

/* Reading the rest would make all of it resident, though a JIT's file is mostly holes. */
static bool starts_as_elf(const char *task, struct pt_mapping_event first)
{
    char ident[EI_NIDENT];

    first.length = sizeof(ident);
    return read_pieces(task, &first, 1, ident) && memcmp(ident, ELFMAG, SELFMAG) == 0 &&
           ident[EI_CLASS] == ELFCLASS64;
}

struct pt_elf_image *pt_elf_image_from_memory(const char *task,
                                              const struct pt_mapping_event *mapping,
                                              uint64_t wrong_inode)
{
    g_autoptr(GArray) pieces = pieces_of_file(task, mapping->start);
    const struct pt_mapping_event *first = (struct pt_mapping_event *)pieces->data;
    uint64_t size = 0;

    if (!pieces->len || first->file_offset || first->inode == wrong_inode ||
        (mapping->inode && mapping->inode != first->inode))
        return NULL;
    for (const struct pt_mapping_event *piece = first; piece < first + pieces->len; piece++)
        size = MAX(size, MIN(piece->file_offset, MAX_MEMORY_COPY) + piece->length);
    if (size < sizeof(Elf64_Ehdr) || size > MAX_MEMORY_COPY || !starts_as_elf(task, *first))
        return NULL;

    g_autofree Elf64_Ehdr *header = g_malloc0(size);
    if (!read_pieces(task, first, pieces->len, (char *)header))
        return NULL;
    header->e_shoff = header->e_shnum = header->e_shstrndx = 0;

    struct pt_elf_image *image = pt_elf_image_copy(header, size);
    const GElf_Phdr *lowest = image ? pt_elf_image_segment(image, PT_LOAD) : NULL;
    if (lowest)
        image->load_bias = first->start - (lowest->p_vaddr - lowest->p_offset);
    return image;
}

struct pt_elf_image *pt_elf_image_vdso(void)
{
    const Elf64_Ehdr *header = (const Elf64_Ehdr *)getauxval(AT_SYSINFO_EHDR);

    if (!header)
        return NULL;
    return pt_elf_image_copy(header, header->e_shoff + header->e_shnum * sizeof(Elf64_Shdr));
}
