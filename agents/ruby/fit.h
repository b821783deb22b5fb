/* Tries the layout of a version against one process. Ruby's minor releases keep most of it, but
 * their patches have added members to threads and ractors, so the fields behind those are sought.
 */
#pragma once

#include "agents/ruby/vm.h"

/* For struct pt_interpreter. Once it fits, vm->layout is the process's own. */
enum pt_layout_fit pt_ruby_check_layout(struct pt_vm *vm);
