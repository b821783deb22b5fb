#include "src/process/unwind_entries.h"

#include <dwarf.h>
#include <elfutils/libdw.h>
#include <string.h>

#include "src/process/cfi_screen.h"

#define LONGEST_CIE 256 /* it is read again for each of its functions */

struct frames {
    const unsigned char *ident;
    Elf_Data data;
    uint64_t address; /* of the first byte */
    bool eh;          /* .eh_frame rather than .debug_frame */
};

/* Reads a pointer of a fixed-size @encoding, which is all that toolchains use for addresses. */
static bool read_pointer(const struct frames *frames, uint8_t encoding, const uint8_t **at,
                         const uint8_t *end, uint64_t *value)
{
    static const uint8_t sizes[8] = {
        [DW_EH_PE_udata2] = 2, [DW_EH_PE_udata4] = 4, [DW_EH_PE_udata8] = 8};
    size_t size = sizes[encoding & 7];

    if ((encoding & 7) == DW_EH_PE_absptr)
        size = frames->ident[EI_CLASS] == ELFCLASS32 ? 4 : 8;
    if (!size || end - *at < (ptrdiff_t)size || (encoding & 0x70) > DW_EH_PE_pcrel)
        return false;
    *value = 0;
    memcpy(value, *at, size);
    if (encoding & DW_EH_PE_signed && size < 8 && *value >> (8 * size - 1))
        *value -= UINT64_C(1) << 8 * size;
    if (encoding & DW_EH_PE_pcrel)
        *value += frames->address + (*at - (const uint8_t *)frames->data.d_buf);
    *at += size;
    return true;
}

static bool read_cie(struct frames *frames, Dwarf_Off offset, Dwarf_CFI_Entry *entry)
{
    Dwarf_Off next;

    return dwarf_next_cfi(frames->ident, &frames->data, frames->eh, offset, &next, entry) == 0 &&
           dwarf_cfi_cie_p(entry);
}

/* How the entries of @cie write their addresses. */
static uint8_t address_encoding(const struct frames *frames, const Dwarf_CIE *cie)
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
        if (*letter == 'P' && !read_pointer(frames, encoding & 0x0f, &at, end, &personality))
            return DW_EH_PE_omit;
    }
    return DW_EH_PE_absptr;
}

bool pt_next_fde(const unsigned char *ident, Elf_Data *data, bool eh, Dwarf_Off *next,
                 Dwarf_Off *offset, Dwarf_CFI_Entry *entry)
{
    for (;;) {
        *offset = *next;

        int status = dwarf_next_cfi(ident, data, eh, *offset, next, entry);
        if (status == 0 && !dwarf_cfi_cie_p(entry))
            return true;
        if (status > 0 || *next <= *offset || *next == (Dwarf_Off)-1)
            return false;
    }
}

static void read_frames(struct frames *frames, GArray *ranges)
{
    Dwarf_CFI_Entry entry, common;
    Dwarf_Off cie = UINT64_MAX;
    uint8_t encoding = DW_EH_PE_omit;

    for (Dwarf_Off offset = 0, at_entry;
         pt_next_fde(frames->ident, &frames->data, frames->eh, &offset, &at_entry, &entry);) {
        if (entry.fde.CIE_pointer != cie) {
            cie = entry.fde.CIE_pointer;
            encoding = read_cie(frames, cie, &common) ? address_encoding(frames, &common.cie)
                                                      : DW_EH_PE_omit;
        }

        const uint8_t *at = entry.fde.start;
        struct pt_address_range range;
        if (read_pointer(frames, encoding, &at, entry.fde.end, &range.start) && range.start &&
            read_pointer(frames, encoding & 0x0f, &at, entry.fde.end, &range.end) && range.end) {
            range.end += range.start;
            g_array_append_val(ranges, range);
        }
    }
}

static bool is_modest(const struct frames *frames, const Dwarf_CIE *cie, const Dwarf_FDE *fde)
{
    if (cie->initial_instructions_end - (const uint8_t *)cie->augmentation > LONGEST_CIE)
        return false;

    uint8_t encoding = address_encoding(frames, cie) & 0x0f;
    const uint8_t *at = fde->start;
    uint64_t value;

    if (!read_pointer(frames, encoding, &at, fde->end, &value))
        return false;

    size_t size = at - fde->start;
    size_t skipped = size + cie->fde_augmentation_data_size;
    if (cie->augmentation[0] == 'z' && fde->end - at > (ptrdiff_t)size)
        skipped = at[size] < 0x80 ? size + 1 + at[size] : SIZE_MAX;
    return skipped <= (size_t)(fde->end - at) &&
           pt_cfi_instructions_are_modest(at + skipped, fde->end, size) &&
           pt_cfi_instructions_are_modest(cie->initial_instructions, cie->initial_instructions_end,
                                          size);
}

bool pt_unwind_table_is_modest(const unsigned char *ident, const Elf_Data *data, bool eh)
{
    struct frames frames = {.ident = ident, .data = *data, .eh = eh};
    Dwarf_CFI_Entry entry, common;
    Dwarf_Off cie = UINT64_MAX;
    bool usable = false;

    for (Dwarf_Off next = 0, offset;
         data->d_buf && pt_next_fde(ident, &frames.data, eh, &next, &offset, &entry);) {
        if (entry.fde.CIE_pointer != cie) {
            cie = entry.fde.CIE_pointer;
            usable = read_cie(&frames, cie, &common);
        }
        if (usable && !is_modest(&frames, &common.cie, &entry.fde))
            return false;
    }
    return true;
}

static void place(struct frames *frames, const struct pt_elf_image *image, uint64_t address)
{
    frames->address = address;
    frames->data.d_buf = (void *)pt_elf_image_at(image, address, &frames->data.d_size);
}

/* Without sections, only .eh_frame_hdr says where .eh_frame is. */
static void follow_header(struct frames *frames, const struct pt_elf_image *image)
{
    const GElf_Phdr *segment = pt_elf_image_segment(image, PT_GNU_EH_FRAME);
    uint64_t address = 0;

    if (!segment)
        return;
    place(frames, image, segment->p_vaddr);

    const uint8_t *header = frames->data.d_buf;
    if (header && frames->data.d_size > 4) {
        const uint8_t *at = header + 4;

        read_pointer(frames, header[1], &at, header + frames->data.d_size, &address);
    }
    place(frames, image, address);
}

static struct frames eh_frame_of(const struct pt_elf_image *image, Elf *elf)
{
    struct frames frames = {.ident = (const unsigned char *)image->head, .eh = true};
    GElf_Shdr header;

    if (pt_elf_section(elf, ".eh_frame", &header)) {
        frames.address = header.sh_addr;
        frames.data.d_buf = image->bytes + MIN(header.sh_offset, image->size);
        frames.data.d_size = MIN(header.sh_size, image->size - MIN(header.sh_offset, image->size));
    } else {
        follow_header(&frames, image);
    }
    return frames;
}

bool pt_eh_frame_is_modest(struct pt_elf_image *image)
{
    g_autoptr(Elf) elf = pt_elf_image_peek(image);

    if (!elf)
        return false;

    struct frames frames = eh_frame_of(image, elf);
    bool modest = pt_unwind_table_is_modest(frames.ident, &frames.data, true);
    pt_elf_image_release_pages(image);
    return modest;
}

void pt_unwind_entries_read(struct pt_elf_image *image, GArray *ranges)
{
    g_autoptr(Elf) elf = pt_elf_image_open(image);
    GElf_Shdr header;

    if (!elf)
        return;

    struct frames frames = eh_frame_of(image, elf);
    if (frames.data.d_buf)
        read_frames(&frames, ranges);

    Elf_Scn *section = pt_elf_section(elf, ".debug_frame", &header);
    if (!section || (header.sh_flags & SHF_COMPRESSED && elf_compress(section, 0, 0) < 0))
        return;

    Elf_Data *data = elf_getdata(section, NULL);
    if (data && data->d_buf)
        read_frames(&(struct frames){.ident = frames.ident, .data = *data}, ranges);
}
