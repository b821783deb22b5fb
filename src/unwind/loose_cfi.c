/* libdw reads call frame information from ELF images only, so it gets a minimal one. */
#include "src/unwind/loose_cfi.h"

#include <glib.h>
#include <string.h>

#include "src/base/machine.h"
#include "src/process/unwind_entries.h"
#include "src/unwind/cfi.h"

#define SECTION_NAMES "\0.eh_frame"

enum {
    NAMES_SECTION = 1,
    FRAMES_SECTION,
    SECTIONS
};

struct wrapper {
    Elf64_Ehdr header;
    Elf64_Shdr sections[SECTIONS];
    char names[16];
    uint8_t eh_frame[];
};

struct pt_loose_cfi {
    struct wrapper *image;
    Elf *elf;
    Dwarf_CFI *table;
};

static struct wrapper *wrap(const void *eh_frame, size_t size, uint64_t address)
{
    struct wrapper *image = g_malloc(sizeof(*image) + size);

    *image = (struct wrapper){
        .header = {.e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB,
                               EV_CURRENT},
                   .e_type = ET_DYN,
                   .e_machine = PT_ELF_MACHINE,
                   .e_version = EV_CURRENT,
                   .e_shoff = offsetof(struct wrapper, sections),
                   .e_ehsize = sizeof(Elf64_Ehdr),
                   .e_shentsize = sizeof(Elf64_Shdr),
                   .e_shnum = SECTIONS,
                   .e_shstrndx = NAMES_SECTION},
        .sections[NAMES_SECTION] = {.sh_type = SHT_STRTAB,
                                    .sh_offset = offsetof(struct wrapper, names),
                                    .sh_size = sizeof(SECTION_NAMES)},
        .sections[FRAMES_SECTION] = {.sh_name = 1,
                                     .sh_type = SHT_PROGBITS,
                                     .sh_addr = address,
                                     .sh_offset = offsetof(struct wrapper, eh_frame),
                                     .sh_size = size},
        .names = SECTION_NAMES,
    };
    memcpy(image->eh_frame, eh_frame, size);
    return image;
}

struct pt_loose_cfi *pt_loose_cfi_create(const void *eh_frame, size_t size, uint64_t address)
{
    struct pt_loose_cfi *cfi = g_new(struct pt_loose_cfi, 1);

    elf_version(EV_CURRENT);
    cfi->image = wrap(eh_frame, size, address);
    cfi->elf = elf_memory((char *)cfi->image, sizeof(*cfi->image) + size);

    Elf_Data data = {.d_buf = cfi->image->eh_frame, .d_size = size};
    bool modest = pt_unwind_table_is_modest(cfi->image->header.e_ident, &data, true);
    cfi->table = cfi->elf && modest ? dwarf_getcfi_elf(cfi->elf) : NULL;
    return cfi;
}

void pt_loose_cfi_destroy(struct pt_loose_cfi *cfi)
{
    dwarf_cfi_end(cfi->table);
    elf_end(cfi->elf);
    g_free(cfi->image);
    g_free(cfi);
}

void pt_loose_cfi_derive_rule(struct pt_loose_cfi *cfi, uint64_t address, struct pt_rule *rule)
{
    *rule = (struct pt_rule){0};
    pt_cfi_read_table(cfi->table, address, rule);
}
