#include "src/process/unwind_entries.h"

#include <dwarf.h>
#include <elfutils/libdw.h>
#include <string.h>

#include "src/base/sort.h"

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

/* How the entries of the CIE at @offset write their addresses. */
static uint8_t address_encoding(struct frames *frames, Dwarf_Off offset)
{
    Dwarf_CFI_Entry entry;
    Dwarf_Off next;

    if (dwarf_next_cfi(frames->ident, &frames->data, frames->eh, offset, &next, &entry) != 0 ||
        !dwarf_cfi_cie_p(&entry))
        return DW_EH_PE_omit;

    const uint8_t *at = entry.cie.augmentation_data;
    const uint8_t *end = at ? at + entry.cie.augmentation_data_size : NULL;
    for (const char *letter = entry.cie.augmentation; *letter && at && at < end; letter++) {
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

static void read_frames(struct frames *frames, GArray *ranges)
{
    Dwarf_CFI_Entry entry;
    Dwarf_Off cie = UINT64_MAX;
    uint8_t encoding = DW_EH_PE_omit;

    for (Dwarf_Off offset = 0;
         dwarf_next_cfi(frames->ident, &frames->data, frames->eh, offset, &offset, &entry) == 0;) {
        if (dwarf_cfi_cie_p(&entry))
            continue;
        if (entry.fde.CIE_pointer != cie) {
            cie = entry.fde.CIE_pointer;
            encoding = address_encoding(frames, cie);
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

void pt_unwind_entries_read(struct pt_elf_image *image, GArray *ranges)
{
    g_autoptr(Elf) elf = pt_elf_image_open(image);
    GElf_Shdr header;

    if (!elf)
        return;

    struct frames frames = {.ident = (const unsigned char *)image->head, .eh = true};
    if (pt_elf_section(elf, ".eh_frame", &header)) {
        place(&frames, image, header.sh_addr);
        frames.data.d_size = MIN(frames.data.d_size, header.sh_size);
    } else if (!elf_nextscn(elf, NULL)) {
        follow_header(&frames, image);
    }
    if (frames.data.d_buf)
        read_frames(&frames, ranges);

    Elf_Scn *section = pt_elf_section(elf, ".debug_frame", &header);
    if (!section || (header.sh_flags & SHF_COMPRESSED && elf_compress(section, 0, 0) < 0))
        return;

    Elf_Data *data = elf_getdata(section, NULL);
    if (data && data->d_buf)
        read_frames(&(struct frames){.ident = frames.ident, .data = *data}, ranges);
}

void pt_ranges_sort(GArray *ranges)
{
    pt_sort_by_key(ranges);
}

static int compare_to_range(const void *key, const void *element)
{
    uint64_t address = *(const uint64_t *)key;
    const struct pt_address_range *range = element;

    return address < range->start ? -1 : address >= range->end;
}

void *pt_ranges_find(GArray *ranges, uint64_t address)
{
    if (!ranges->len)
        return NULL;
    return bsearch(&address, ranges->data, ranges->len, g_array_get_element_size(ranges),
                   compare_to_range);
}
