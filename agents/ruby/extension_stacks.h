/* The stacks and labels that the extension in one VM sends. */
#pragma once

#include "agents/ruby/trace.h"
#include "agents/ruby/vm.h"

struct pt_ruby_extension_stacks *pt_ruby_extension_stacks_create(struct pt_ruby_vm *vm);
void pt_ruby_extension_stacks_destroy(struct pt_ruby_extension_stacks *reports); /* NULL is fine */

/* Takes any bytes, and ignores those that are no record of the extension's. */
void pt_ruby_extension_stacks_take(struct pt_ruby_extension_stacks *reports, uint32_t tid,
                                   const void *bytes, size_t size);
void pt_ruby_extension_stacks_forget_thread(struct pt_ruby_extension_stacks *reports, uint32_t tid);

/* False if no stack came for that sample. */
bool pt_ruby_extension_stacks_trace(struct pt_ruby_extension_stacks *reports, uint32_t tid,
                                    uint64_t time, struct pt_ruby_trace *trace);
