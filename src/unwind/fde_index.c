#include "src/unwind/fde_index.h"

#include <dwarf.h>
#include <elfutils/libdw.h>
#include <gelf.h>
#include <string.h>

#include "src/process/unwind_entries.h"

/* The start of .eh_frame_hdr, in the one form that linkers write and libunwind searches. */
struct index_header {
    uint8_t version;
    uint8_t eh_frame_encoding;
    uint8_t count_encoding;
    uint8_t row_encoding;
    int32_t eh_frame;
    uint32_t count;
};

static bool adopt_linker_index(struct pt_fde_index *index, Elf *elf)
{
    GElf_Phdr segment;

    for (int i = 0; gelf_getphdr(elf, i, &segment); i++) {
        if (segment.p_type != PT_GNU_EH_FRAME)
            continue;

        struct index_header header;
        Elf_Data *data =
            elf_getdata_rawchunk(elf, (int64_t)segment.p_offset, sizeof(header), ELF_T_BYTE);
        if (!data)
            return false;
        memcpy(&header, data->d_buf, sizeof(header));
        if (header.version != 1 || (header.eh_frame_encoding & 7) != DW_EH_PE_udata4 ||
            header.count_encoding != DW_EH_PE_udata4 ||
            header.row_encoding != (DW_EH_PE_datarel | DW_EH_PE_sdata4))
            return false;

        index->base = segment.p_vaddr;
        index->elf_addr = segment.p_vaddr + sizeof(header);
        index->count = header.count;
        return true;
    }
    return false;
}

static gint by_code_start(gconstpointer a, gconstpointer b)
{
    const struct pt_fde_index_row *left = a;
    const struct pt_fde_index_row *right = b;

    return (left->code_start > right->code_start) - (left->code_start < right->code_start);
}

/* Takes each entry's start for a 32-bit distance from itself, as assemblers write it. libunwind
 * decodes the entry that it is led to, so another encoding costs a step but cannot falsify one. */
static void build_index(struct pt_fde_index *index, Elf *elf)
{
    Elf_Scn *section = pt_elf_section(elf, ".eh_frame", &(GElf_Shdr){0});
    Elf_Data *data = elf_rawdata(section, NULL);
    const unsigned char *ident = (const unsigned char *)elf_getident(elf, NULL);
    GElf_Shdr header;

    if (!data || !ident || !gelf_getshdr(section, &header))
        return;

    index->base = header.sh_addr;
    index->rows = g_array_new(false, false, sizeof(struct pt_fde_index_row));
    Dwarf_CFI_Entry entry;
    for (Dwarf_Off next = 0, offset; pt_next_fde(ident, data, true, &next, &offset, &entry);) {
        int32_t distance;

        if (entry.fde.end - entry.fde.start < (int)sizeof(distance))
            continue;
        memcpy(&distance, entry.fde.start, sizeof(distance));

        struct pt_fde_index_row row = {
            .code_start = (int32_t)(entry.fde.start - (const uint8_t *)data->d_buf + distance),
            .fde = (int32_t)offset,
        };
        g_array_append_val(index->rows, row);
    }
    g_array_sort(index->rows, by_code_start);
    index->count = index->rows->len;
}

struct pt_fde_index *pt_fde_index_create(Elf *elf)
{
    struct pt_fde_index *index = g_new0(struct pt_fde_index, 1);

    if (elf && !adopt_linker_index(index, elf))
        build_index(index, elf);
    return index;
}

void pt_fde_index_destroy(struct pt_fde_index *index)
{
    if (index->rows)
        g_array_unref(index->rows);
    g_free(index);
}
