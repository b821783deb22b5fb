/* The sorted table through which libunwind finds an address's entry in .eh_frame. */
#pragma once

#include <glib.h>
#include <libelf.h>
#include <stdint.h>

/* As in .eh_frame_hdr. Both count from the index's base. */
struct pt_fde_index_row {
    int32_t code_start;
    int32_t fde;
};

struct pt_fde_index {
    uint64_t base;     /* an ELF address */
    uint64_t count;    /* 0 if the module has nothing to search */
    uint64_t elf_addr; /* of the rows, where the linker made them */
    GArray *rows;      /* or else the ones that we made */
};

/* Never NULL. @elf may be. */
struct pt_fde_index *pt_fde_index_create(Elf *elf);
void pt_fde_index_destroy(struct pt_fde_index *index);
