/* An .eh_frame that lies in no file, as a JIT compiler hands it over. */
#pragma once

#include <stddef.h>

#include "src/unwind/rule.h"

struct pt_jit_cfi;

/* Copies @eh_frame, which was written to lie at @address. Never NULL. */
struct pt_jit_cfi *pt_jit_cfi_create(const void *eh_frame, size_t size, uint64_t address);
void pt_jit_cfi_destroy(struct pt_jit_cfi *cfi);

/* The kind is PT_RULE_NONE where the data says nothing, or is damaged. */
void pt_jit_cfi_derive_rule(struct pt_jit_cfi *cfi, uint64_t address, struct pt_rule *rule);
