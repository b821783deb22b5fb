/* Runs the BPF program, and turns its records into an agent's messages. The bytes of a message are
 * a struct pt_futex_block, or for the end of a wait its header alone. */
#pragma once

#include "agents/pthread/futex/records.h"
#include "src/base/agent.h"
#include "src/base/error.h"

struct pt_futex_tracer;

/* When @launching, it follows the next child of ours that execs. Nothing of it outlasts us. */
struct pt_error *pt_futex_tracer_create(bool launching, bool follow_children,
                                        struct pt_futex_tracer **ret);
void pt_futex_tracer_destroy(struct pt_futex_tracer *tracer);

/* These four may run beside listen(). The first is false if there is no room for the thread. */
bool pt_futex_tracer_follow(struct pt_futex_tracer *tracer, uint32_t tid);
void pt_futex_tracer_forget(struct pt_futex_tracer *tracer, uint32_t tid);
/* Whether to take stacks at preemption too. */
void pt_futex_tracer_set_contended(struct pt_futex_tracer *tracer, bool contended);
/* After a loss: has every stack, and every block that is going on, told again. */
void pt_futex_tracer_repeat(struct pt_futex_tracer *tracer);

/* As an agent's listen(). */
uint64_t pt_futex_tracer_listen(struct pt_futex_tracer *tracer, struct pt_agent_outbox *outbox);
