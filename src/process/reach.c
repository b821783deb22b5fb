#include "src/process/reach.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/stat.h>
#include <unistd.h>

#include "src/base/file_head.h"

#define MAX_LINKS 16
#define MAX_MEMORY_COPY (UINT64_C(256) << 20)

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

/* Takes @located, which was opened with O_PATH: that neither blocks on a FIFO nor wakes a device.
 */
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

int pt_reach_file(const char *root, const char *path)
{
    return open_if_regular(root ? locate_in_root(0, root, path) : open(path, O_PATH | O_CLOEXEC));
}

int pt_reach_file_for(uid_t user, const char *root, const char *path)
{
    if (geteuid() != 0 || user == 0)
        return pt_reach_file(root, path);

    g_autofree char *absolute = g_canonicalize_filename(path, NULL);
    return open_if_regular(locate_in_root(user, root ?: "/", absolute));
}

int pt_reach_file_on_hearsay(const char *root, const char *path, uint64_t head_hash)
{
    int fd = pt_reach_file_for(PT_ANYBODY, root, path);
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

int pt_reach_file_directly(const char *root, const char *path)
{
    g_autofree char *redirected = NULL;

    return open_if_regular(walk(0, root, path, &redirected));
}

struct pt_elf_image *pt_reach_image(const char *root, const char *path)
{
    return pt_reach_image_for(0, root, path);
}

struct pt_elf_image *pt_reach_image_for(uid_t user, const char *root, const char *path)
{
    int fd = pt_reach_file_for(user, root, path);

    if (fd < 0)
        return NULL;

    struct pt_elf_image *image = pt_elf_image_map(fd);
    close(fd);
    return image;
}

struct piece {
    uint64_t start, end, offset, inode;
    unsigned major, minor;
};

/* The readable mappings, from the one that holds the ELF header on, of the file at @address. */
static GArray *pieces_of_file(const char *task, uint64_t address)
{
    g_autofree char *path = g_strconcat(task, "/maps", NULL);
    g_autofree char *line = NULL;
    GArray *pieces = g_array_new(false, false, sizeof(struct piece));
    FILE *maps = fopen(path, "re");
    bool found = false;

    for (size_t room = 0; maps && getline(&line, &room, maps) > 0;) {
        struct piece piece;
        char access[5];

        if (sscanf(line, "%" SCNx64 "-%" SCNx64 " %4s %" SCNx64 " %x:%x %" SCNu64, &piece.start,
                   &piece.end, access, &piece.offset, &piece.major, &piece.minor,
                   &piece.inode) != 7 ||
            access[0] != 'r' || !piece.inode)
            continue;

        const struct piece *first = pieces->len ? (struct piece *)pieces->data : &piece;
        if (first->inode != piece.inode || first->major != piece.major ||
            first->minor != piece.minor) {
            if (found)
                break;
            g_array_set_size(pieces, 0);
        }
        g_array_append_val(pieces, piece);
        found |= piece.start <= address && address < piece.end;
    }
    if (maps)
        fclose(maps);
    if (!found)
        g_array_set_size(pieces, 0);
    return pieces;
}

static bool read_pieces(const char *task, const struct piece *pieces, size_t count, char *bytes)
{
    g_autofree char *path = g_strconcat(task, "/mem", NULL);
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    bool whole = fd >= 0;

    /* Backwards, so that of a page mapped twice the read-only, unrelocated copy stays. */
    for (size_t i = count; whole && i--;) {
        const struct piece *piece = &pieces[i];
        ssize_t size = piece->end - piece->start;

        whole = pread(fd, bytes + piece->offset, size, piece->start) == size;
    }
    if (fd >= 0)
        close(fd);
    return whole;
}

/* Reading the rest would make all of it resident, though a JIT's file is mostly holes. */
static bool starts_as_elf(const char *task, struct piece first)
{
    char ident[EI_NIDENT];

    first.end = first.start + sizeof(ident);
    return read_pieces(task, &first, 1, ident) && memcmp(ident, ELFMAG, SELFMAG) == 0 &&
           ident[EI_CLASS] == ELFCLASS64;
}

struct pt_elf_image *pt_reach_memory(const char *task, const struct pt_mapping_event *mapping,
                                     uint64_t wrong_inode)
{
    g_autoptr(GArray) pieces = pieces_of_file(task, mapping->start);
    const struct piece *first = (struct piece *)pieces->data;
    uint64_t size = 0;

    if (!pieces->len || first->offset || first->inode == wrong_inode ||
        (mapping->inode && mapping->inode != first->inode))
        return NULL;
    for (const struct piece *piece = first; piece < first + pieces->len; piece++)
        size = MAX(size, MIN(piece->offset, MAX_MEMORY_COPY) + piece->end - piece->start);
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

struct pt_elf_image *pt_reach_vdso(void)
{
    const Elf64_Ehdr *header = (const Elf64_Ehdr *)getauxval(AT_SYSINFO_EHDR);

    if (!header)
        return NULL;
    return pt_elf_image_copy(header, header->e_shoff + header->e_shnum * sizeof(Elf64_Shdr));
}
