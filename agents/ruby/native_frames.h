/* Steps through the native frames of Ruby itself, and of the code that YJIT generates. */
#pragma once

#include "agents/ruby/vm.h"

enum pt_agent_step pt_ruby_step(const struct pt_vm *vm, const struct pt_agent_walk *walk,
                                uint64_t native_base);
