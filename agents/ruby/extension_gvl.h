/* Finds the threads that wait for the GVL, and its holder, in the table that the extension keeps.
 */
#pragma once

#include "agents/lib/lock_poller.h"
#include "agents/ruby/vm.h"

/* False unless the extension has begun to keep @table, which may be 0. Otherwise @vm must last
 * until its process is removed from @poller. */
bool pt_ruby_poll_extension_gvl(struct pt_ruby_vm *vm, uint64_t table,
                                struct pt_lock_poller *poller);
