/* One unwind table, of which libdw sees a single entry at a time: a private copy that has passed
 * cfi_limits.h. So no index can lead it past the limits, and no write to the file can follow it. */
#pragma once

#include <elfutils/libdw.h>
#include <stdlib.h>

#include "src/unwind/fde_index.h"

struct pt_cfi_table;

/* Borrows the bytes of @source, which describes code for the ELF @machine. Never NULL. */
struct pt_cfi_table *pt_cfi_table_create(struct pt_unwind_table source, uint16_t machine);
void pt_cfi_table_destroy(struct pt_cfi_table *table); /* NULL is fine */

/* False if no entry covers @elf_addr. */
bool pt_cfi_table_find(const struct pt_cfi_table *table, uint64_t elf_addr,
                       struct pt_unwind_entry *entry);

/* The entry that covers @elf_addr, as a table of its own; or NULL if there is none to be used. It
 * and its frames last until the next call. */
Dwarf_CFI *pt_cfi_table_entry(struct pt_cfi_table *table, uint64_t elf_addr);

const struct pt_fde_index *pt_cfi_table_index(const struct pt_cfi_table *table);

/* The row of @entry, which may be NULL, for @elf_addr; or NULL. The caller frees it. */
Dwarf_Frame *pt_cfi_entry_frame(Dwarf_CFI *entry, uint64_t elf_addr);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Dwarf_Frame, free)
