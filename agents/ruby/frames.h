/* Names the stacks that were read from outside one VM, and remembers what it has named. */
#pragma once

#include "agents/ruby/trace.h"
#include "agents/ruby/vm.h"

struct pt_ruby_frames *pt_ruby_frames_create(struct pt_ruby_vm *vm);
void pt_ruby_frames_destroy(struct pt_ruby_frames *frames); /* NULL is fine */

/* NULL unless @bytes hold a stack. */
const struct pt_ruby_stack *pt_ruby_stack_in(const void *bytes, size_t size);

/* Fills in all of @trace but .approximate, which it heeds. */
void pt_ruby_frames_trace(struct pt_ruby_frames *frames, const struct pt_ruby_stack *stack,
                          struct pt_ruby_trace *trace);
