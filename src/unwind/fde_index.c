#include "src/unwind/fde_index.h"

#include <dwarf.h>
#include <string.h>

/* The start of .eh_frame_hdr, in the one form that linkers write and libunwind searches. */
struct index_header {
    uint8_t version;
    uint8_t eh_frame_encoding;
    uint8_t count_encoding;
    uint8_t row_encoding;
    int32_t eh_frame;
    uint32_t count;
};

static bool adopt_linker_index(struct pt_fde_index *index, const struct pt_unwind_table *table)
{
    struct index_header header;

    if (table->header_size < sizeof(header))
        return false;
    memcpy(&header, table->header, sizeof(header));
    if (header.version != 1 || (header.eh_frame_encoding & 7) != DW_EH_PE_udata4 ||
        header.count_encoding != DW_EH_PE_udata4 ||
        header.row_encoding != (DW_EH_PE_datarel | DW_EH_PE_sdata4) ||
        header.count > (table->header_size - sizeof(header)) / sizeof(*index->rows))
        return false;

    *index = (struct pt_fde_index){
        .rows = (const struct pt_fde_index_row *)(table->header + sizeof(header)),
        .count = header.count,
        .base = table->header_address,
        .table_offset = (int64_t)(table->header_address - table->address),
    };
    return true;
}

static gint by_code_start(gconstpointer a, gconstpointer b)
{
    const struct pt_fde_index_row *left = a;
    const struct pt_fde_index_row *right = b;

    return (left->code_start > right->code_start) - (left->code_start < right->code_start);
}

void pt_fde_index_init(struct pt_fde_index *index, const struct pt_unwind_table *table)
{
    if (adopt_linker_index(index, table))
        return;

    GArray *rows = g_array_new(false, false, sizeof(struct pt_fde_index_row));
    uint64_t base = table->address;
    struct pt_unwind_entry entry;

    for (uint64_t next = 0; next <= INT32_MAX && pt_unwind_entry_next(table, &next, &entry);) {
        if (!table->eh && !rows->len) /* .debug_frame has no address */
            base = entry.range.start;

        struct pt_fde_index_row row = {(int32_t)(entry.range.start - base), (int32_t)entry.offset};
        if (base + row.code_start == entry.range.start)
            g_array_append_val(rows, row);
    }
    g_array_sort(rows, by_code_start);
    *index = (struct pt_fde_index){(struct pt_fde_index_row *)rows->data, rows->len, base,
                                   .built = rows};
}

void pt_fde_index_deinit(struct pt_fde_index *index)
{
    g_clear_pointer(&index->built, g_array_unref);
}

uint64_t pt_fde_index_find(const struct pt_fde_index *index, uint64_t elf_addr)
{
    int64_t wanted = (int64_t)(elf_addr - index->base);
    uint64_t low = 0;

    for (uint64_t high = index->count; low < high;) {
        uint64_t middle = low + (high - low) / 2;

        if (index->rows[middle].code_start <= wanted)
            low = middle + 1;
        else
            high = middle;
    }
    return low ? (uint64_t)index->table_offset + index->rows[low - 1].fde : UINT64_MAX;
}
