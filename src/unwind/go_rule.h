/* The rule for a frame of Go code, from Go's own table. */
#pragma once

#include "src/process/module.h"
#include "src/unwind/rule.h"

/* False where that table says nothing. It outranks DWARF, which knows neither roots nor switches of
 * stacks. */
bool pt_go_rule_read(struct pt_module *module, uint64_t elf_addr, struct pt_rule *rule);
