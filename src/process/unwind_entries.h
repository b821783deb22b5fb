/* Walks the entries of unwind tables: to screen them, and for the extents of unnamed functions. */
#pragma once

#include <elfutils/libdw.h>

#include "src/process/image.h"
#include "src/process/ranges.h"

/* Appends a struct pt_address_range for each entry in .eh_frame and .debug_frame of @image. */
void pt_unwind_entries_read(struct pt_elf_image *image, GArray *ranges);

/* Finds the first description of a function from *next on, past any entry that libdw cannot use.
 * *offset becomes its own place, and *next that of the following entry. */
bool pt_next_fde(const unsigned char *ident, Elf_Data *data, bool eh, Dwarf_Off *next,
                 Dwarf_Off *offset, Dwarf_CFI_Entry *entry);

/* Whether libdw may be given the table: see cfi_screen.h. */
bool pt_unwind_table_is_modest(const unsigned char *ident, const Elf_Data *data, bool eh);
bool pt_eh_frame_is_modest(struct pt_elf_image *image);
