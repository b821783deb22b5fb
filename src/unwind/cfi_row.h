/* Turns a row of call frame information, as libdw gives it, into a rule. */
#pragma once

#include "src/unwind/arch.h"
#include "src/unwind/cfi_table.h"

/* Fills in the zeroed @rule from @entry, which may be NULL. False if that lacks @elf_addr. */
bool pt_cfi_row_read(const struct pt_arch *arch, Dwarf_CFI *entry, uint64_t elf_addr,
                     struct pt_rule *rule);
