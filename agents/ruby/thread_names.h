/* Gives threads the whole of their Thread#name, of which the kernel keeps 15 bytes. */
#pragma once

#include "agents/ruby/vm.h"

/* For each batch. @vm must be readable. With many threads, it looks less often. */
void pt_ruby_name_threads(struct pt_ruby_vm *vm);
