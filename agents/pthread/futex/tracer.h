/* Runs the BPF program, and turns its records into an agent's messages. */
#pragma once

#include "agents/pthread/futex/records.h"
#include "src/base/agent.h"
#include "src/base/error.h"

struct pt_futex_tracer;

/* When @launching, it follows the next child of ours that execs. Nothing of it outlasts us. */
struct pt_error *pt_futex_tracer_create(bool launching, bool follow_children,
                                        struct pt_futex_tracer **ret);
void pt_futex_tracer_destroy(struct pt_futex_tracer *tracer);

/* These five may run beside listen(). The first is false if there is no room for the thread. */
bool pt_futex_tracer_follow(struct pt_futex_tracer *tracer, uint32_t tid);
void pt_futex_tracer_forget(struct pt_futex_tracer *tracer, uint32_t tid);
/* Has the word read at each block to which the variable at @pointer points; with 0, no longer. */
void pt_futex_tracer_read_wait_events(struct pt_futex_tracer *tracer, uint32_t tid,
                                      uint64_t pointer);
/* Whether to take stacks at preemption too, and to tell of wakes on a futex of any value. */
void pt_futex_tracer_set_contended(struct pt_futex_tracer *tracer, bool contended, bool any_value);
/* After a loss: has every stack, and every block that is going on, told again. */
void pt_futex_tracer_repeat(struct pt_futex_tracer *tracer);

/* As an agent's listen(). */
uint64_t pt_futex_tracer_listen(struct pt_futex_tracer *tracer, struct pt_agent_outbox *outbox);

/* The record in @message; NULL if that came from a target. The end of a wait has only a header. */
const struct pt_futex_block *pt_futex_tracer_record(const struct pt_futex_tracer *tracer,
                                                    const struct pt_agent_message *message);
