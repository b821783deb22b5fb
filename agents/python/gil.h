/* Polls the global interpreter lock for its waiters and its holder. */
#pragma once

#include "agents/lib/late_read.h"
#include "agents/lib/lock_poller.h"
#include "agents/python/vm.h"

/* @vm must be readable. @reader is borrowed for the polling thread, and may serve all processes. */
void pt_python_poll_gil(struct pt_python_vm *vm, struct pt_lock_poller *poller,
                        struct pt_late_reader *reader);
