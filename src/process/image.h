/* The bytes of one ELF file, held without a descriptor. Every function is thread-safe. */
#pragma once

#include <gelf.h>
#include <glib.h>
#include <stdatomic.h>
#include <stdbool.h>

#include "src/base/bytes.h"
#include "src/os/safe_open.h"

#define PT_ELF_IMAGE_HEAD 1024 /* takes in the program headers and, as a rule, the build id */
#define PT_ELF_IMAGE_TAIL 64

struct pt_elf_image {
    char *bytes; /* followed by a zero, so that every string in it ends */
    size_t size;
    char *build_id; /* lower-case hex, or "" */
    GElf_Phdr *segments;
    size_t segment_count;
    uint64_t load_bias;  /* for a copy of a process's memory: what its loader added to pointers */
    atomic_bool damaged; /* the file was cut short or rewritten */

    int64_t modified; /* seconds since 1970, or 0 without a file */
    uid_t owner;      /* of the file, who may have written anything into it; or PT_ANYBODY */
    bool file_backed;
    const volatile char *canary; /* in a private page of the file, which truncation discards */
    bool compressed;             /* has compressed sections */
    bool has_bomb;        /* and one would inflate past the limit, which a handle then lacks */
    size_t section_table; /* its offset */
    size_t section_table_size;
    char head[PT_ELF_IMAGE_HEAD]; /* as they first were */
    char tail[PT_ELF_IMAGE_TAIL];
};

typedef struct pt_elf_image pt_elf_image;

/* Each of these gives NULL unless it finds ELF. @fd and @bytes stay the caller's. */
struct pt_elf_image *pt_elf_image_map(int fd);
struct pt_elf_image *pt_elf_image_read(int fd); /* costs memory, but outlasts a rewrite */
struct pt_elf_image *pt_elf_image_copy(const void *bytes, size_t size);

void pt_elf_image_destroy(struct pt_elf_image *image); /* NULL is fine */

/* False once the file has changed under us. Ask after reading, and before trusting what was read.
 */
bool pt_elf_image_intact(struct pt_elf_image *image);

/* A handle for one thread, to be ended before the image goes. NULL for a NULL or changed image. */
Elf *pt_elf_image_open(struct pt_elf_image *image);

/* A cheaper handle, which must not inflate a section. */
Elf *pt_elf_image_peek(struct pt_elf_image *image);

/* The bytes that load at @elf_addr, and how many follow in their segment; or NULL. */
const char *pt_elf_image_at(const struct pt_elf_image *image, uint64_t elf_addr, size_t *available);

/* The first segment of @type, or NULL. */
const GElf_Phdr *pt_elf_image_segment(const struct pt_elf_image *image, uint32_t type);

/* Takes the pages read so far out of our resident set. They come back when they are read again. */
void pt_elf_image_release_pages(struct pt_elf_image *image);

/* "" if it has none. */
const char *pt_elf_section_name(Elf *elf, const GElf_Shdr *header);

/* The section called @name, if it has contents; else NULL. */
Elf_Scn *pt_elf_section(Elf *elf, const char *name, GElf_Shdr *header);

/* What @section holds, inflated if need be. Empty for NULL, or if it cannot be read. */
struct pt_bytes pt_elf_section_bytes(Elf_Scn *section);

/* Lower-case hex, which the caller frees. */
char *pt_build_id_text(const void *bytes, size_t size);

/* The build id among @size bytes of notes, or NULL. The caller frees it. */
char *pt_build_id_in_notes(const char *notes, size_t size);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(pt_elf_image, pt_elf_image_destroy)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Elf, elf_end)
