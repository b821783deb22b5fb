/* Reads the rule for an address straight from its unwind entry, if that says nothing but where
 * registers were pushed. Nearly all do, and libdw takes ten times as long over one. */
#pragma once

#include "src/process/unwind_entries.h"
#include "src/unwind/arch.h"

/* Fills in the zeroed @rule as pt_cfi_row_read() would. False, with @rule untouched, if it takes
 * libdw to tell. @entry covers @elf_addr. */
bool pt_cfi_plain_read(const struct pt_arch *arch, const struct pt_unwind_entry *entry,
                       uint64_t elf_addr, struct pt_rule *rule);
