/* One module's rules, from its call frame information or else its instructions. */
#pragma once

#include "src/process/module.h"
#include "src/unwind/cfi_table.h"
#include "src/unwind/rule.h"

struct pt_cfi;

/* Never NULL: a module without an ELF image has no unwind data. */
struct pt_cfi *pt_cfi_create(struct pt_module *module);
void pt_cfi_destroy(struct pt_cfi *cfi);

/* Works out the rule at @elf_addr, which takes a few microseconds if it has unwind data. */
void pt_cfi_derive_rule(struct pt_cfi *cfi, uint64_t elf_addr, struct pt_rule *rule);

/* The rule by the instructions alone, whatever the unwind data says. It lasts as long as @cfi. */
const struct pt_rule *pt_cfi_traced_rule(struct pt_cfi *cfi, uint64_t elf_addr, bool ends_call);

/* These two are for a module that has given a rule from its unwind data. The row is the caller's,
 * who frees it before the next call on @cfi; or NULL. */
Dwarf_Frame *pt_cfi_frame(struct pt_cfi *cfi, uint64_t elf_addr);
const struct pt_fde_index *pt_cfi_eh_frame_index(const struct pt_cfi *cfi);

/* See pt_rule_tracer_call_may_reach(). */
bool pt_cfi_call_may_reach(struct pt_cfi *cfi, uint64_t return_addr, uint64_t elf_addr);
