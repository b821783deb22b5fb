/* The sorted rows through which we and libunwind find an address's entry in an unwind table. */
#pragma once

#include "src/process/unwind_entries.h"

/* As in .eh_frame_hdr. Both count from the index's base. */
struct pt_fde_index_row {
    int32_t code_start;
    int32_t fde;
} __attribute__((packed));

struct pt_fde_index {
    const struct pt_fde_index_row *rows;
    uint64_t count;
    uint64_t base;        /* an ELF address */
    int64_t table_offset; /* of the base, from the table's first byte */
    GArray *built;        /* holds the rows, unless they are the linker's */
};

/* The index may borrow from @table's bytes. */
void pt_fde_index_init(struct pt_fde_index *index, const struct pt_unwind_table *table);
void pt_fde_index_deinit(struct pt_fde_index *index);

/* The place in the table of the only entry that can cover @elf_addr; or else one beyond it. */
uint64_t pt_fde_index_find(const struct pt_fde_index *index, uint64_t elf_addr);
