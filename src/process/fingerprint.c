#include "src/process/fingerprint.h"

#include <xxhash.h>

#define MAX_WHOLE (1 << 20)
#define MAX_WHOLE_SYMBOLS (256 << 20)
#define SAMPLES 16
#define SAMPLE_SIZE 4096
#define MAX_SECTIONS 256 /* since a crafted file can have any number of them overlap */

struct digest {
    const struct pt_elf_image *image;
    uint64_t value;
    uint64_t symbol_bytes; /* read so far */
};

static void add(struct digest *digest, uint64_t offset, uint64_t size, uint64_t most)
{
    const struct pt_elf_image *image = digest->image;

    if (offset > image->size || size > image->size - offset)
        return;

    const char *bytes = image->bytes + offset;
    if (size <= most) {
        digest->value = XXH3_64bits_withSeed(bytes, size, digest->value);
        return;
    }
    for (uint64_t i = 0; i < SAMPLES; i++)
        digest->value = XXH3_64bits_withSeed(bytes + (size - SAMPLE_SIZE) / (SAMPLES - 1) * i,
                                             SAMPLE_SIZE, digest->value + size);
}

/* A function that is renamed may change a few bytes of its symbol and nothing else. */
static void add_section(struct digest *digest, const GElf_Shdr *header)
{
    bool symbols = header->sh_type == SHT_SYMTAB || header->sh_type == SHT_STRTAB;

    digest->value += header->sh_addr;
    digest->symbol_bytes += symbols ? MIN(header->sh_size, MAX_WHOLE_SYMBOLS) : 0;
    add(digest, header->sh_offset, header->sh_size,
        symbols && digest->symbol_bytes < MAX_WHOLE_SYMBOLS ? MAX_WHOLE_SYMBOLS : MAX_WHOLE);
}

static bool gives_names(const struct pt_elf_image *image, const char *section)
{
    static const char *const sections[] = {".symtab",     ".strtab",    ".debug_info",
                                           ".debug_line", ".debug_str", NULL};

    /* With a build id, a link to a debug file is just one more way of being stripped. */
    return !*image->build_id || g_strv_contains(sections, section);
}

struct pt_fingerprint pt_fingerprint_of(struct pt_elf_image *image)
{
    g_autoptr(Elf) elf = pt_elf_image_peek(image);
    struct digest code = {.image = image};
    struct digest names = {.image = image};
    GElf_Shdr header;
    int count = 0;

    for (Elf_Scn *section = NULL; count < MAX_SECTIONS && (section = elf_nextscn(elf, section));
         count++) {
        if (!gelf_getshdr(section, &header) || header.sh_type == SHT_NOBITS)
            continue;
        if (header.sh_flags & SHF_ALLOC)
            add_section(&code, &header);
        else if (gives_names(image, pt_elf_section_name(elf, &header)))
            add_section(&names, &header);
    }
    /* Without sections it cannot be compared with a file that has them, only with its like. */
    for (size_t i = 0; !count && i < MIN(image->segment_count, MAX_SECTIONS); i++) {
        const GElf_Phdr *segment = &image->segments[i];

        if (segment->p_type == PT_LOAD && !(segment->p_flags & PF_W))
            add(&names, segment->p_offset, segment->p_filesz, MAX_WHOLE);
    }
    pt_elf_image_release_pages(image);
    return (struct pt_fingerprint){code.value, names.value};
}
