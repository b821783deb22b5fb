/* Finds, from outside, the threads that wait for the GVL or for a Mutex, and who holds those. */
#pragma once

#include "agents/lib/lock_poller.h"
#include "agents/ruby/vm.h"

/* @vm must be readable, and last until its process is removed from @poller. */
void pt_ruby_poll_locks(struct pt_ruby_vm *vm, struct pt_lock_poller *poller);
