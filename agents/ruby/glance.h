/* Reads a thread's Ruby stack from outside, just after its sample. The thread runs on meanwhile,
 * so the stack is approximate. */
#pragma once

#include "agents/ruby/layout.h"
#include "src/base/agent.h"

struct pt_ruby_glancer;

struct pt_ruby_glancer *pt_ruby_glancer_create(void);
void pt_ruby_glancer_destroy(struct pt_ruby_glancer *glancer);

/* These two may run beside pt_ruby_glance(). */
void pt_ruby_glancer_add(struct pt_ruby_glancer *glancer, uint32_t pid,
                         const struct pt_ruby_layout *layout, uint64_t vm);
void pt_ruby_glancer_remove(struct pt_ruby_glancer *glancer, uint32_t pid);

/* Posts a struct pt_ruby_stack, if the sample is of a process that was added. */
void pt_ruby_glance(struct pt_ruby_glancer *glancer, const struct pt_agent_glance *sample,
                    struct pt_agent_outbox *outbox);
