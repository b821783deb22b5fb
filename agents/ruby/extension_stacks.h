/* The stacks and labels that the extension in one VM sends. */
#pragma once

#include "agents/ruby/extension/records.h"
#include "agents/ruby/vm.h"

struct pt_ruby_extension_stacks *pt_ruby_extension_stacks_create(const struct pt_vm *vm);
void pt_ruby_extension_stacks_destroy(struct pt_ruby_extension_stacks *stacks);

/* Takes any bytes, and ignores those that are no record of the extension's. */
void pt_ruby_extension_stacks_take(struct pt_ruby_extension_stacks *stacks, uint32_t tid,
                                   const void *bytes, size_t size);
void pt_ruby_extension_stacks_forget_thread(struct pt_ruby_extension_stacks *stacks, uint32_t tid);

void pt_ruby_extension_stack(struct pt_vm *vm, const struct pt_agent_walk *walk,
                             struct pt_logical_stack *stack);
