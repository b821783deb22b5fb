/* Reads a thread's stack from outside, just after its sample. The thread runs on meanwhile, so the
 * stack is approximate. */
#pragma once

#include "agents/lib/interpreter.h"

struct pt_late_reader *pt_late_reader_create(const struct pt_interpreter *interpreter);
void pt_late_reader_destroy(struct pt_late_reader *late);

/* Adds a process, or with NULL removes it. It may run beside pt_late_read(). */
void pt_late_reader_set(struct pt_late_reader *late, uint32_t pid, const struct pt_vm_record *vm);

/* Posts a struct pt_raw_stack, if the sample is of a process that was added. */
void pt_late_read(struct pt_late_reader *late, const struct pt_agent_glance *sample,
                  struct pt_agent_outbox *outbox);

/* The stack of any thread of @vm, which need not have been added; or NULL. It lasts until the next
 * read, so each of our threads needs a reader of its own. */
const struct pt_raw_stack *pt_late_read_now(struct pt_late_reader *late,
                                            const struct pt_vm_record *vm,
                                            const struct pt_agent_glance *thread);

/* Stamps each frame of the stack that @reader has taken. */
void pt_stamp_stack(const struct pt_interpreter *interpreter, const struct pt_stack_reader *reader);
