/* V8's builtins: the interpreter, stubs and library functions that it generated when it was built.
 */
#pragma once

#include "agents/node/v8.h"

/* Finds where they are in v8->module. False if it cannot. */
bool pt_v8_find_builtins(struct pt_v8 *v8);

struct pt_v8_rule pt_v8_builtin_rule(struct pt_v8 *v8, uint64_t elf_addr);
