/* Exact calls: follows one thread's calls and returns, as Ruby's static probes tell of them. */
#pragma once

#include "agents/ruby/vm.h"

/* Attaches the probes, and says what they cost. @with_methods: the VM has loaded our prelude. */
void pt_ruby_calls_attach(struct pt_ruby_vm *vm, bool with_methods);

struct pt_ruby_calls *pt_ruby_calls_create(struct pt_agent_host *host,
                                           struct pt_agent_thread *thread);
void pt_ruby_calls_destroy(struct pt_ruby_calls *calls); /* flushes first */

bool pt_ruby_is_hit(const struct pt_agent_message *message);

/* Takes the message of a probe's hit, and ignores any other. */
void pt_ruby_calls_take(struct pt_ruby_calls *calls, const struct pt_ruby_vm *vm,
                        const struct pt_agent_message *message);

/* Adds the time up to @time, and emits all that has been summed. */
void pt_ruby_calls_flush(struct pt_ruby_calls *calls, uint64_t time);
