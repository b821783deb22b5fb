/* Gives threads the names that the module `threading` has for them. */
#pragma once

#include "agents/python/vm.h"

/* Call it often. It looks ten times a second, or less often if that would cost much. */
void pt_python_name_threads(struct pt_python_vm *vm);
void pt_python_thread_names_destroy(struct pt_python_thread_names *names);
