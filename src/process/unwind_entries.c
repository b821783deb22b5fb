#include "src/process/unwind_entries.h"

#include <dwarf.h>
#include <elfutils/libdw.h>
#include <string.h>

#include "src/process/module_state.h"

#define LONGEST_CIE 256 /* it is read again for each of its functions */

/* Reads a pointer of a fixed-size @encoding, which is all that toolchains use for addresses. */
static bool read_pointer(const struct pt_unwind_table *table, uint8_t encoding, const uint8_t **at,
                         const uint8_t *end, uint64_t *value)
{
    static const uint8_t sizes[8] = {
        [DW_EH_PE_udata2] = 2, [DW_EH_PE_udata4] = 4, [DW_EH_PE_udata8] = 8};
    size_t size = sizes[encoding & 7];

    if ((encoding & 7) == DW_EH_PE_absptr)
        size = table->is_32_bit ? 4 : 8;
    if (!size || end - *at < (ptrdiff_t)size || (encoding & 0x70) > DW_EH_PE_pcrel)
        return false;
    *value = 0;
    memcpy(value, *at, size);
    if (encoding & DW_EH_PE_signed && size < 8 && *value >> (8 * size - 1))
        *value -= UINT64_C(1) << 8 * size;
    if (encoding & DW_EH_PE_pcrel)
        *value += table->address + (*at - table->bytes);
    *at += size;
    return true;
}

/* As dwarf_next_cfi, for an entry that ends within @most bytes. */
static int read_raw(const struct pt_unwind_table *table, uint64_t offset, size_t most,
                    Dwarf_Off *next, Dwarf_CFI_Entry *raw)
{
    const unsigned char ident[EI_NIDENT] = {
        [EI_CLASS] = table->is_32_bit ? ELFCLASS32 : ELFCLASS64, [EI_DATA] = ELFDATA2LSB};

    if (offset >= table->size)
        return 1;

    Elf_Data data = {.d_buf = (void *)table->bytes,
                     .d_size = offset + MIN(most, table->size - offset)};
    return dwarf_next_cfi(ident, &data, table->eh, offset, next, raw);
}

/* How the entries of @cie write their addresses. */
static uint8_t address_encoding(const struct pt_unwind_table *table, const Dwarf_CIE *cie)
{
    const uint8_t *at = cie->augmentation_data;
    const uint8_t *end = at ? at + cie->augmentation_data_size : NULL;

    for (const char *letter = cie->augmentation; *letter && at && at < end; letter++) {
        uint64_t personality;

        if (*letter == 'R')
            return *at;
        if (*letter != 'L' && *letter != 'P')
            continue;

        uint8_t encoding = *at++;
        if (*letter == 'P' && !read_pointer(table, encoding & 0x0f, &at, end, &personality))
            return DW_EH_PE_omit;
    }
    return DW_EH_PE_absptr;
}

static bool read_fde(const struct pt_unwind_table *table, uint64_t offset, const Dwarf_FDE *fde,
                     struct pt_unwind_entry *entry)
{
    Dwarf_CFI_Entry common;

    if (read_raw(table, fde->CIE_pointer, LONGEST_CIE, &(Dwarf_Off){0}, &common) != 0 ||
        !dwarf_cfi_cie_p(&common))
        return false;

    const Dwarf_CIE *cie = &common.cie;
    uint8_t encoding = address_encoding(table, cie);
    const uint8_t *at = fde->start;
    uint64_t start, size;
    if (!read_pointer(table, encoding, &at, fde->end, &start) ||
        !read_pointer(table, encoding & 0x0f, &at, fde->end, &size))
        return false;

    size_t skipped = cie->fde_augmentation_data_size;
    if (cie->augmentation[0] == 'z' && at < fde->end)
        skipped = *at < 0x80 ? 1U + *at : SIZE_MAX;
    /* In .debug_frame, code that the linker dropped is left at address 0. */
    if (skipped > (size_t)(fde->end - at) || start + size <= start || (!start && !table->eh))
        return false;

    *entry = (struct pt_unwind_entry){
        .range = {start, start + size},
        .offset = offset,
        .address_size = encoding & DW_EH_PE_pcrel ? 0 : (at - fde->start) / 2,
        .code_factor = cie->code_alignment_factor,
        .data_factor = cie->data_alignment_factor,
        .return_column = cie->return_address_register,
        .is_signal = strchr(cie->augmentation, 'S'),
        .initial = {cie->initial_instructions,
                    cie->initial_instructions_end - cie->initial_instructions},
        .own = {at + skipped, fde->end - at - skipped},
    };
    return cie->initial_instructions <= cie->initial_instructions_end;
}

bool pt_unwind_entry_at(const struct pt_unwind_table *table, uint64_t offset,
                        struct pt_unwind_entry *entry)
{
    Dwarf_CFI_Entry raw;

    return read_raw(table, offset, SIZE_MAX, &(Dwarf_Off){0}, &raw) == 0 &&
           !dwarf_cfi_cie_p(&raw) && read_fde(table, offset, &raw.fde, entry);
}

bool pt_unwind_entry_next(const struct pt_unwind_table *table, uint64_t *next,
                          struct pt_unwind_entry *entry)
{
    for (;;) {
        uint64_t offset = *next;
        Dwarf_CFI_Entry raw;
        int status = read_raw(table, offset, SIZE_MAX, next, &raw);

        if (status > 0 || *next <= offset)
            return false;
        if (status == 0 && !dwarf_cfi_cie_p(&raw) && read_fde(table, offset, &raw.fde, entry))
            return true;
    }
}

/* Without sections, only .eh_frame_hdr says where .eh_frame is. */
static void follow_header(struct pt_unwind_table *table, const struct pt_elf_image *image)
{
    struct pt_unwind_table header = {
        .bytes = table->header, .address = table->header_address, .is_32_bit = table->is_32_bit};
    const uint8_t *at = table->header + 4;

    if (read_pointer(&header, table->header[1], &at, table->header + table->header_size,
                     &table->address))
        table->bytes = (const uint8_t *)pt_elf_image_at(image, table->address, &table->size);
}

static struct pt_unwind_table eh_frame_of(struct pt_elf_image *image)
{
    g_autoptr(Elf) elf = pt_elf_image_peek(image);
    struct pt_unwind_table table = {.eh = true, .is_32_bit = gelf_getclass(elf) == ELFCLASS32};
    GElf_Shdr section;

    if (!elf)
        return table;

    const GElf_Phdr *segment = pt_elf_image_segment(image, PT_GNU_EH_FRAME);
    if (segment) {
        table.header_address = segment->p_vaddr;
        table.header =
            (const uint8_t *)pt_elf_image_at(image, segment->p_vaddr, &table.header_size);
    }
    if (pt_elf_section(elf, ".eh_frame", &section)) {
        size_t offset = MIN(section.sh_offset, image->size);

        table.address = section.sh_addr;
        table.bytes = (const uint8_t *)image->bytes + offset;
        table.size = MIN(section.sh_size, image->size - offset);
    } else if (table.header && table.header_size > 4) {
        follow_header(&table, image);
    }
    return table;
}

struct pt_unwind_table pt_unwind_table_eh_frame(struct pt_module *module)
{
    return eh_frame_of(pt_module_state(module)->image);
}

struct pt_unwind_table pt_unwind_table_debug_frame(Elf *elf)
{
    GElf_Shdr header;
    Elf_Scn *section = pt_elf_section(elf, ".debug_frame", &header);

    if (!section) {
        section = pt_elf_section(elf, ".zdebug_frame", &header);
        section = section && elf_compress_gnu(section, 0, 0) >= 0 ? section : NULL;
    }

    struct pt_bytes contents = pt_elf_section_bytes(section);
    return (struct pt_unwind_table){contents.at, contents.size,
                                    .is_32_bit = gelf_getclass(elf) == ELFCLASS32};
}

void pt_unwind_entries_read(struct pt_elf_image *image, GArray *ranges)
{
    g_autoptr(Elf) elf = pt_elf_image_open(image);
    const struct pt_unwind_table tables[] = {eh_frame_of(image), pt_unwind_table_debug_frame(elf)};
    struct pt_unwind_entry entry;

    for (size_t i = 0; i < G_N_ELEMENTS(tables); i++) {
        for (uint64_t next = 0; pt_unwind_entry_next(&tables[i], &next, &entry);)
            g_array_append_val(ranges, entry.range);
    }
}
