/* One module's call frame information, read through libdw. */
#pragma once

#include <elfutils/libdw.h>

#include "src/process/module.h"
#include "src/unwind/rule.h"

struct pt_cfi;

/* Never NULL: a module without an ELF image has no unwind data. */
struct pt_cfi *pt_cfi_create(struct pt_module *module);
void pt_cfi_destroy(struct pt_cfi *cfi);

/* Works out the rule at @elf_addr, which takes about a microsecond. */
void pt_cfi_derive_rule(struct pt_cfi *cfi, uint64_t elf_addr, struct pt_rule *rule);

/* Fills in the zeroed @rule from @table alone, which may be NULL. False if that lacks @elf_addr. */
bool pt_cfi_read_table(Dwarf_CFI *table, uint64_t elf_addr, struct pt_rule *rule);

/* The module's image, which stays the callee's; or NULL. */
Elf *pt_cfi_elf(const struct pt_cfi *cfi);
