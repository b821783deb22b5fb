/* Has BPF take Ruby stacks at the very moment of each sample. */
#pragma once

#include "agents/ruby/layout.h"
#include "src/base/agent.h"
#include "src/base/error.h"

struct pt_ruby_overflow;

/* Serves Rubies of one layout. An error says why stacks cannot be taken in this way. */
struct pt_error *pt_ruby_overflow_create(struct pt_agent_host *host,
                                         const struct pt_ruby_layout *layout,
                                         struct pt_ruby_overflow **overflow);
void pt_ruby_overflow_destroy(struct pt_ruby_overflow *overflow); /* NULL is fine */

/* False if it cannot serve this one. */
bool pt_ruby_overflow_add(struct pt_ruby_overflow *overflow, uint32_t pid,
                          const struct pt_ruby_layout *layout, uint64_t vm);
void pt_ruby_overflow_remove(struct pt_ruby_overflow *overflow, uint32_t pid);
