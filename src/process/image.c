#include "src/process/image.h"

#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "src/base/event.h"
#include "src/process/sigbus_guard.h"

#define MAX_SEGMENTS 4096
#define CANARY 'c' /* what no ELF file starts with */

/* Real debug information shrinks to about a quarter. */
#define MAX_INFLATION 64
#define INFLATION_ALLOWANCE (16 << 20)
#define GNU_COMPRESSION_MAGIC "ZLIB"

char *pt_build_id_text(const void *bytes, size_t size)
{
    GString *text = g_string_new("");

    /* The kernel and perf report no more than this of a longer one. */
    for (size_t i = 0; i < MIN(size, PT_MAX_BUILD_ID); i++)
        g_string_append_printf(text, "%02x", ((const uint8_t *)bytes)[i]);
    return g_string_free(text, false);
}

char *pt_build_id_in_notes(const char *notes, size_t size)
{
    Elf64_Nhdr note;

    for (size_t at = 0; at + sizeof(note) <= size;) {
        memcpy(&note, notes + at, sizeof(note));
        size_t name = at + sizeof(note);
        size_t value = name + (note.n_namesz + UINT64_C(3)) / 4 * 4;

        if (value + note.n_descsz > size)
            break;
        if (note.n_type == NT_GNU_BUILD_ID && note.n_namesz == sizeof(ELF_NOTE_GNU) &&
            memcmp(notes + name, ELF_NOTE_GNU, sizeof(ELF_NOTE_GNU)) == 0)
            return pt_build_id_text(notes + value, note.n_descsz);
        at = value + (note.n_descsz + UINT64_C(3)) / 4 * 4;
    }
    return NULL;
}

const char *pt_elf_section_name(Elf *elf, const GElf_Shdr *header)
{
    size_t names;
    const char *name =
        elf_getshdrstrndx(elf, &names) ? NULL : elf_strptr(elf, names, header->sh_name);

    return name ? name : "";
}

Elf_Scn *pt_elf_section(Elf *elf, const char *name, GElf_Shdr *header)
{
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        if (gelf_getshdr(section, header) && header->sh_type != SHT_NOBITS &&
            g_str_equal(pt_elf_section_name(elf, header), name))
            return section;
    }
    return NULL;
}

struct pt_bytes pt_elf_section_bytes(Elf_Scn *section)
{
    GElf_Shdr header;

    if (!gelf_getshdr(section, &header) ||
        (header.sh_flags & SHF_COMPRESSED && elf_compress(section, 0, 0) < 0))
        return (struct pt_bytes){0};

    const Elf_Data *data = elf_getdata(section, NULL);
    return data && data->d_buf ? (struct pt_bytes){data->d_buf, .size = data->d_size}
                               : (struct pt_bytes){0};
}

static bool holds(const struct pt_elf_image *image, uint64_t offset, uint64_t size)
{
    return offset <= image->size && size <= image->size - offset;
}

static void look_for_build_id(struct pt_elf_image *image, uint64_t offset, uint64_t size)
{
    if (!image->build_id && holds(image, offset, size))
        image->build_id = pt_build_id_in_notes(image->bytes + offset, size);
}

/* 0 unless the section is compressed. */
static uint64_t inflated_size(Elf *elf, Elf_Scn *section, const GElf_Shdr *header)
{
    GElf_Chdr compression;
    uint64_t size;

    if (header->sh_flags & SHF_COMPRESSED)
        return gelf_getchdr(section, &compression) ? MAX(compression.ch_size, 1) : 1;

    const char *name = pt_elf_section_name(elf, header);
    if (!g_str_has_prefix(name, ".zdebug") && !g_str_has_prefix(name, ".zgnu_"))
        return 0;

    const Elf_Data *data = elf_rawdata(section, NULL);
    if (!data || !data->d_buf || data->d_size < strlen(GNU_COMPRESSION_MAGIC) + sizeof(size))
        return 1;
    memcpy(&size, (const char *)data->d_buf + strlen(GNU_COMPRESSION_MAGIC), sizeof(size));
    return MAX(GUINT64_FROM_BE(size), 1);
}

static bool is_bomb(Elf *elf, Elf_Scn *section, const GElf_Shdr *header)
{
    return inflated_size(elf, section, header) / MAX_INFLATION >
           header->sh_size + INFLATION_ALLOWANCE / MAX_INFLATION;
}

static void read_sections(struct pt_elf_image *image, Elf *elf, const GElf_Ehdr *file_header)
{
    size_t count = 0;
    GElf_Shdr header;

    elf_getshdrnum(elf, &count);
    image->section_table = file_header->e_shoff;
    image->section_table_size = gelf_fsize(elf, ELF_T_SHDR, count, EV_CURRENT);
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        if (!gelf_getshdr(section, &header))
            continue;
        if (header.sh_type == SHT_NOTE)
            look_for_build_id(image, header.sh_offset, header.sh_size);
        image->compressed |= inflated_size(elf, section, &header) > 0;
        image->has_bomb |= is_bomb(elf, section, &header);
    }
}

static void read_segments(struct pt_elf_image *image, Elf *elf)
{
    size_t count = 0;

    if (elf_getphdrnum(elf, &count) != 0 || count > MAX_SEGMENTS)
        return;
    image->segments = g_new0(GElf_Phdr, count);
    for (size_t i = 0; i < count && gelf_getphdr(elf, i, &image->segments[i]); i++) {
        image->segment_count++;
        if (image->segments[i].p_type == PT_NOTE)
            look_for_build_id(image, image->segments[i].p_offset, image->segments[i].p_filesz);
    }
}

/* No tool writes that, and libelf would inflate them unasked. */
static bool has_compressed_section_names(Elf *elf)
{
    GElf_Shdr header;
    size_t index;

    return elf_getshdrstrndx(elf, &index) == 0 && gelf_getshdr(elf_getscn(elf, index), &header) &&
           header.sh_flags & SHF_COMPRESSED;
}

/* Returns @image, or destroys it if it is not ELF. */
static struct pt_elf_image *read_headers(struct pt_elf_image *image)
{
    GElf_Ehdr header;

    elf_version(EV_CURRENT);
    memcpy(image->head, image->bytes, MIN(image->size, PT_ELF_IMAGE_HEAD));
    memcpy(image->tail, image->bytes + image->size - PT_ELF_IMAGE_TAIL, PT_ELF_IMAGE_TAIL);

    Elf *elf = elf_memory(image->bytes, image->size);
    bool valid = gelf_getehdr(elf, &header) && !has_compressed_section_names(elf);
    if (valid) {
        read_sections(image, elf, &header);
        read_segments(image, elf);
    }
    elf_end(elf);
    if (!valid) {
        pt_elf_image_destroy(image);
        return NULL;
    }
    if (!image->build_id)
        image->build_id = g_strdup("");
    pt_elf_image_release_pages(image);
    return image;
}

/* Zeroed room for the image and two pages more, which lasts as long as the image. */
static char *reserve(struct pt_elf_image *image, int protection)
{
    size_t size = image->size + 2 * getpagesize();
    char *room = mmap(NULL, size, protection, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);

    if (room == MAP_FAILED)
        return NULL;
    pt_sigbus_guard_add(room, size, &image->damaged);
    return room;
}

static struct pt_elf_image *create(const char *magic, size_t size, int protection)
{
    if (size < PT_ELF_IMAGE_TAIL || memcmp(magic, ELFMAG, SELFMAG) != 0)
        return NULL;

    struct pt_elf_image *image = g_new0(struct pt_elf_image, 1);
    image->size = size;
    image->owner = PT_ANYBODY;
    image->bytes = reserve(image, protection);
    if (!image->bytes)
        g_clear_pointer(&image, g_free);
    return image;
}

static struct pt_elf_image *create_for_file(int fd, int protection)
{
    char magic[SELFMAG];
    struct stat status;

    if (fstat(fd, &status) != 0 || status.st_size < SELFMAG ||
        pread(fd, magic, SELFMAG, 0) != SELFMAG)
        return NULL;

    struct pt_elf_image *image = create(magic, status.st_size, protection);
    if (image) {
        image->modified = status.st_mtime;
        image->owner = status.st_uid;
    }
    return image;
}

/* Whatever overwrites a file truncates it first, as a rule, and the two builds may well begin and
 * end alike. The canary lies past the zero that ends the image. */
static void place_canary(struct pt_elf_image *image, int fd)
{
    size_t page = getpagesize();
    char *canary = mmap(image->bytes + (image->size / page + 1) * page, page,
                        PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_FIXED, fd, 0);

    if (canary != MAP_FAILED) {
        *canary = CANARY;
        image->canary = canary;
    }
}

struct pt_elf_image *pt_elf_image_map(int fd)
{
    struct pt_elf_image *image = create_for_file(fd, PROT_READ);

    if (!image)
        return NULL;
    /* Only a shared mapping can be duplicated later, but some file systems refuse one. */
    if (mmap(image->bytes, image->size, PROT_READ, MAP_SHARED | MAP_FIXED, fd, 0) == MAP_FAILED &&
        mmap(image->bytes, image->size, PROT_READ, MAP_PRIVATE | MAP_FIXED, fd, 0) == MAP_FAILED) {
        pt_elf_image_destroy(image);
        return NULL;
    }
    image->file_backed = true;
    place_canary(image, fd);
    return read_headers(image);
}

struct pt_elf_image *pt_elf_image_read(int fd)
{
    struct pt_elf_image *image = create_for_file(fd, PROT_READ | PROT_WRITE);

    if (image && pread(fd, image->bytes, image->size, 0) == (ssize_t)image->size)
        return read_headers(image);
    pt_elf_image_destroy(image);
    return NULL;
}

struct pt_elf_image *pt_elf_image_copy(const void *bytes, size_t size)
{
    struct pt_elf_image *image = create(bytes, size, PROT_READ | PROT_WRITE);

    if (!image)
        return NULL;
    memcpy(image->bytes, bytes, size);
    return read_headers(image);
}

void pt_elf_image_destroy(struct pt_elf_image *image)
{
    if (!image)
        return;
    pt_sigbus_guard_unmap_all(&image->damaged);
    g_free(image->segments);
    g_free(image->build_id);
    g_free(image);
}

bool pt_elf_image_intact(struct pt_elf_image *image)
{
    if ((image->canary && *image->canary != CANARY) ||
        memcmp(image->head, image->bytes, MIN(image->size, PT_ELF_IMAGE_HEAD)) != 0 ||
        memcmp(image->tail, image->bytes + image->size - PT_ELF_IMAGE_TAIL, PT_ELF_IMAGE_TAIL) != 0)
        image->damaged = true;
    return !image->damaged;
}

/* libelf writes to a section's header when it inflates the section. A handle that may do so gets
 * a view of its own, in which the section table is a private copy. */
static char *private_view(struct pt_elf_image *image)
{
    if (!holds(image, image->section_table, image->section_table_size))
        return NULL;

    char *view = reserve(image, PROT_READ | PROT_WRITE);
    if (!view)
        return NULL;
    if (!image->file_backed ||
        mremap(image->bytes, 0, image->size, MREMAP_MAYMOVE | MREMAP_FIXED, view) == MAP_FAILED) {
        if (mmap(view, image->size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED,
                 -1, 0) == MAP_FAILED)
            return NULL;
        return memcpy(view, image->bytes, image->size);
    }

    size_t page = getpagesize();
    size_t start = image->section_table / page * page;
    size_t end = (image->section_table + image->section_table_size + page - 1) / page * page;
    if (mmap(view + start, end - start, PROT_READ | PROT_WRITE,
             MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) == MAP_FAILED)
        return NULL;
    memcpy(view + start, image->bytes + start, end - start);
    return view;
}

Elf *pt_elf_image_peek(struct pt_elf_image *image)
{
    return image && pt_elf_image_intact(image) ? elf_memory(image->bytes, image->size) : NULL;
}

Elf *pt_elf_image_open(struct pt_elf_image *image)
{
    if (!image || !image->compressed)
        return pt_elf_image_peek(image);

    char *bytes = pt_elf_image_intact(image) ? private_view(image) : NULL;
    Elf *elf = bytes ? elf_memory(bytes, image->size) : NULL;
    GElf_Shdr header;

    for (Elf_Scn *section = NULL; image->has_bomb && (section = elf_nextscn(elf, section));) {
        if (gelf_getshdr(section, &header) && is_bomb(elf, section, &header))
            gelf_update_shdr(section, &(GElf_Shdr){.sh_type = SHT_NOBITS});
    }
    return elf;
}

const char *pt_elf_image_at(const struct pt_elf_image *image, uint64_t elf_addr, size_t *available)
{
    for (size_t i = 0; i < image->segment_count; i++) {
        const GElf_Phdr *segment = &image->segments[i];
        uint64_t into = elf_addr - segment->p_vaddr;

        if (segment->p_type == PT_LOAD && into < segment->p_filesz &&
            holds(image, segment->p_offset, segment->p_filesz)) {
            *available = segment->p_filesz - into;
            return image->bytes + segment->p_offset + into;
        }
    }
    *available = 0;
    return NULL;
}

const GElf_Phdr *pt_elf_image_segment(const struct pt_elf_image *image, uint32_t type)
{
    for (size_t i = 0; i < image->segment_count; i++) {
        if (image->segments[i].p_type == type)
            return &image->segments[i];
    }
    return NULL;
}

void pt_elf_image_release_pages(struct pt_elf_image *image)
{
    if (image && image->file_backed)
        madvise(image->bytes, image->size, MADV_DONTNEED);
}
